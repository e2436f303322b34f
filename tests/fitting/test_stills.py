"""Fitting one image. Most tests run for the starter, a fitter built on it, and one without it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skimage.data
from matplotlib.cbook import get_sample_data
from scipy.stats import spearmanr
from skimage.transform import SimilarityTransform, warp

from sklearn_aam import io
from sklearn_aam._aam.cascade import Match
from sklearn_aam.datasets import make_faces
from sklearn_aam.frames import (
    BOX_COLUMNS,
    HIDDEN_COLUMNS,
    get_landmarks,
    landmark_columns,
    with_landmarks,
)
from sklearn_aam.landmarks._fit import Fit
from sklearn_aam.metrics import landmark_error


@pytest.fixture(params=["starter", "fitter", "own_fitter"])
def any_fitter(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def portrait():
    return io.read_image(get_sample_data("grace_hopper.jpg", asfileobj=False))


def cover(image, points, grey):
    (left, top), (right, bottom) = (points.min(0) - 5).astype(int), (points.max(0) + 6).astype(int)
    covered = image.copy()
    covered[top:bottom, left:right] = grey
    return covered


def test_new_people_are_fitted(any_fitter, starter, strangers, with_boxes):
    boxed = with_boxes(strangers[::3])
    for X in boxed, boxed.drop(columns=BOX_COLUMNS):
        fitted = any_fitter.transform(X)
        errors = landmark_error(X, fitted)
        assert errors.mean() < (0.03 if any_fitter is starter else 0.015)
        assert errors.max() < 0.05
        assert (fitted["fit_reason"] == "").all()
        assert not fitted[HIDDEN_COLUMNS].any(axis=None)


def test_the_starter_finds_the_eyes_and_mouth_of_a_real_face(starter, stills):
    shape = get_landmarks(starter.transform(stills(skimage.data.astronaut())))[0]
    centres = [shape[36:42].mean(axis=0), shape[42:48].mean(axis=0), shape[48:].mean(axis=0)]
    np.testing.assert_allclose(centres, [[203, 101], [246, 103], [223, 146]], atol=4)


@pytest.mark.parametrize(
    ("scale", "degrees", "size"),
    [(1, 30, 300), (1, -55, 300), (1, 90, 200), (1, 170, 200), (0.45, 0, 640), (9, 10, 1700)],
)
def test_turned_small_and_large_faces_are_found(any_fitter, clips, stills, scale, degrees, size):
    image, shape = clips[0][0, 0, ..., 1], clips[1][0, 0]
    move = SimilarityTransform(scale=scale, rotation=np.radians(degrees))
    move += SimilarityTransform(translation=size / 2 - move(shape).mean(axis=0))
    moved = warp(image, move.inverse, output_shape=(size, size), order=1, mode="edge")
    fitted = any_fitter.transform(stills(moved, image))
    assert landmark_error(move(shape)[None], fitted[:1]) < 0.04
    turn = (fitted["head_roll"][0] - fitted["head_roll"][1] + 180) % 360 - 180
    assert turn == pytest.approx(degrees, abs=2)


@pytest.mark.parametrize("n_turns", [1, 2, 3])
def test_a_box_may_hold_a_turned_face(any_fitter, clips, stills, with_boxes, n_turns):
    images, shapes = clips[0][:, 0], clips[1][:, 0]
    for _ in range(n_turns):
        images, shapes = np.rot90(images, axes=(1, 2)), shapes[..., ::-1] * [1, -1] + [0, 159]
    X = with_boxes(with_landmarks(stills(*images), shapes))
    assert landmark_error(X, any_fitter.transform(X)).max() < 0.04


def test_a_face_that_the_picture_cuts_on_every_side(any_fitter, clips, stills):
    images, shapes = [], []
    for image, shape in zip(clips[0][:, 0], clips[1][:, 0], strict=True):
        cut = 0.08 * np.ptp(shape, axis=0)
        (left, top), (right, bottom) = np.array([shape.min(0) + cut, shape.max(0) - cut], int)
        images.append(image[top:bottom, left:right])
        shapes.append(shape - [left, top])
    fitted = any_fitter.transform(stills(*images))
    assert landmark_error(np.array(shapes), fitted).max() < 0.1
    assert not fitted["mouth_hidden"].any()


def test_the_central_face_is_the_main_one_and_a_box_chooses(any_fitter, clips, stills, with_boxes):
    image = np.hstack(clips[0][:3, 0])
    shapes = clips[1][:3, 0] + np.c_[[0, 160, 320], [0] * 3][:, None]
    assert landmark_error(shapes[[1]], any_fitter.transform(stills(image))) < 0.04
    chosen = any_fitter.transform(with_boxes(with_landmarks(stills(image, image, image), shapes)))
    assert landmark_error(shapes, chosen).max() < 0.04
    model = any_fitter.model_
    others = model.search(image, [shapes[1] @ [1, 1j]], quick=True)
    assert sorted(int(fit.shape.mean().real // 160) for fit in others) == [0, 2]


def test_a_large_face_goes_before_a_small_central_one(starter, portrait, stills):
    image = np.full((600, 1400), 120, np.uint8)
    image[:, :512], image[200:400, 620:791] = portrait, portrait[::3, ::3]
    assert get_landmarks(starter.transform(stills(image)))[..., 0].max() < 512


@pytest.mark.parametrize("box", [{}, dict(zip(BOX_COLUMNS, [30, 40, 130, 140], strict=True))])
def test_no_faceless_image_passes(any_fitter, stills, box):
    noise = np.random.default_rng(0).integers(0, 256, (160, 160), np.uint8)
    images = [np.full((160, 160), 128, np.uint8), noise, skimage.data.coins(), skimage.data.page()]
    images += [np.zeros((2, 2), np.uint8), np.zeros((1, 500), np.uint8), np.zeros((1, 1), np.uint8)]
    fitted = any_fitter.transform(stills(*images, **box))
    assert not fitted["fit_ok"].any()
    assert fitted["fit_reason"][0] == "no face"
    assert (fitted["fit_reason"] != "").all()
    assert fitted["fit_quality"].between(0, 0.5, inclusive="left").all()
    assert fitted[[*landmark_columns(68), "head_roll", "head_yaw"]].isna().all(axis=None)


def test_a_tilted_fit_needs_more_quality_to_be_found(starter, portrait):
    model = starter.model_
    for turn, quality, n_found in (1, 0.65, 1), (1j, 0.65, 0), (-1, 0.65, 0), (1j, 0.75, 1):
        fit = Fit(50 * turn * model.base + 200 + 200j, quality)
        assert len(model._pick_faces(portrait, [fit])) == n_found


def test_what_is_no_face_has_no_cover_to_excuse_its_poor_match(own_fitter):
    detector = own_fitter.model_.aligner.occlusion
    gullible = replace(detector, hidden_probability=0, most_error=np.inf)
    matches = np.where(detector.base.imag > 0.3, 0.4, 1).astype(np.float32)
    match, image = Match(40 * detector.base + 100 + 100j, 0.5, matches), skimage.data.brick()
    assert gullible.review(image, match) == (0.5, (False, False, False))
    assert replace(gullible, least_presence=0).review(image, match)[0] > 0.8


@pytest.mark.parametrize("box", [(-900, -900, -800, -800), (0, 0, 1e-9, 1e-9), (-1e9, 0, 1e9, 1e9)])
def test_an_absurd_box_fails_quietly(any_fitter, clips, stills, box):
    X = stills(clips[0][0, 0], **dict(zip(BOX_COLUMNS, box, strict=True)))
    assert not any_fitter.transform(X)["fit_ok"].any()


def test_a_face_that_is_half_out_of_view_fails(any_fitter, clips, stills):
    assert not any_fitter.transform(stills(*clips[0][:, 0, :, 80:]))["fit_ok"].any()


@pytest.mark.parametrize(
    ("points", "grey", "eyes", "mouth"),
    [
        (slice(36, 48), 15, True, False),
        (slice(36, 42), 15, True, False),
        (slice(48, 68), 170, False, True),
    ],
    ids=["sunglasses", "eye patch", "covered mouth"],
)
def test_a_cover_hides_only_its_region(any_fitter, clips, stills, points, grey, eyes, mouth):
    pairs = zip(clips[0][:, 0], clips[1][:, 0], strict=True)
    fitted = any_fitter.transform(stills(*(cover(i, shape[points], grey) for i, shape in pairs)))
    assert fitted["fit_ok"].all()
    assert (fitted[["eyes_hidden", "mouth_hidden"]] == [eyes, mouth]).all(axis=None)


def test_a_face_fails_once_both_its_eyes_and_its_mouth_are_judged_hidden(any_fitter, clips, stills):
    pairs = zip(clips[0][:, 0], clips[1][:, 0], strict=True)
    images = [cover(cover(image, shape[36:48], 15), shape[48:], 170) for image, shape in pairs]
    fitted = any_fitter.transform(stills(*images))
    passed = fitted[fitted["fit_ok"]]  # under both covers, the nostrils can pass for a mouth
    assert len(passed) <= 2
    assert (passed["eyes_hidden"] & ~passed["mouth_hidden"]).all()


def test_a_dim_face_passes_unless_noise_drowns_it(starter, portrait, stills):
    dim = 0.15 * portrait[::3, ::3]
    noisy = (dim + np.random.default_rng(0).normal(0, 8, dim.shape)).clip(0)
    fitted = starter.transform(stills(*np.array([dim, noisy, 0 * dim], np.uint8)))
    assert fitted["fit_reason"].tolist() == ["", "too dark", "too dark"]
    assert fitted["fit_ok"].tolist() == (fitted["fit_quality"] >= 0.5).tolist()


def test_quality_ranks_fits_by_error(any_fitter, strangers, with_boxes):
    X, rng = with_boxes(strangers[::2]), np.random.default_rng(0)
    X["image"] = [
        np.clip(image + rng.normal(0, rng.uniform(0, 40), (160, 160, 1)), 0, 255).astype(np.uint8)
        for image in X["image"]
    ]
    fitted = any_fitter.transform(X)
    errors = landmark_error(X, fitted)
    assert spearmanr(fitted["fit_quality"], errors, nan_policy="omit").statistic < -0.4
    assert (fitted["fit_ok"] == (fitted["fit_quality"] >= 0.5)).all()


def test_a_still_is_the_same_alone_and_in_any_batch(fitter, strangers):
    X = strangers[::10].drop(columns=["sequence", "frame"])
    together = fitter.transform(X)
    pd.testing.assert_frame_equal(fitter.transform(X[::-1])[::-1], together)
    pd.testing.assert_frame_equal(fitter.transform(X[3:4]), together[3:4])


def test_one_sided_movement_survives_symmetric_training(fitter, own_fitter):
    X = make_faces(n_subjects=4, n_frames=40, weak_side="left", random_state=2)[0]

    def differences(table):
        points = get_landmarks(table).view(complex)[..., 0]
        y = ((points - points[:, [36]]) / (points[:, [45]] - points[:, [36]])).imag
        return y[:, 48] - y[:, 54], y[:, [40, 41, 43, 44]].sum(1) - y[:, [37, 38, 46, 47]].sum(1)

    for table in fitter.transform(X), own_fitter.transform(X):
        for true, fitted in zip(differences(X), differences(table), strict=True):
            assert np.polyfit(true, fitted, 1)[0] > 0.8
