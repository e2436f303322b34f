"""The starter's AUs over time, hidden regions and baselines, and what a lab's codes change."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from skimage.data import astronaut
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sklearn_aam as aam
from sklearn_aam import (
    AUPredictor,
    facs,
    load_starter,
    make_au_pipeline,
    metrics,
    plotting,
    predict_frames,
)
from sklearn_aam.action_units._stacking import Coded, temper
from sklearn_aam.action_units._temporal import TemporalFilter
from sklearn_aam.exceptions import InputError, TrackingWarning
from sklearn_aam.facs._time import make_clock
from sklearn_aam.features import _gradients
from sklearn_aam.frames import landmark_columns
from sklearn_aam.model_selection import evaluate


@pytest.fixture(scope="module")
def split(faces):
    """Every third frame of four people to learn from, and two others' clips."""
    X, y = faces
    is_new = X["subject"] >= "s04"
    is_taught = ~is_new & (X["frame"] % 3 == 0)
    return X[is_taught], y[is_taught], X[is_new], y[is_new]


def rate(X, **options):
    return predict_frames(load_starter(**options)[1:], X)


def replay(faces, au, pattern):
    """Return a clip with no `subject`: the face that shows `au` best where `pattern` is 1."""
    X, y = faces
    stills = rate(X.drop(columns="timestamp"))[f"{au}_expected"]
    if au == "AU43":  # and no grimace
        stills = stills.where(y[["AU04", "AU09", "AU10", "AU20"]].sum(axis=1) == 0, 0)
    peak = (stills - stills.groupby(X["subject"]).transform("first")).idxmax()
    rows = np.where(pattern, peak, peak - X["frame"][peak])
    clip = X.loc[rows].drop(columns="subject").reset_index(drop=True)
    return clip.assign(frame=clip.index, timestamp=clip.index / 25, neutral=clip.index < 5)


@pytest.fixture(scope="module")
def closures(faces):
    """A blink in frames 20 to 23, and eyes that stay shut from frame 50 to 79."""
    return replay(faces, "AU43", np.repeat([0, 1, 0, 1, 0], [20, 4, 26, 30, 20]))


@pytest.mark.parametrize("causal", [False, True])
def test_a_blink_is_an_event_of_its_own_and_no_pain(closures, causal):
    results = rate(closures, causal=causal)
    events = facs.find_events(results).query("au in ['AU43', 'AU45']")
    assert events[["au", "onset_frame", "offset_frame"]].to_numpy().tolist() == [
        ["AU45", 20, 23],
        ["AU43", 62 if causal else 50, 79],
    ]
    assert results["PSPI"][20:24].max() < results["PSPI"][0] + 0.5
    assert results["PSPI"][70] > results["PSPI"][20:24].max() + 0.5


@pytest.mark.parametrize(
    ("usual", "apex", "is_blink"), [(-8, -1, True), (-1, 5, True), (-8, -4, False), (-2, -1, False)]
)
def test_a_blink_need_not_be_caught_shut_but_must_stand_out(usual, apex, is_blink):
    scores = np.repeat([usual, apex, usual], [20, 2, 20])[:, None, None] * np.ones(2)
    X = pd.DataFrame({"sequence": 0, "frame": range(42), "timestamp": np.arange(42) / 25})
    clock = facs.Timeline.of(X).clock
    shut, blink = TemporalFilter(np.array([43, 45])).apply(scores, clock, causal=False)[20, 0, 0]
    assert (shut > 0, blink > 0) == (False, is_blink)


@pytest.mark.parametrize("causal", [False, True])
def test_shut_eyes_in_a_photograph_or_an_untimed_frame_are_held(closures, causal):
    for X in (closures[21:22], closures[19:25].drop(columns="timestamp")):
        assert rate(X, causal=causal).loc[21, ["AU43", "AU45"]].tolist() == [1, 0]


