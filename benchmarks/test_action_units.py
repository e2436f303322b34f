"""The complete system on unseen people, real photographs and one-sided clips, and its speed."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from peers import TunedDlib, rough_boxes
from shared_data import load_one_sided, load_rendered, subject_folds, training_view, unseen_view
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from sklearn_aam import (
    AAMFitter,
    AUEvidence,
    CanonicalAppearanceDCT,
    CanonicalGradients,
    OrdinalCalibrator,
    OrdinalCLM,
    SimilarityNormalizedShape,
    datasets,
    facs,
    io,
    make_au_pipeline,
    metrics,
    palsy,
    predict_frames,
)
from sklearn_aam.frames import get_landmarks, get_sources

BASELINES = [None, "neutral"]
N_TUNING_FOLDS = 3  # the defaults were chosen on these folds' people, and not on the others'


def decode(X):
    images = dict(io.iter_images(get_sources(X)))
    return [images[row] for row in range(len(X))]


@pytest.fixture(scope="module")
def rendered(data_dir):
    return load_rendered(data_dir)


@pytest.fixture(scope="module")
def folds(rendered):
    """Each fold's masks, and all clips as tracked by a fitter that has seen its training people."""
    X = rendered[0].assign(image=decode(rendered[0]))
    return [
        (train, test, AAMFitter().fit(training_view(X[train])).transform(unseen_view(X)))
        for train, test in subject_folds(X)
    ]


@pytest.fixture(scope="module")
def systems(rendered):
    """The systems trained on all rendered clips, by baseline. They share one fitter."""
    X, y = rendered
    fitter = AAMFitter().fit(training_view(X))
    tracked = fitter.transform(X)
    return {
        baseline: Pipeline(
            [("aamfitter", fitter), *make_au_pipeline(baseline)[1:].fit(tracked, y).steps]
        )
        for baseline in BASELINES
    }


def fit_folds(model, folds, y, every=1):
    """Return each fold's fitted model and its test table."""
    kept = folds[0][2]["frame"].to_numpy() % every == 0
    return [
        (clone(model).fit(X[train & kept], y[train & kept]), X[test & kept])
        for train, test, X in folds
    ]


@pytest.fixture(scope="module")
def unseen(folds, rendered):
    """The result table of each fold's unseen people, by baseline; also with frames as stills."""
    tables = {}
    for baseline in BASELINES:
        fitted = fit_folds(make_au_pipeline(baseline)[1:], folds, rendered[1])
        tables[baseline] = [predict_frames(model, X, per_side=True) for model, X in fitted]
        tables[baseline, "stills"] = [
            predict_frames(model, X.drop(columns="sequence")) for model, X in fitted
        ]
    return tables


def score(tables, y):
    results = pd.concat(tables)
    truth = y.loc[results.index]
    level, probability, expected = (
        results[y.columns + suffix].to_numpy() for suffix in ("", "_probability", "_expected")
    )
    return {
        "ROC area": metrics.roc_auc(truth, probability),
        "ICC(3,1) of level": metrics.icc(truth, level),
        "ICC(3,1) of expected level": metrics.icc(truth, expected),
        "Calibration error": metrics.expected_calibration_error(truth, probability),
    }


def test_accuracy(publish, unseen, rendered):
    def measure():
        return [
            {"Baseline": baseline or "none", "Scored on": name, **score(tables, rendered[1])}
            for baseline in BASELINES
            for name, tables in {
                "all 25 people": unseen[baseline],
                "the 10 not tuned on": unseen[baseline][N_TUNING_FOLDS:],
                "all 25, frames as stills": unseen[baseline, "stills"],
            }.items()
        ]

    table = publish("au_accuracy", measure).query("`Scored on` == 'all 25 people'")
    assert (table["ROC area"] >= [0.90, 0.95]).all()
    assert (table["ICC(3,1) of level"] >= [0.65, 0.80]).all()
    assert (table["Calibration error"] <= 0.03).all()


class Untapered(CanonicalGradients):
    """Gives every feature the same position, so that `AUEvidence` tapers nothing."""

    def fit(self, X, y=None):
        self.positions_ = 0 * super().fit(X).positions_
        return self


class Unmirrored(Untapered):
    def get_feature_names_out(self, input_features=None):
        return "unpaired_" + super().get_feature_names_out()


class InSample(AUEvidence):
    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


def test_ablation(publish, folds, rendered):
    def plain(features):
        return make_pipeline(AUEvidence(features), OrdinalCalibrator(rule="median"))

    def complete(baseline=None, causal=False, **changes):
        return make_au_pipeline(baseline, causal=causal)[1:].set_params(**changes)

    papers = make_union(SimilarityNormalizedShape(), CanonicalAppearanceDCT())
    variants = {
        "Shape and 500 DCT coefficients": plain(papers),
        "Gradient histograms instead": plain(Unmirrored()),
        "with mirrored halves": plain(Untapered()),
        "and tapered differences between people": plain(CanonicalGradients()),
        "and temporal context: the default": complete(),
        "Default, causal": complete(causal=True),
        "Default, not cross-fitted": complete(features__step__step=InSample()),
        "Default, each AU from all AUs' scores": complete(calibrator=OrdinalCLM(rule="median")),
        "Median baseline": complete("median"),
        "Neutral baseline": complete("neutral"),
    }

    def measure():
        rows, y = [], rendered[1]
        for name, variant in variants.items():
            tables = [predict_frames(*fold) for fold in fit_folds(variant, folds, y, every=5)]
            rows.append({"System": name, **score(tables, y)})
        return rows

    publish("au_ablation", measure)


