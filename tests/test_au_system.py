"""The complete system and its parts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline, make_union

from sklearn_aam import (
    AUDetector,
    AUEvidence,
    CanonicalAppearance,
    CanonicalAppearanceDCT,
    CanonicalGradients,
    CombinedAAMParams,
    GPIntensityRegressor,
    NeutralBaseline,
    OrdinalCalibrator,
    OrdinalCLM,
    SimilarityNormalizedShape,
    TemporalContext,
    facs,
    make_au_pipeline,
    metrics,
    predict_frames,
)
from sklearn_aam.datasets import make_faces
from sklearn_aam.exceptions import InputError
from sklearn_aam.features._ridge import SubjectRidge
from sklearn_aam.frames import get_landmarks, landmark_columns, with_landmarks
from sklearn_aam.schemes import convert_landmarks, get_scheme


@pytest.fixture(scope="module")
def strangers():
    return make_faces(n_subjects=3, n_frames=40, random_state=1)


@pytest.fixture(scope="module")
def few(faces):
    X, y = faces
    chosen = (X["frame"] % 4 == 0) & X["subject"].isin(X["subject"].unique()[:3])
    return X[chosen], y[chosen]


@pytest.fixture(scope="module")
def results(au_system, strangers):
    X = strangers[0].drop(columns=landmark_columns(68))
    X.at[20, "image"] = np.zeros_like(X.at[20, "image"])
    return X, predict_frames(au_system, X, per_side=True)


def of_kind(results, suffix):
    return results.filter(regex=rf"^AU\d+{suffix}$").to_numpy()


def test_new_people_are_scored_from_pixels_alone(results, strangers):
    assert metrics.roc_auc(strangers[1], of_kind(results[1], "_probability")) > 0.85
    assert metrics.icc(strangers[1], of_kind(results[1], "")) > 0.6


def test_result_table_is_the_pipelines_own_prediction(results, au_system):
    X, table = results
    probabilities = np.stack(au_system.predict_proba(X), axis=1)
    np.testing.assert_array_equal(of_kind(table, ""), au_system.predict(X))
    mean = probabilities @ np.arange(6)
    variance = (probabilities * (np.arange(6) - mean[..., None]) ** 2).sum(axis=-1)
    np.testing.assert_allclose(of_kind(table, "_expected"), mean, atol=1e-4)
    np.testing.assert_allclose(of_kind(table, "_std"), variance**0.5, atol=1e-4)
    np.testing.assert_array_equal(of_kind(table, "") > 0, of_kind(table, "_probability") > 0.5)
    pain = facs.pspi(table.filter(like="_expected").rename(columns=lambda name: name[:4]))
    assert (table["PSPI"] - pain).dropna().between(-1e-9, 1.5).all()


def test_a_failed_frame_has_no_action_units(results):
    table = results[1]
    assert table.index[~table["fit_ok"]].tolist() == [20]
    missing = table.filter(regex="^(AU|PSPI)").isna()
    assert missing.eq(~table["fit_ok"], axis=0).all(axis=None)


def test_a_mirror_image_swaps_the_sides_and_keeps_the_levels(au_system, strangers):
    X = strangers[0][:40]
    shapes = get_landmarks(X)[:, get_scheme(68).mirror] * [-1, 1] + [159, 0]
    flipped = with_landmarks(X.assign(image=[image[:, ::-1] for image in X["image"]]), shapes)
    ours, theirs = (predict_frames(au_system[1:], table, per_side=True) for table in (X, flipped))
    np.testing.assert_allclose(of_kind(ours, "_left"), of_kind(theirs, "_right"), atol=0.02)
    np.testing.assert_allclose(of_kind(ours, "_expected"), of_kind(theirs, "_expected"), atol=0.02)


def test_a_held_expression_is_not_taken_for_rest(au_system, strangers):
    X, y = strangers
    smile = y["AU12"].idxmax()
    held = X.loc[[smile // 40 * 40] * 20 + [smile] * 80].assign(
        frame=range(100), timestamp=np.arange(100) / 25
    )
    levels = predict_frames(au_system[1:], held)["AU12"].to_numpy()
    assert (levels[:15] == 0).all()
    still = au_system[1:].predict(X.loc[[smile]])[0, y.columns.get_loc("AU12")]
    assert y["AU12"][smile] >= 4
    assert still >= 3
    assert (levels[60:] == still).all()
    if abs(still - y["AU12"][smile]) > 1:
        pytest.xfail("Beside an AU20 at E, which no training smile has, it is read too low.")


def test_memory_grows_with_scores_and_not_with_features(au_system, strangers):
    def peak(n_copies):
        stills = pd.concat([strangers[0].drop(columns="sequence")] * n_copies)
        tracemalloc.start()
        au_system[1:].predict(stills)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert (peak(4) - peak(1)) / (3 * 120) < 5000  # a frame's features are 10 kB


def test_baselines_span_a_subjects_clips():
    X, _ = make_faces(n_subjects=2, n_frames=10, n_sequences=2, image_size=64, random_state=0)
    X["neutral"] &= ~X.duplicated(["subject", "frame"])
    shapes = pd.DataFrame(SimilarityNormalizedShape().fit_transform(X))
    rest = shapes.where(X["neutral"]).groupby(X["subject"]).transform("mean")
    median = shapes.groupby(X["subject"]).transform("median")
    for baseline, expected in [("neutral", rest), ("median", median), (None, 0)]:
        change = NeutralBaseline(baseline=baseline).fit_transform(X)
        np.testing.assert_allclose(change, shapes - expected, atol=1e-12)


def test_a_baseline_is_never_guessed(few):
    X = few[0]
    step, other = NeutralBaseline().fit(X), X["subject"] != "s01"
    with pytest.raises(InputError, match="Subject s01 has no row marked"):
        step.transform(X.assign(neutral=X["neutral"] & other))
    with pytest.raises(InputError, match="Subject s01 has no landmarks in any row marked"):
        step.transform(X.assign(fit_ok=~X["neutral"] | other))
    np.testing.assert_allclose(step.transform(X.drop(columns="subject")), step.transform(X))
    with pytest.raises(InputError, match="Subject s00 has only one picture"):
        NeutralBaseline(baseline="median").fit(X.drop_duplicates("subject"))


@pytest.mark.parametrize("causal", [True, False])
def test_only_centred_context_sees_the_future(faces, causal):
    X = faces[0][:60]
    step = TemporalContext(seconds=(0.1, 0.4), causal=causal).fit(X)
    assert np.allclose(step.transform(X)[:30], step.transform(X[:30])) == causal


def test_ridge_agrees_with_scikit_learn_within_one_person():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(80, 12)).astype(np.float32), rng.normal(size=(80, 3))
    targets[::3, 1], targets[10:, 2] = np.nan, np.nan
    weights = SubjectRidge(features, targets, np.zeros(80, int), 0.5, 1.0).solve()
    for column, own in zip(targets.T, weights, strict=True):
        A, b = features[~np.isnan(column)], column[~np.isnan(column)]
        expected = Ridge(0.5 * len(A) * A.var(axis=0).mean()).fit(A, b).coef_
        np.testing.assert_allclose(own, expected, atol=1e-4)


def test_training_scores_do_not_see_their_own_subjects_labels(few):
    X, y = few
    own = (X["subject"] == "s00").to_numpy()
    scrambled = y.copy()
    scrambled[own] = y[own].to_numpy()[::-1]
    step = AUEvidence(SimilarityNormalizedShape())
    honest, misled = step.fit_transform(X, y), step.fit_transform(X, scrambled)
    np.testing.assert_allclose(honest[own], misled[own], atol=1e-4)
    assert np.abs(honest - misled)[~own].max() > 0.1


def test_calibrator_uses_only_an_aus_own_scores_and_never_reverses_them():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, (200, 2))
    scores = np.tile(y * [1, -1], 2) + rng.normal(size=(200, 4))
    model = OrdinalCalibrator().fit(scores, y)
    expected = OrdinalCLM().fit(scores[:, ::2], y[:, 0]).predict_proba(scores[:, ::2])
    first, second = model.predict_proba(scores)
    np.testing.assert_allclose(first, expected)
    np.testing.assert_allclose(second, np.tile(np.bincount(y[:, 1]) / 200, (200, 1)), atol=0.01)
    assert (model.coef_[1, 1::2] > 0).all()


def test_an_au_that_one_person_or_nobody_shows(few, strangers):
    X, y = few
    y = y.assign(AU12=y["AU12"].where(X["subject"] == "s00", 0), AU04=0, AU01=y["AU01"][::2])
    with pytest.warns(UserWarning, match="fewer than two levels of AU04"):
        model = make_au_pipeline(pretrained=False)[1:].fit(X, y)
    table = predict_frames(model, strangers[0])
    assert table.filter(regex="AU04|PSPI").isna().all(axis=None)
    assert metrics.roc_auc(strangers[1]["AU12"], table["AU12_probability"]) > 0.6
    assert metrics.roc_auc(strangers[1]["AU01"], table["AU01_probability"]) > 0.6


@pytest.mark.parametrize(
    "change",
    [
        lambda X: with_landmarks(X, convert_landmarks(get_landmarks(X), 66)),
        lambda X: with_landmarks(X, get_landmarks(X)[:, [36, 45, 30, 48, 54]]),
        lambda X: with_landmarks(X, get_landmarks(X)[:, [0, 3, 8, 17, 36, 45, 30, 48]]),
        lambda X: X.drop(columns=["subject", "sequence", "frame", "timestamp", "neutral"]),
        lambda X: X.assign(subject="one"),
    ],
    ids=["66 points", "5 points", "asymmetric points", "bare stills", "one subject"],
)
@pytest.mark.filterwarnings("ignore:One person's codes")
def test_a_few_dozen_frames_of_any_kind(few, strangers, change):
    model = make_au_pipeline()[1:].fit(change(few[0]), few[1])
    table = predict_frames(model, change(strangers[0]))
    assert metrics.roc_auc(strangers[1], of_kind(table, "_probability")) > 0.7


def test_searchable_with_one_au_and_pandas_output(few):
    X, y = few
    grid = {"aupredictor__baseline": [None, "neutral"]}
    search = GridSearchCV(make_au_pipeline()[1:], grid, cv=LeaveOneGroupOut(), scoring="roc_auc")
    with config_context(transform_output="pandas"):
        search.fit(X, y["AU12"] > 0, groups=X["subject"])
        table = predict_frames(search, X, per_side=True)
    assert search.best_score_ > 0.8
    assert table["AU12_left"].between(0, 1).all()


def test_result_table_of_the_papers_systems(few):
    X, y = few
    features = make_union(SimilarityNormalizedShape(), CanonicalAppearanceDCT(50))
    detection = make_pipeline(features, AUDetector()).fit(X, y)
    intensity = make_pipeline(CombinedAAMParams(), GPIntensityRegressor()).fit(X, y)
    columns = [
        predict_frames(model, X.join(y)).filter(regex="AU12|PSPI").columns.tolist()
        for model in (detection, intensity)
    ]
    assert columns[0] == ["AU12", "AU12_probability"]
    assert columns[1] == ["AU12", "AU12_expected", "AU12_std", "PSPI", "PSPI_upper_face"]
    with pytest.raises(InputError, match="only presence"):
        facs.summarize_pain(predict_frames(detection, X))
    with pytest.raises(InputError, match="per_side needs"):
        predict_frames(intensity, X, per_side=True)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (AUEvidence(CanonicalAppearance()), "at most 12000"),
        (AUEvidence(alpha=0), "alpha"),
        (CanonicalGradients(stiffness=0), "stiffness"),
        (NeutralBaseline(baseline="first"), "baseline"),
        (TemporalContext(seconds=-1), "seconds"),
    ],
)
def test_bad_parameters_are_named(few, step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(*few)


def test_results_hold_no_earlier_codes_or_predictions(few):
    X, y = few
    model = make_pipeline(SimilarityNormalizedShape(), AUDetector()).fit(X, y[["AU12"]])
    stale = X.assign(PSPI=3, AU04=1, AU04_probability=0.5, AU12_expected=2, AU12_left=2)
    pd.testing.assert_frame_equal(predict_frames(model, stale), predict_frames(model, X))


def test_a_wrapped_baseline_sees_the_rows_without_labels(few):
    X, y = few
    y = y[["AU12"]].mask(X["neutral"], axis=0)
    scores = AUEvidence(NeutralBaseline()).fit(X, y).transform(X)
    assert scores[~X["neutral"]].mean() == pytest.approx(
        np.sqrt(y["AU12"].rank(method="dense") - 1).mean(), abs=1e-4
    )


def test_each_side_of_an_even_face_is_rated_like_the_whole(few):
    X, y = few
    whole, right, left = AUEvidence(per_side=True).fit(X, y["AU12"]).transform(X).T
    assert np.polyfit(whole, (right + left) / 2, 1)[0] == pytest.approx(1, abs=0.02)