@pytest.mark.parametrize("causal", [False, True])
def test_a_frame_depends_on_no_more_than_the_declared_context(closures, causal):
    before, after = load_starter(causal=causal)[-1]._context()
    assert before + after < 2
    whole = rate(closures, causal=causal).filter(regex="AU|PSPI")
    for frame in (22, 55, 79):
        near = closures[(closures["timestamp"] - frame / 25).between(-before, after)]
        part = rate(near, causal=causal)[whole.columns]
        np.testing.assert_allclose(part.loc[frame], whole.loc[frame], atol=1e-5)


def test_a_still_face_does_not_flicker():
    picture, rng = astronaut()[:256, 100:356, 1], np.random.default_rng(0)
    images = [rng.normal(picture, 6).clip(0, 255).astype(np.uint8) for _ in range(60)]
    X = pd.DataFrame({"image": images, "sequence": "a", "frame": range(60)})
    X = load_starter()[0].transform(X.assign(timestamp=X["frame"] / 25))
    steady, alone = (
        rate(table).filter(like="_expected").diff().abs().mean().sum()
        for table in (X, X.drop(columns="timestamp"))
    )
    assert steady < alone / 5


@pytest.mark.parametrize("baseline", ["neutral", "median"])
def test_a_baseline_needs_no_subject_and_keeps_a_held_smile(faces, baseline):
    X = replay(faces, "AU12", np.repeat([0, 1, 0], [15, 70, 15]))
    levels = rate(X, baseline=baseline)["AU12"]
    assert levels[:15].eq(0).all()
    assert levels[15:85].ge(2).all()
    changed = load_starter().set_params(aupredictor__baseline=baseline)
    np.testing.assert_array_equal(predict_frames(changed[1:], X)["AU12"], levels)


def test_a_baseline_adds_nothing_and_leaves_shut_eyes_alone(faces):
    X = faces[0].assign(neutral=faces[0]["frame"] < 5)
    plain = rate(X).filter(like="_expected")
    for baseline in "neutral", "median":
        change = rate(X, baseline=baseline)[plain.columns] - plain
        assert change.min(axis=None) < -0.1
        assert change.max(axis=None) < 0.01
        assert (change["AU43_expected"] == 0).all()


def test_a_baseline_fades_as_an_action_grows_and_keeps_the_order_of_scores():
    head, stills = load_starter()[-1].head_, make_clock(np.arange(49.0))
    stills = stills._replace(joins=np.zeros(49, bool))
    rest = head.rest + 3
    scores = rest + np.linspace(-2, 10, 49)[:, None, None]
    plain, left = (head.rate(scores, one, stills, causal=False)[:, 0] for one in (None, rest))
    np.testing.assert_allclose((plain - left)[8], (3 * head.rest_share).clip(*head.rest_limits))
    np.testing.assert_allclose(left[-8:], plain[-8:], atol=1e-9)
    assert (np.diff(left, axis=0) >= 0).all()


@pytest.mark.parametrize("au", ["AU04", "AU12", "AU43"])
def test_neutral_frames_that_show_an_au_are_named_and_erase_nothing(faces, au):
    X, live = replay(faces, au, np.ones(20)), aam.LivePredictor(load_starter("neutral", True))
    with pytest.warns(TrackingWarning, match=f"clip of row 0: .* do not look at rest.*{au}"):
        assert rate(X, baseline="neutral")[au].ge(1).all()
    with pytest.warns(TrackingWarning, match=f"do not look at rest.*{au}"):
        rows = [live.update(r.image, r.timestamp, neutral=r.neutral) for r in X.itertuples()]
    assert rows[-1][au] >= 1


def test_one_photograph_is_no_median(faces):
    with pytest.raises(InputError, match="Subject s00 has only one picture"):
        rate(faces[0].drop_duplicates("subject"), baseline="median")


@pytest.mark.parametrize("baseline", [None, "neutral", "median"])
def test_a_hidden_region_is_nan_and_misleads_no_other_frame(faces, baseline):
    X = faces[0][:30].assign(eyes_hidden=lambda X: X["frame"].between(3, 12))
    results = rate(X, baseline=baseline).filter(regex="AU|PSPI")
    of_eyes = results.columns.str.match("AU(05|06|07|43|45)|PSPI")
    np.testing.assert_array_equal(results.isna(), np.outer(X["eyes_hidden"], of_eyes))
    X["image"] = [i[::-1] if hidden else i for i, hidden in X[["image", "eyes_hidden"]].values]
    misled = rate(X, baseline=baseline)[results.columns]
    of_eyes &= results.columns.str.match("AU")
    np.testing.assert_allclose(misled.loc[:, of_eyes], results.loc[:, of_eyes], atol=1e-5)


