"""`predict_frames`, `iter_predictions` and `LivePredictor`: one decoding, and one result."""

import copy
import dataclasses
import threading

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from pandas.testing import assert_frame_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import sklearn_aam as aam
from sklearn_aam import LivePredictor, io, predict_frames
from sklearn_aam.datasets import make_faces
from sklearn_aam.engine import _scheduler
from sklearn_aam.exceptions import FileError, InputError, TrackingWarning
from sklearn_aam.frames import get_landmarks, with_landmarks
from sklearn_aam.io import _video
from sklearn_aam.pipelines import MainFaceChanged, _stream, iter_predictions


@pytest.fixture(scope="module")
def clips():
    images = np.stack(make_faces(n_subjects=2, n_frames=70, random_state=1)[0]["image"].tolist())
    return images.reshape(2, 70, *images.shape[1:])


@pytest.fixture(scope="module")
def video(clips, tmp_path_factory):
    path = tmp_path_factory.mktemp("one_pass") / "clip.mp4"
    images = clips[0].copy()
    images[30:34] = 0
    io.write_video(images, np.arange(70) / 10, path)
    return io.read_frames(path)


@pytest.fixture(scope="module")
def models(au_system, faces):
    """The complete system, causal too, and the papers' two."""
    fitter, X, y = au_system[0], faces[0][::3], faces[1][::3][["AU04", "AU12"]]
    dct = aam.CanonicalAppearanceDCT(30, n_pixels=1000)
    union = aam.TemporalContext(make_union(aam.SimilarityNormalizedShape(), dct), causal=True)
    tails = {
        "causal": aam.make_au_pipeline(causal=True)[1:],
        "baseline": aam.make_au_pipeline("median")[1:],
        "pain": make_pipeline(union, aam.AUDetector()),
        "intensity": make_pipeline(aam.CombinedAAMParams(8, n_pixels=1000), aam.OrdinalCLM()),
    }
    fitted = {name: [("fitter", fitter), *tail.fit(X, y).steps] for name, tail in tails.items()}
    return {"system": au_system} | {name: Pipeline(steps) for name, steps in fitted.items()}


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one for each frame of a video that is decoded."""
    shown, show = [], _video._Display.show
    monkeypatch.setattr(_video._Display, "show", lambda *a: shown.append(1) or show(*a))
    return shown


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_stream, "_SIZES", (8, 30))
    monkeypatch.setattr(_stream, "_SIZES_WITH_PICTURES", (8, 30))
    monkeypatch.setattr(_scheduler, "_FRAMES_PER_BATCH", 4)


def sequence(images):
    numbers = np.arange(len(images))
    return pd.DataFrame(
        {"image": list(images), "sequence": 0, "frame": numbers, "timestamp": numbers / 10}
    )


def join(blocks):
    return pd.concat([block.table for block in blocks])


@pytest.mark.parametrize("name", ["system", "baseline", "pain", "intensity"])
def test_one_decoding_gives_what_the_steps_give_in_turn(models, video, decoded, name):
    results = predict_frames(models[name], video)
    assert len(decoded) == len(video)
    assert results["fit_ok"].sum() == 66
    assert results.attrs == {}
    in_turn = predict_frames(models[name][1:], models[name][0].transform(video))
    assert_frame_equal(results, in_turn, atol=1e-4)


def test_a_step_that_moves_the_landmarks_is_obeyed(models, video):
    fitter, *tail = (step for _, step in models["intensity"].steps)

    def move(X):
        return with_landmarks(X, get_landmarks(X) + 3)

    moved = predict_frames(make_pipeline(fitter, FunctionTransformer(move), *tail), video)
    expected = predict_frames(make_pipeline(*tail), move(fitter.transform(video)))
    assert_frame_equal(moved, expected)


def test_keeping_annotations_costs_a_second_decoding_only_if_there_are_some(models, video, decoded):
    keeper = copy.copy(models["intensity"][0]).set_params(annotations="keep")
    tail = models["intensity"][1:]
    plain = predict_frames(make_pipeline(keeper, tail), video)
    assert len(decoded) == len(video)
    keyframes = np.where((video["frame"] == 0).to_numpy()[:, None, None], 3, np.nan)
    X = with_landmarks(video, get_landmarks(plain) + keyframes)
    expected = predict_frames(tail, keeper.transform(X))
    assert_frame_equal(join(iter_predictions(make_pipeline(keeper, tail), X)), expected)


def test_a_step_for_other_landmarks_is_refused(models, faces):
    X, y = faces[0][::12], faces[1][::12][["AU12"]]
    X = with_landmarks(X[["image"]], get_landmarks(X)[:, :60])
    tail = make_pipeline(aam.CanonicalAppearanceDCT(5, n_pixels=1000), aam.AUDetector()).fit(X, y)
    with pytest.raises(InputError, match="gives 68 landmarks, but a later step was fitted on 60"):
        predict_frames(make_pipeline(models["system"][0], tail), X)


class Subclass(Pipeline):
    pass


def test_nested_subclassed_and_frozen_pipelines_are_as_flat_ones(models, faces):
    flat, X = models["pain"], faces[0][:6]
    for model in (
        make_pipeline(flat[:2], flat[2:]),
        Subclass(flat.steps),
        FrozenEstimator(flat),
        make_pipeline(FrozenEstimator(flat[0]), flat[1:]),
    ):
        assert_frame_equal(predict_frames(model, X), predict_frames(flat, X))


def test_a_hidden_region_has_no_aus_whatever_the_predictor(models, faces):
    X = faces[0][:2].assign(mouth_hidden=[True, False])
    results = predict_frames(models["intensity"][1:], X)
    assert results.filter(like="AU12").isna().all(axis=1).tolist() == [True, False]
    assert results.filter(like="AU04").notna().all(axis=None)


def test_memory_can_be_set_after_fitting(models, video, decoded, tmp_path):
    model = copy.deepcopy(models["pain"])
    model.set_params(**{name: tmp_path for name in model.get_params() if name.endswith("memory")})
    first = predict_frames(model, video)
    assert len(decoded) == len(video)
    decoded.clear()
    assert_frame_equal(predict_frames(model, video), first)
    assert not decoded


@pytest.mark.parametrize("name", ["system", "pain", "baseline"])
def test_blocks_join_to_the_whole_table(models, video, faces, small_blocks, name):
    others = faces[0][["image", "sequence", "frame", "timestamp"]][:20]
    X = pd.concat([video, others[::-1]], ignore_index=True)
    blocks = list(iter_predictions(models[name], X))
    assert len(blocks) > 4
    assert_frame_equal(join(blocks).sort_index(), predict_frames(models[name], X), atol=1e-9)


def test_blocks_come_before_the_video_ends_and_with_its_pictures(
    models, video, decoded, small_blocks
):
    blocks = iter_predictions(models["causal"], video, picture_height=80)
    blocks = [next(blocks), len(decoded), *blocks]
    assert blocks.pop(1) < 55
    assert len(decoded) == len(video)
    assert_frame_equal(join(blocks), predict_frames(models["causal"], video), atol=1e-9)
    pictures = np.array([picture for block in blocks for picture in block.pictures])
    assert pictures.shape == (70, 80, 80, 3)
    assert np.flatnonzero(pictures.mean(axis=(1, 2, 3)) < 5).tolist() == [30, 31, 32, 33]
    assert set(blocks[0].scales) == {0.5}


@pytest.mark.parametrize(("most", "n_again"), [(24, 0), (23, 70)])
def test_a_neutral_baseline_waits_only_for_its_rows(
    video, decoded, small_blocks, monkeypatch, most, n_again
):
    monkeypatch.setattr(_stream, "_MAX_WAIT", most)
    model, X = aam.load_starter("neutral", causal=True), video.assign(neutral=video["frame"] < 25)
    blocks = list(iter_predictions(model, X, picture_height=80))
    assert len(decoded) == len(X) + n_again
    assert_frame_equal(join(blocks), predict_frames(model, X), atol=1e-9)
    pictures = np.array([picture for block in blocks for picture in block.pictures])
    assert np.flatnonzero(pictures.mean(axis=(1, 2, 3)) < 5).tolist() == [30, 31, 32, 33]


@pytest.mark.filterwarnings("ignore:.*do not look at rest")
@pytest.mark.parametrize("seed", range(5))
def test_blocks_keep_each_baseline_wherever_its_rows_are(clips, small_blocks, seed):
    rng, model = np.random.default_rng(seed), aam.load_starter("neutral")
    X = sequence(clips.reshape(-1, *clips.shape[2:])).assign(subject=np.repeat(["a", "b"], 70))
    X["sequence"] = np.where(X["frame"] % 35 < 6, np.nan, rng.permutation(4)[X["frame"] // 35])
    X["neutral"] = np.isin(X["frame"], [rng.choice(35 * n + np.arange(12)) for n in range(4)])
    blocks = list(iter_predictions(model, X))
    assert len(blocks) > 2
    assert_frame_equal(join(blocks).sort_index(), predict_frames(model, X), atol=1e-9)


def test_a_face_that_comes_after_the_neutral_rows_is_named_alike_in_each_block(clips, small_blocks):
    images = np.concatenate(clips, axis=2)
    images[:20, :, 160:] = 0
    X, model = sequence(images).assign(neutral=np.arange(70) < 3), aam.load_starter("neutral")
    with pytest.warns(TrackingWarning) as caught:
        table = join(iter_predictions(model, X, all_faces=True))
    assert len({str(one.message) for one in caught if "no baseline" in str(one.message)}) == 1
    assert table.groupby("face")["AU12"].count().tolist() == [70, 0]


def test_the_decoding_thread_ends_with_a_dropped_stream_or_an_error(models, video, small_blocks):
    def count_decoders():
        return sum(thread.name.startswith("decoder") for thread in threading.enumerate())

    fitter, n_before = models["system"][0], count_decoders()
    blocks = iter_predictions(fitter, video)
    next(blocks)
    assert count_decoders() == n_before + 1
    blocks.close()
    assert count_decoders() == n_before
    with pytest.raises(FileError, match="has 70 frames"):
        fitter.transform(video[-8:].assign(frame=range(66, 74)))
    assert count_decoders() == n_before


def test_a_stream_starts_again_if_the_main_face_comes_late(models, clips, small_blocks):
    images = np.zeros((70, 160, 260, 3), np.uint8)
    images[:, :80, :80] = clips[0, 0, ::2, ::2]
    images[40:, :, 100:] = clips[1, 40:]
    X, fitter = sequence(images), models["system"][0]
    with pytest.raises(MainFaceChanged) as raised:
        list(iter_predictions(fitter, X))
    table = join(raised.value.blocks)
    assert table["fit_ok"].tolist() == [False] * 40 + [True] * 30
    assert_frame_equal(table, fitter.transform(X))


def test_all_faces_are_scored_as_if_chosen_one_by_one(models, clips, small_blocks):
    X, model = sequence(np.concatenate(clips[:, :40], axis=2)), models["system"]
    table = join(iter_predictions(model, X, all_faces=True))
    assert table["face"].tolist() == [0, 1] * 40
    for face in 0, 1:
        alone = predict_frames(model, X.assign(face=face))
        assert_frame_equal(table[table["face"] == face], alone, atol=1e-9)


def test_the_faces_of_a_still_share_a_block(models, clips, monkeypatch):
    monkeypatch.setattr(_stream, "_SIZES", (1, 0))
    X = pd.DataFrame({"image": list(np.concatenate(clips[:, :3], axis=2))})
    blocks = iter_predictions(models["system"][0], X, all_faces=True)
    assert [block.table["face"].tolist() for block in blocks] == [[0, 1]] * 3


@pytest.mark.parametrize("can_search", [True, False])
def test_jobs_share_a_clip_with_the_same_results(models, clips, can_search):
    model, X = copy.deepcopy(models["system"]), sequence(clips[0])
    model[0].tracking_ = dataclasses.replace(model[0].tracking_, stretch=20)
    if not can_search:  # the face is then carried from one stretch into the next
        model[0].model_ = dataclasses.replace(model[0].model_, found_quality=2.0)
        X.loc[0, aam.frames.BOX_COLUMNS] = [40, 50, 120, 135]
    alone = predict_frames(model, X)
    assert alone["fit_ok"].all()
    with parallel_config("threading", n_jobs=2):
        assert_frame_equal(predict_frames(model, X), alone, check_exact=True)


@pytest.mark.parametrize(("name", "per_side"), [("causal", True), ("pain", False)])
def test_a_causal_model_gives_live_what_it_gives_offline(models, clips, name, per_side):
    images = clips[0, :24].copy()
    images[20] = 0
    X, live = sequence(images), LivePredictor(models[name], per_side=per_side)
    rows = pd.DataFrame(map(live.update, X["image"], X["timestamp"]))
    offline = predict_frames(models[name], X, per_side=per_side)
    assert_frame_equal(rows, offline.drop(columns=["image", "sequence"]), atol=1e-9)


def test_live_times_must_be_seconds_in_order(models, clips):
    live, image = LivePredictor(models["causal"]), clips[0, 0]
    for milliseconds in range(0, 280, 40):
        live.update(image, milliseconds)
    bad_times = {None: "number of", 1: "before the last", 280: "milliseconds", 320: "milliseconds"}
    for bad, message in bad_times.items():
        with pytest.raises(InputError, match=message):
            live.update(image, bad)
    with pytest.raises(InputError, match="must start with an AAMFitter"):
        LivePredictor(models["causal"][1:])


def test_a_refused_live_frame_leaves_no_trace_and_unused_neutral_ones_are_dropped(models, clips):
    live = LivePredictor(models["pain"])
    with pytest.raises(InputError, match="box must be"):
        live.update(clips[0, 0], 100.0, box=(1, 2))
    rows = [live.update(clips[0, 0], frame / 25, neutral=True) for frame in range(10)]
    assert [row["frame"] for row in rows] == list(range(10))
    assert not live._at_rest


def test_a_live_neutral_baseline_is_the_offline_one_without_keeping_its_frames(clips):
    model, images = aam.load_starter("neutral", causal=True), clips[0, :12].copy()
    images[2] = 0
    X, live = sequence(images).assign(neutral=np.arange(12) < 5), LivePredictor(model)
    rows = [live.update(row.image, row.timestamp, neutral=row.neutral) for row in X.itertuples()]
    found, offline = (
        t.filter(like="AU")[5:] for t in (pd.DataFrame(rows), predict_frames(model, X))
    )
    assert offline.notna().all(axis=None)
    assert_frame_equal(found, offline, atol=1e-9)
    assert not live._at_rest


def test_live_frames_of_one_time_do_not_pile_up_and_a_missing_baseline_is_named(clips):
    live = LivePredictor(aam.load_starter("neutral", causal=True))
    with pytest.warns(TrackingWarning, match="No frame has been marked 'neutral'"):
        rows = [live.update(clips[0, 0], 0.0) for _ in range(30)]
    assert [row["frame"] for row in rows] == list(range(30))
    assert len(live._recent) <= 8
    assert np.isnan(rows[-1]["AU12"])
