"""Both papers' experiments and systems on the rendered clips, which are synthetic."""

import numpy as np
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
from training.splits import HELD_OUT_LONDON

N_FOLDS = 3
RATES = ["exact", "diff1", "onOff"]


@pytest.fixture(scope="module")
def clips(data_dir):
    return load_rendered(data_dir)


@pytest.fixture(scope="module")
def pain_run(clips, timed):
    """The tracked frames, the experiment, and the seconds that each took from the MP4 files."""
    X, y = clips
    fitter = AAMFitter(annotations="keep", pretrained=False)
    tracked, tracking = timed(lambda: fitter.fit_transform(training_view(X)), rounds=1)
    experiment, rest = timed(lambda: experiments.run_pain_paper(tracked, y), rounds=1)
    return tracked, experiment, tracking, rest


def test_pain_table(publish, pain_run):
    table = publish("papers_pain", lambda: pain_run[1].table.reset_index(names="AU"))
    average = table.set_index("AU").loc["AVG"]
    assert (average[["PTS", "APP500", "PTS+APP500", "best"]] >= [86, 80, 86, 87.5]).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_pain_table_against_linear_svc(publish, timed, clips, pain_run):
    """The peer's time is that of one fold and a few AUs of each set, multiplied up."""
    y = clips[1]
    tracked, _, tracking, rest = pain_run
    n_folds, aus = tracked["subject"].nunique(), list(y.columns[::7])
    train = tracked["subject"] != tracked["subject"].iloc[0]

    gaps = []  # the share of frames on which the two SVMs decide differently

    def measure():
        shape, shaping = timed(lambda: SimilarityNormalizedShape().fit_transform(tracked), 1)
        dct, warping = timed(lambda: CanonicalAppearanceDCT().fit_transform(tracked), 1)
        shape, dct = pd.DataFrame(shape), pd.DataFrame(dct)
        looks = [dct.iloc[:, :count] for count in (100, 200, 500)]
        svms = 0
        for features in [shape, *looks, *(pd.concat([shape, look], axis=1) for look in looks)]:
            fold = features[train].to_numpy(), y.loc[train, aus] > 0
            peer, seconds = timed(lambda fold=fold: PerAU(LinearSVC()).fit(*fold), rounds=1)
            ours = AUDetector(probability=False).fit(*fold)
            gaps.append(np.nanmean(abs(1.0 * ours.predict(fold[0]) - peer.predict(fold[0]))))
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

    publish("papers_pain_speed", measure)
    assert np.mean(gaps) < 0.005


def test_intensity_table(publish, clips):
    def measure():
        X, y = clips
        fitter = AAMFitter(pretrained=False)
        return experiments.run_intensity_paper(
            training_view(X), y, fitter=fitter
        ).table.reset_index()

    table = publish("papers_intensity", measure).set_index(["features", "predictor"])
    assert (table["exact"] > 100 / 6).all()  # the rate of always predicting level 0
    assert (table.loc[("AAM", "gpr"), RATES] >= [26, 51, 71]).all()
    assert (table.loc[("AAM", "clm"), RATES] >= [30, 53, 51]).all()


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
                training_view(X),
                y,
                fitter=AAMFitter(pretrained=False),
                predictors=["gpr", "clm"],
                **options,
            ).table.loc["AAM", RATES]
            for name, options in conditions.items()
        }
        return pd.concat(runs, names=["parameters"]).reset_index()

    exact = publish("papers_intensity_parameters", measure).groupby("parameters")["exact"].mean()
    assert exact["ideal"] >= 29 and exact["fitted"] >= 28 and exact["fitted, AAM from IMM"] >= 22


def ask_both_systems(fitter, X_train, y_train, X_test):
    """Return each predictor's answers. The steps are fitted by hand, so that they share tracks."""
    seen, unseen = fitter.fit_transform(X_train), fitter.transform(X_test)
    systems = [
        (make_union(SimilarityNormalizedShape(), CanonicalAppearanceDCT()), [AUDetector()]),
        (CombinedAAMParams(), [GPIntensityRegressor(), OrdinalCLM()]),
    ]
    answers = {}
    for step, predictors in systems:
        features, test_features = step.fit_transform(seen), step.transform(unseen)
        for predictor in predictors:
            predictor.fit(features, y_train)
            answers[type(predictor).__name__] = metrics.get_predictions(predictor, test_features)
    return answers


def test_both_systems_on_unseen_people(publish, clips):
    X, y = clips

    def measure():
        folds = list(subject_folds(X, N_FOLDS))
        order = np.argsort(np.concatenate([np.flatnonzero(test) for _, test in folds]))
        fitter = AAMFitter(pretrained=False)
        answers = [
            ask_both_systems(fitter, training_view(X[train]), y[train], unseen_view(X[test]))
            for train, test in folds
        ]
        for name in answers[0]:
            level, score = (
                np.vstack([fold[name][kind] for fold in answers])[order] for kind in (0, 1)
            )
            metric = "roc_auc" if name == "AUDetector" else "icc"
            predictions = metrics.Predictions(level, score)
            report = metrics.make_report(y, predictions, X["subject"], metrics=[metric])
            figures = report.summary.loc[metric].drop("always_zero").round(3)
            share = metrics.scored_share(y, level)
            yield {"predictor": name, "metric": metric, **figures, "scored": share}

    table = publish("papers_systems", lambda: list(measure()))
    assert (table["pooled"] >= [0.82, 0.51, 0.51]).all()
    assert (table["scored"] > 0.995).all()


def test_both_systems_without_landmarks(publish, clips):
    """The test people are those whom the starter has not seen. Every other frame is used."""
    X, y = (table[::2] for table in clips)
    test = X["subject"].str[1:].isin(HELD_OUT_LONDON)
    conditions = {
        "with keyframes": (AAMFitter(pretrained=False), training_view),
        "without landmarks": (AAMFitter(), unseen_view),
    }

    def measure():
        rows = {}
        for condition, (fitter, view) in conditions.items():
            answers = ask_both_systems(fitter, view(X[~test]), y[~test], unseen_view(X[test]))
            for name, answer in answers.items():
                row = rows.setdefault(name, {"predictor": name})
                row[f"ROC area {condition}"] = metrics.roc_auc(y[test], answer.score)
                row[f"scored {condition}"] = metrics.scored_share(y[test], answer.score)
        return list(rows.values())

    table = publish("papers_without_landmarks", measure)
    assert (table["ROC area with keyframes"] - table["ROC area without landmarks"] <= 0.03).all()
    assert (table["scored without landmarks"] > 0.99).all()