def test_codes_of_a_hidden_region_are_not_learnt(split):
    X, y, new, _ = split
    X, y = X.assign(mouth_hidden=X["frame"] > 40), y[["AU04", "AU12"]]
    wrong = y.assign(AU12=y["AU12"].mask(X["mouth_hidden"], 5))
    first, second = (AUPredictor().fit(X, codes).predict_latent(new) for codes in (y, wrong))
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize("max_samples", [10_000, 70])
def test_codes_improve_on_the_starter_and_on_learning_from_nothing(split, max_samples):
    X, y, new, truth = split
    model = AUPredictor(max_samples=max_samples).fit(X, y)
    alone = AUPredictor(pretrained=False, max_samples=max_samples).fit(X, y)
    ours, *others = (
        metrics.roc_auc(truth, metrics.get_predictions(each, new).score)
        for each in (model, model.get_starter(), alone)
    )
    assert ours > others[0] + 0.05
    assert model.mix_["gradients"].mean() > 1
    assert ours > others[1] - 0.005


def test_codes_that_mean_nothing_leave_the_starters_ranking(split):
    X, y, new, truth = split
    model = AUPredictor().fit(X[::4], y.sample(20, random_state=0).set_axis(X.index[::4]))
    ours, starters = (
        metrics.roc_auc(truth, each.predict_latent(new)) for each in (model, model.get_starter())
    )
    assert ours > starters - 0.005


def test_what_one_person_alone_shows_changes_nothing(split):
    X, y, new, _ = split
    is_odd = X["subject"] == X["subject"].iloc[0]
    frown = predict_frames(load_starter()[1:], X)["AU01"].mask(is_odd, y["AU04"]).to_frame()
    model = AUPredictor().fit(X, frown)
    with pytest.warns(UserWarning, match="One person's codes"):
        alone = AUPredictor().fit(X[is_odd], frown[is_odd])
    for trained in model, alone:
        expected = trained.get_starter().predict_proba(new)
        np.testing.assert_allclose(trained.predict_proba(new), expected, atol=1e-4)


def test_an_au_of_one_person_is_not_credited_with_what_the_others_gain(split):
    X, y, new, _ = split
    y = y.assign(AU01=y["AU01"].where(X["subject"] == X["subject"].iloc[0], 0))
    model = AUPredictor().fit(X, y)
    assert y["AU01"].any()
    assert model.mix_["gradients"].mean() > 1
    own, starters = (each.predict_proba(new)[0] for each in (model, model.get_starter()))
    np.testing.assert_allclose(own, starters, atol=1e-4)


def test_thresholds_that_favour_rare_levels_are_not_undone():
    """The likeliest thresholds lie higher, but they would lower kappa."""
    rng = np.random.default_rng(0)
    scores = rng.normal(-2, 2.5, (3000, 1))
    likeliest = np.array([[0.3, 2.4, 4.5]])
    ranks = np.digitize(scores[:, 0] + rng.logistic(size=3000), likeliest[0])
    coded = Coded(scores, ranks, np.ones(3000), np.arange(3000))
    believed = likeliest - 0.5
    assert metrics.weighted_kappa(ranks, np.digitize(scores[:, 0], believed[0])) > (
        metrics.weighted_kappa(ranks, np.digitize(scores[:, 0], likeliest[0]))
    )
    for belief, expected in (believed, believed), (likeliest + 1, likeliest):
        np.testing.assert_allclose(temper([coded], belief, np.eye(1), likeliest)[1], expected, 0.01)


