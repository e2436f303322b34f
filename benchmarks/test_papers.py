"""Both papers' experiments and systems on the rendered clips, which are synthetic."""

import pandas as pd
import pytest
from shared_data import load_rendered, subject_folds, training_view, unseen_view
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from sklearn_aam import (
    AAMFitter,
    AUDetector,
    CanonicalAppearanceDCT,
    CombinedAAMParams,
    GPIntensityRegressor,
    OrdinalCLM,
    PerAU,
    SimilarityNormalizedShape,
    datasets,
    experiments,
    metrics,
)

N_FOLDS = 3


@pytest.fixture(scope="module")
def clips(data_dir):
    return load_rendered(data_dir)


@pytest.fixture(scope="module")
def pain_run(clips, timed):
    """The tracked frames, the experiment, and the seconds that each took from the MP4 files."""
    X, y = clips
    fitter = AAMFitter(annotations="keep")
    tracked, tracking = timed(lambda: fitter.fit_transform(training_view(X)), rounds=1)
    experiment, rest = timed(lambda: experiments.run_pain_paper(tracked, y), rounds=1)
    return tracked, experiment, tracking, rest


def test_pain_table(publish, pain_run):
    publish("papers_pain", lambda: pain_run[1].table.reset_index(names="AU"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_pain_table_against_linear_svc(publish, timed, clips, pain_run):
    """The peer's time is that of one fold and a few AUs of each set, multiplied up."""
    y = clips[1]
    tracked, _, tracking, rest = pain_run
    n_folds, aus = tracked["subject"].nunique(), list(y.columns[::5])
    train = tracked["subject"] != tracked["subject"].iloc[0]

    def measure():
        shape, shaping = timed(lambda: SimilarityNormalizedShape().fit_transform(tracked), 1)
        dct, warping = timed(lambda: CanonicalAppearanceDCT().fit_transform(tracked), 1)
        shape, dct = pd.DataFrame(shape), pd.DataFrame(dct)
        looks = [dct.iloc[:, :count] for count in (100, 200, 500)]
        svms = 0
        for features in [shape, *looks, *(pd.concat([shape, look], axis=1) for look in looks)]:
            fold = features[train].to_numpy(), y.loc[train, aus] > 0
            _, seconds = timed(lambda fold=fold: PerAU(LinearSVC()).fit(*fold), rounds=1)
            svms += seconds * n_folds * y.shape[1] / len(aus)
        # Four of the seven sets hold the shape, and six the appearance.
        uncached = n_folds * (4 * shaping + 6 * warping)
        runs = {
            "run_pain_paper": tracking + rest,
            "LinearSVC, features computed once": tracking + shaping + warping + svms,
            "LinearSVC, features computed in each fold": tracking + uncached + svms,
        }
        return [
            {"run": run, "seconds": round(seconds), "ratio": round(seconds / (tracking + rest), 1)}
            for run, seconds in runs.items()
        ]

    assert publish("papers_pain_speed", measure)["ratio"].iloc[-1] >= 10


def test_intensity_table(publish, clips):
    def measure():
        X, y = clips
        return experiments.run_intensity_paper(training_view(X), y).table.reset_index()

    publish("papers_intensity", measure)


def test_intensity_with_other_parameters(publish, clips, data_dir):
    X, y = clips
    photographs, _ = datasets.load_imm(data_dir / "imm")
    conditions = {
        "ideal": {"parameters": "ideal"},
        "fitted": {},
        "fitted, AAM from IMM": {"aam_data": photographs},
    }

    def measure():
        runs = {
            name: experiments.run_intensity_paper(
                training_view(X), y, predictors=["gpr", "clm"], **options
            ).table.loc["AAM", ["exact", "diff1", "onOff"]]
            for name, options in conditions.items()
        }
        return pd.concat(runs, names=["parameters"]).reset_index()

    publish("papers_intensity_parameters", measure)


def test_both_systems_on_unseen_people(publish, clips):
    """The pipelines are fitted step by step, so that they share each fold's tracks."""
    X, y = clips
    pain = make_union(SimilarityNormalizedShape(), CanonicalAppearanceDCT())
    systems = {
        "pain paper": (pain, {"AUDetector": AUDetector()}),
        "intensity paper": (
            CombinedAAMParams(),
            {"GPIntensityRegressor": GPIntensityRegressor(), "OrdinalCLM": OrdinalCLM()},
        ),
    }

    def measure():
        folds = {}
        for train, test in subject_folds(X, N_FOLDS):
            fitter = AAMFitter()
            seen = fitter.fit_transform(training_view(X[train]))
            unseen = fitter.transform(unseen_view(X[test]))
            for system, (step, predictors) in systems.items():
                features, test_features = step.fit_transform(seen), step.transform(unseen)
                for name, predictor in predictors.items():
                    answer = metrics.get_predictions(
                        predictor.fit(features, y[train]), test_features
                    )
                    tables = [pd.DataFrame(part, unseen.index) for part in answer[:2]]
                    folds.setdefault((system, name), []).append(tables)
        rows = []
        for (system, name), parts in folds.items():
            level, score = (pd.concat(part).sort_index() for part in zip(*parts, strict=True))
            metric = "roc_auc" if system == "pain paper" else "icc"
            predictions = metrics.Predictions(level, score)
            report = metrics.make_report(y, predictions, X["subject"], metrics=[metric])
            figures = report.summary.loc[metric].drop("always_zero").round(3)
            about = {"system": system, "predictor": name, "metric": metric}
            rows.append({**about, **figures, "scored": metrics.scored_share(y, level)})
        return rows

    pooled = publish("papers_systems", measure).set_index("predictor")["pooled"]
    assert pooled["AUDetector"] >= 0.80
    assert pooled["GPIntensityRegressor"] >= 0.35