def test_pain(publish, unseen, rendered):
    X, y = rendered
    coded = X.join(y)
    true_clips = facs.summarize_pain(coded)

    def measure():
        rows = []
        for baseline in BASELINES:
            results = pd.concat(unseen[baseline]).sort_index()
            clips = facs.summarize_pain(results)
            error = (results["PSPI"] - facs.pspi(y)).abs()
            rows.append(
                {
                    "Baseline": baseline or "none",
                    "ICC(3,1), frames": metrics.icc(facs.pspi(y).to_numpy(), results["PSPI"]),
                    "Mean absolute error": error.mean(),
                    "Share within 2 std": (error <= 2 * results["PSPI_std"]).mean(),
                    **{
                        f"ICC(3,1), clip {name}": metrics.icc(
                            true_clips[name].to_numpy(), clips[name].to_numpy()
                        )
                        for name in ("peak", "area")
                    },
                }
            )
        return rows

    publish("au_pain", measure)


def test_real_photographs(publish, systems, data_dir):
    drawn = {path.name[1:4] for path in Path(data_dir).glob("rendered*/*.mp4")}
    london, imm = datasets.load_london(data_dir / "london"), datasets.load_imm(data_dir / "imm")
    sets = {
        "London, not rendered": (*london, ~london[0]["subject"].isin(drawn)),
        "IMM": (*imm, imm[1]["AU12"].notna()),
    }

    def measure():
        rows = []
        for name, (X, y, chosen) in sets.items():
            results = predict_frames(systems[None], X.loc[chosen, ["image", "subject"]])
            pairs = results.assign(smiling=y["AU12"]).pivot(
                index="subject", columns="smiling", values="AU12_expected"
            )
            rows.append(
                {
                    "Photographs": name,
                    "People": len(pairs),
                    "Share of faces fitted": results["fit_ok"].mean(),
                    "Share of people with AU12 higher when smiling": (pairs[1] > pairs[0]).mean(),
                }
            )
        return rows

    assert (publish("au_photographs", measure).iloc[:, -1] >= 0.85).all()


def test_weak_side(publish, systems, unseen, data_dir):
    X, _ = load_one_sided(data_dir)

    def measure():
        rows = []
        for baseline in BASELINES:
            results = predict_frames(systems[baseline], unseen_view(X), per_side=True)
            weak = palsy.find_weak_side(results, by="sequence")
            even = palsy.find_weak_side(pd.concat(unseen[baseline]), by="sequence")
            truth = X.groupby("sequence")["weak_side"].first().to_numpy()
            rows.append(
                {
                    "Baseline": baseline or "none",
                    "One-sided clips": len(weak),
                    "Named rightly": (weak["weak_side"] == truth).sum(),
                    "Their highest ratio": weak["ratio"].max(),
                    "Symmetric clips": len(even),
                    "Flagged": even["weak_side"].notna().sum(),
                    "Their lowest ratio": even["ratio"].min(),
                }
            )
        return rows

    table = publish("au_weak_side", measure)
    assert table["Named rightly"].equals(table["One-sided clips"])
    assert not table["Flagged"].any()


def test_speed(publish, timed, systems, rendered):
    X = rendered[0][:1200]
    images, shapes = decode(X), get_landmarks(X)
    # Oversampling lengthens training, but not the trees that are timed.
    dlib = TunedDlib(oversampling=1).fit(images[::20], shapes[::20])
    boxes = rough_boxes(shapes, np.random.default_rng(0))

    def read():
        return pd.concat(map(io.read_frames, X["image"].unique()), ignore_index=True)

    def stream():
        return (image for _, image in io.iter_images(get_sources(X)))

    def measure():
        calls = {
            "dlib: landmarks from arrays and boxes": lambda: dlib.detect(images, boxes),
            "dlib: landmarks from MP4 and boxes": lambda: dlib.detect(stream(), boxes),
            "Decoding alone": lambda: sum(1 for _ in stream()),
            "AAMFitter: landmarks from MP4": lambda: systems[None][0].transform(read()),
            "predict_proba: all AUs from MP4": lambda: systems[None].predict_proba(read()),
            "predict_frames, per side": lambda: predict_frames(
                systems[None], read(), per_side=True
            ),
        }
        seconds = np.array([timed(call)[1] for call in calls.values()])
        return {
            "Job": list(calls),
            "Frames a second": (len(X) / seconds).round(),
            "Time over dlib's from arrays": seconds / seconds[0],
            "Time over dlib's from MP4": seconds / seconds[1],
        }

    publish("au_speed", measure)


def test_memory(publish, systems, data_dir):
    video = io.read_frames(next((data_dir / "talking_face").glob("*.mp4")))

    def measure():
        rows = []
        for n_frames in (len(video) // 10, len(video)):
            tracemalloc.start()
            results = predict_frames(systems[None], video[:n_frames])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            rows.append(
                {
                    "Frames": n_frames,
                    "Share fitted": results["fit_ok"].mean(),
                    "Result table, MB": results.memory_usage().sum() / 1e6,
                    "Peak, MB": peak / 1e6,
                }
            )
        return rows

    publish("au_memory", measure)