def test_any_columns_by_name_and_the_starters_estimate_of_the_unseen(split):
    X, y, new, truth = split
    codes = pd.DataFrame({"frown": y["AU04"], "au 12": y["AU12"], "AU9": 0, "AU01": np.nan})
    results = predict_frames(AUPredictor().fit(X, codes), new)
    assert metrics.roc_auc(truth["AU04"], results["frown_probability"]) > 0.85
    assert metrics.roc_auc(truth["AU12"], results["AU12_probability"]) > 0.85
    unseen = ["AU09_expected", "AU01_expected"]
    np.testing.assert_allclose(results[unseen], rate(new)[unseen], atol=1e-4)


def test_presence_gives_presence_and_few_levels_give_all(split):
    X, y, new, _ = split
    assert set(AUPredictor().fit(X, y["AU12"] > 0).predict(new)) == {False, True}
    assert AUPredictor().fit(X, y["AU12"].clip(upper=2)).predict_proba(new).shape == (120, 6)


def test_evaluate_needs_no_landmarks_and_shows_the_starter(split):
    X, y = split[0].drop(columns=landmark_columns(68)), split[1][["AU12", "AU04"]]
    report = evaluate(make_au_pipeline(), X, y, cv=2, n_resamples=0)
    results = predict_frames(load_starter(), X)
    expected = metrics.roc_auc(y, results[y.columns + "_probability"].to_numpy())
    assert report.summary.loc["roc_auc", "starter"] == pytest.approx(expected, abs=1e-3)
    assert report.per_au["starter_roc_auc"].mean() == pytest.approx(expected, abs=1e-3)


def test_shared_errors_widen_the_pain_score(faces):
    X = faces[0][:60]
    results, model = rate(X), load_starter()[-1]
    independent = facs.pspi_distribution(
        dict(zip(model.output_names_, model.predict_proba(X), strict=True))
    )
    variance = independent @ np.arange(17) ** 2 - (independent @ np.arange(17)) ** 2
    assert results["PSPI_std"].mean() > 1.1 * np.sqrt(variance).mean()


def test_setting_a_parameter_gives_the_same_system():
    changed = make_au_pipeline().set_params(aupredictor__baseline="neutral")
    assert repr(changed) == repr(make_au_pipeline("neutral"))
    assert repr(clone(load_starter("neutral"))[-1]) == repr(changed[-1])


def test_a_saved_model_needs_no_constant_of_the_code(au_system, split, tmp_path, monkeypatch):
    new, models = split[2][:20], [au_system[1:], load_starter()[1:]]
    expected = [model.predict_proba(new) for model in models]
    monkeypatch.setattr(_gradients, "_CELL", 0.4)
    for model, probabilities in zip(models, expected, strict=True):
        aam.save(model, tmp_path / "model.skops")
        loaded = aam.load(tmp_path / "model.skops")
        np.testing.assert_allclose(loaded.predict_proba(new), probabilities, atol=1e-6)


@pytest.mark.parametrize("per_side", [False, True])
def test_the_separate_steps_rate_each_side_and_take_a_cache_later(split, tmp_path, per_side):
    X, y, *_ = split
    evidence = aam.AUEvidence(aam.CanonicalGradients(), per_side=per_side)
    model = make_pipeline(aam.TemporalContext(evidence), aam.OrdinalCalibrator())
    model.fit(X, y[["AU12"]]).set_params(temporalcontext__step__step__memory=tmp_path)
    lopsided, codes = aam.datasets.make_faces(2, 20, weak_side="left", random_state=1)
    smiles = predict_frames(model, lopsided, per_side=True)[codes["AU12"] > 1]
    assert smiles["AU12_left"].mean() < smiles["AU12_right"].mean() / 2
    assert list(tmp_path.rglob("output.pkl"))


@pytest.mark.parametrize(
    ("au", "top", "bottom"), [(4, -1.3, -0.4), (43, -0.9, -0.3), (12, 0.1, 0.9)]
)
def test_the_starter_reads_an_au_where_it_acts(au, top, bottom):
    discs = plotting.plot_weights(load_starter(), au, ax=Figure().add_subplot()).collections[0]
    heights, changes = discs.get_offsets()[:, 1], discs.get_array()
    assert changes[(top < heights) & (heights < bottom)].sum() > changes.sum() / 2
