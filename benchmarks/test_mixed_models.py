"""OrdinalCLMM on simulated ratings: its intervals, and its speed beside R's ordinal::clmm."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from sklearn_aam import OrdinalCLMM

THRESHOLDS, STDS = np.array([-1.5, 0, 1, 2.5]), np.array([1.2, 0.6])
R_SCRIPT = """
d <- read.csv(commandArgs(TRUE)[1]); d$y <- ordered(d$y); d$person <- factor(d$person)
f <- reformulate(c(grep("^x", names(d), value = TRUE), "(1 | person)"), "y")
seconds <- system.time(m <- ordinal::clmm(f, data = d, nAGQ = as.integer(commandArgs(TRUE)[2])))
cat(seconds[["user.self"]], sprintf("%.6f", logLik(m)))
"""


def simulate(n_people, n_each, n_features, rng, n_groupings=1):
    """The last feature varies only between people. All slopes are 0.4."""
    groups = pd.DataFrame(np.transpose(np.divmod(np.arange(n_people * n_each), n_each)))
    groups = groups.set_axis(["person", "stimulus"], axis=1).iloc[:, :n_groupings]
    X = rng.normal(size=(len(groups), n_features))
    X[:, -1] = X[:n_people, -1][groups["person"]]
    latent = 0.4 * X.sum(axis=1) + rng.logistic(size=len(X))
    for name, std in zip(groups, STDS, strict=False):
        latent += rng.normal(0, std, groups[name].max() + 1)[groups[name]]
    return X, np.digitize(latent, THRESHOLDS), groups


def test_intervals_cover(publish):
    def measure():
        rng = np.random.default_rng(0)
        for n_groupings in 1, 2:
            truth, covered = np.r_[THRESHOLDS, 0.4, 0.4, STDS[:n_groupings]], []
            for _ in range(1000):
                table = OrdinalCLMM().fit(*simulate(40, 20, 2, rng, n_groupings)).summary()
                covered.append((table["lower"] < truth) & (truth < table["upper"]))
            shares = 100 * np.mean(covered, axis=0)
            yield {
                "Groupings": n_groupings,
                "Thresholds": shares[:4].mean(),
                "Slope within people": shares[4],
                "Slope between people": shares[5],
                "Deviations": shares[6:].mean(),
            }

    table = publish("mixed_coverage", lambda: list(measure())).iloc[:, 1:]
    assert ((table >= 93) & (table <= 97)).all(axis=None)


def test_beside_r(publish, timed, tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("Rscript, with the package ordinal, is not on the path")
    X, y, groups = simulate(200, 100, 8, np.random.default_rng(1))
    pd.DataFrame(X).add_prefix("x").join(groups).assign(y=y).to_csv(tmp_path / "ratings.csv")

    def measure():
        for n_nodes in 1, 10:
            model, seconds = timed(lambda n=n_nodes: OrdinalCLMM(n_nodes=n).fit(X, y, groups))
            command = ["Rscript", "-e", R_SCRIPT, tmp_path / "ratings.csv", str(n_nodes)]
            theirs, log_likelihood = map(float, subprocess.check_output(command).split())
            yield {
                "Nodes": n_nodes,
                "Seconds": seconds,
                "R's seconds": theirs,
                "Speed-up": theirs / seconds,
                "Log-likelihood above R's": model.log_likelihood_ - log_likelihood,
            }

    assert (publish("mixed_speed", lambda: list(measure())).iloc[:, -1] > -1e-3).all()


def test_a_million_rows(publish, timed):
    def measure():
        for n_people in 100, 1_000, 10_000:
            row = {"Rows": 100 * n_people}
            for n_groupings in 1, 2:
                study = simulate(n_people, 100, 8, np.random.default_rng(2), n_groupings)
                model, seconds = timed(lambda study=study: OrdinalCLMM().fit(*study), rounds=1)
                row[f"µs a row, groupings: {n_groupings}"] = 1e6 * seconds / row["Rows"]
                np.testing.assert_allclose(model.coef_[:-1], 0.4, atol=0.05)
            yield row

    publish("mixed_scaling", lambda: list(measure()))
