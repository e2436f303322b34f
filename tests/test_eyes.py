"""Gaze, irises and lids, from the fitter to every output."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.data import astronaut

from sklearn_aam import AAMFitter, LivePredictor, facs, io, load_starter, plotting, predict_frames
from sklearn_aam.cli._summary import extract_levels, summarize_clips
from sklearn_aam.frames import get_landmarks, with_landmarks

PUPILS = [[203.5, 101], [247, 103.5]]  # of the astronaut, read off the photograph
GAZE, IRISES = ["gaze_yaw", "gaze_pitch"], r"^iris_.*_[xy]$"


def rate(*images, **options):
    return predict_frames(load_starter(), pd.DataFrame({"image": list(images)}), **options)


@pytest.fixture(scope="module")
def portrait():
    return rate(astronaut())


@pytest.fixture
def glances():
    """Four seconds: at the camera, down, with shut eyes, and to the left."""
    results = pd.DataFrame({"sequence": "a", "frame": range(40), "fit_ok": True, "AU04": 0})
    yaw, pitch = np.repeat([[2, 0, np.nan, 28], [-3, -30, np.nan, 0]], 10, axis=1)
    return results.assign(timestamp=results["frame"] / 10, gaze_yaw=yaw, gaze_pitch=pitch)


def test_someone_who_looks_into_the_camera(portrait):
    np.testing.assert_allclose(portrait.filter(regex=IRISES), np.reshape(PUPILS, (1, 4)), atol=1.5)
    assert np.hypot(*portrait.loc[0, GAZE]) < 10
    widths = portrait.filter(like="_width") * 63 / np.hypot(*np.subtract(*PUPILS))
    np.testing.assert_allclose(widths, 11.8, atol=1.5)  # millimetres, in any adult


def test_a_mirror_swaps_the_eyes_and_a_roll_changes_no_angle(portrait):
    mirrored, turned = rate(astronaut()[:, ::-1], np.rot90(astronaut())).to_dict("records")
    assert mirrored["iris_right_x"] == pytest.approx(511 - portrait["iris_left_x"][0], abs=0.5)
    assert turned["iris_right_x"] == pytest.approx(portrait["iris_right_y"][0], abs=0.5)
    yaw, pitch = portrait.loc[0, GAZE]
    np.testing.assert_allclose([mirrored[name] for name in GAZE], [-yaw, pitch], atol=2)
    np.testing.assert_allclose([turned[name] for name in GAZE], [yaw, pitch], atol=2)


def test_real_gazes_have_the_right_signs(data_dir):
    codes = pd.read_csv(data_dir / "fairface" / "facs.csv").query("drawn == 'test'")
    codes = codes.groupby("gaze").head(8).reset_index()
    medians = rate(*data_dir / "fairface" / codes["image"])[GAZE].groupby(codes["gaze"]).median()
    assert medians["gaze_yaw"]["right"] < -10 < 10 < medians["gaze_yaw"]["left"]
    assert medians["gaze_pitch"]["down"] < -15 < 3 < medians["gaze_pitch"]["up"]
    assert medians.loc["camera"].abs().max() < 5


def test_a_long_glance_down_is_no_closure(data_dir):
    X = io.read_frames(data_dir / "talking_face" / "franck.mp4")[210:280]
    glance = predict_frames(load_starter(), X).loc[225:265]
    assert (glance["AU43"] == 0).all()
    assert glance["gaze_pitch"].median() < -15


def test_shut_and_covered_eyes_have_no_iris_and_no_gaze(faces):
    (X, y), covered = faces, astronaut()
    covered[88:116, 185:268] = 10
    results = rate(covered, *X["image"][y["AU43"] == 1][::5])
    assert results["fit_ok"].all()
    assert results.filter(regex="^(gaze|iris)_").isna().mean(axis=None) > 0.9
    assert results["eyes_hidden"].tolist() == [True] + [False] * (len(results) - 1)


def test_live_rows_and_a_users_own_landmarks_have_the_same_eyes(portrait):
    eyes = portrait.filter(regex="^(gaze|iris)_")
    row = LivePredictor(load_starter(causal=True)).update(astronaut(), 0)
    np.testing.assert_allclose(row[eyes.columns].astype(float), eyes.iloc[0], atol=1e-6)
    X = with_landmarks(portrait[["image"]], get_landmarks(portrait)[:, 17:])
    X = pd.concat([X] * 3, ignore_index=True)
    np.testing.assert_allclose(AAMFitter().fit_transform(X)[:1][eyes.columns], eyes, atol=1.5)


def test_trials_and_summaries_count_only_the_time_with_open_eyes(glances):
    names = [*GAZE, "share_at_camera", "share_looking_down"]
    trials = facs.summarize_trials(glances, pd.DataFrame({"onset": [0.5, 2], "offset": [2.5, 3]}))
    np.testing.assert_allclose(trials[names], [[2 / 3, -21, 1 / 3, 2 / 3], [np.nan] * 4])
    summary = summarize_clips(extract_levels(glances))
    np.testing.assert_allclose(summary[names], [[10, -11, 1 / 3, 1 / 3]])


def test_openface_measures_gaze_from_the_cameras_axis(portrait, tmp_path):
    """Its x runs to the picture's right and its y down, whichever way the head rolls."""
    shape = get_landmarks(portrait) - get_landmarks(portrait).mean(axis=1)
    shapes = shape + np.array([[320, 240]] * 3 + [[570, 240]])[:, None]
    X = pd.DataFrame(
        {"image": [np.zeros((480, 640), np.uint8)] * 4, "head_yaw": 0, "head_pitch": 0}
    )
    angles = {"gaze_yaw": [20, 0, 20, 0], "gaze_pitch": [0, 10, 0, 0], "head_roll": [0, 0, 90, 0]}
    io.write_openface(with_landmarks(X, shapes, **angles), tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv", skipinitialspace=True)
    assert written.columns[5:14:4].tolist() == ["gaze_0_x", "gaze_1_y", "pose_Tx"]
    expected = [[0.349, 0], [0, -0.175], [0, 0.349], [-np.arctan(250 / 500), 0]]
    np.testing.assert_allclose(written[["gaze_angle_x", "gaze_angle_y"]], expected, atol=1e-3)
    np.testing.assert_allclose(written.iloc[0, 5:11], [0.342, 0, -0.94] * 2, atol=1e-3)


def test_the_overlay_draws_the_gaze_from_each_iris(portrait, tmp_path):
    pictures = []
    for yaw in 0, 40:
        plotting.write_overlay(portrait.assign(gaze_yaw=yaw, gaze_pitch=0), tmp_path / f"{yaw}.png")
        pictures.append(np.asarray(Image.open(tmp_path / f"{yaw}.png")))
    y, x = np.nonzero((pictures[0] != pictures[1]).any(axis=2)) / np.float64(480 / 512)
    assert np.abs(y - 102).max() < 6
    assert 200 < x.min() < 210 < 260 < x.max()
