"""The ordinal model against skordinal and mord, and the detector against LinearSVC.

All data are synthetic. Independent columns are the peers' best case.
"""

from functools import partial

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from sklearn_aam import AUDetector, OrdinalCLM, PerAU

SIZES = [(120, 40), (5000, 40), (50_000, 100)]
N_SUBJECTS = 25
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def draw_ordinal(n_rows, n_features, columns="independent"):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    latent = X @ rng.normal(0, 1.5 / np.sqrt(n_features), n_features) + rng.logistic(size=n_rows)
    if columns == "correlated":
        X = X + rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_features))
    if columns == "badly scaled":
        X = X * np.logspace(-2, 2, n_features)
    return X, np.digitize(latent, np.quantile(latent, np.arange(1, 6) / 6))


def log_likelihood(model, X, y):
    return np.log(model.predict_proba(X)[np.arange(len(y)), y]).sum()


def test_clm_against_skordinal(publish, timed):
    POM = pytest.importorskip("skordinal.classifiers").POM

    def compare(columns, n_rows, n_features):
        X, y = draw_ordinal(n_rows, n_features, columns)
        rounds = 20 if n_rows < 10_000 else 2
        ours, seconds = timed(lambda: OrdinalCLM(alpha=0).fit(X, y), rounds)
        peer, peer_seconds = timed(lambda: POM().fit(X, y), rounds)
        return {
            "columns": columns,
            "size": f"{n_rows:,} x {n_features}",
            "ours (ms)": 1e3 * seconds,
            "skordinal (ms)": 1e3 * peer_seconds,
            "speed-up": peer_seconds / seconds,
            "log-likelihood gained": log_likelihood(ours, X, y) - log_likelihood(peer, X, y),
        }

    kinds = ["independent", "correlated", "badly scaled"]
    table = publish("predictors_clm", lambda: [compare(k, *size) for k in kinds for size in SIZES])
    assert (table["log-likelihood gained"] > -1e-6).all()


@pytest.mark.filterwarnings("ignore:Unknown solver options", "ignore::DeprecationWarning:mord")
def test_clm_against_mord(publish, timed):
    mord = pytest.importorskip("mord")
    X, y = draw_ordinal(10_000, 40)
    models = {"OrdinalCLM": OrdinalCLM(rule="median")}
    for name in ["LogisticAT", "LogisticIT", "OrdinalRidge"]:
        models[f"PerAU(mord.{name}())"] = PerAU(getattr(mord, name)())

    def measure():
        for name, model in models.items():
            seconds = timed(partial(model.fit, X[:5000], y[:5000]))[1]
            error = np.abs(model.predict(X[5000:]) - y[5000:]).mean()
            yield {"model": name, "fit (ms)": 1e3 * seconds, "test MAE": error}

    publish("predictors_mord", lambda: list(measure()))


def draw_aus(n_rows, n_features, columns):
    """Return features, four AUs that are each present in a tenth of the rows, and subjects."""
    rng = np.random.default_rng(0)
    subjects = np.arange(n_rows) * N_SUBJECTS // n_rows
    X = rng.normal(size=(n_rows, n_features))
    if columns == "with identity":
        X += rng.normal(0, 0.5, (N_SUBJECTS, n_features))[subjects]
    latent = X @ rng.normal(size=(n_features, 4))
    latent = latent / latent.std(axis=0) + rng.normal(0, 0.7, latent.shape)
    return X, (latent > np.quantile(latent, 0.9, axis=0)).astype(int), subjects


def objective(model, X, y):
    w, b = model.coef_[0], model.intercept_[0]
    return (w @ w + b**2) / 2 + np.sum(np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)) ** 2)


def test_detector_against_linear_svc(publish, timed):
    def compare(columns, n_rows, n_features):
        X, Y, subjects = draw_aus(n_rows, n_features, columns)
        y = Y[:, 0]
        trains = [np.flatnonzero(subjects != subject) for subject in range(N_SUBJECTS)]
        ours, seconds = timed(lambda: AUDetector().fit(X, Y), rounds=2)
        peer, peer_seconds = timed(lambda: LinearSVC().fit(X, y), rounds=1)
        run = timed(lambda: list(AUDetector().fit_folds(X, y, trains)), rounds=1)[1]
        fold = timed(lambda: LinearSVC().fit(X[trains[0]], y[trains[0]]), rounds=1)[1]
        return {
            "columns": columns,
            "size": f"{n_rows:,} x {n_features}",
            "ours, an AU (s)": seconds / Y.shape[1],
            "speed-up": peer_seconds / (seconds / Y.shape[1]),
            "objective / LinearSVC's": objective(ours, X, y) / objective(peer, X, y),
            "ours, 25 folds (s)": run,
            "speed-up over 25 folds": N_SUBJECTS * fold / run,
        }

    sizes = [(500, 40), (5000, 136), (48_000, 636)]
    kinds = ["independent", "with identity"]
    table = publish("predictors_svm", lambda: [compare(k, *size) for k in kinds for size in sizes])
    assert (table["objective / LinearSVC's"] < 1 + 1e-6).all()
