import numpy as np
import pytest
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from sklearn_aam.datasets import make_faces
from sklearn_aam.frames import get_landmarks, split_sequences


def brightness(X, points):
    columns, rows = np.rint(points).astype(int).T
    return np.array(
        [image[r, c].mean() for image, r, c in zip(X["image"], rows, columns, strict=True)]
    )


def test_clips_start_at_rest_and_show_every_au():
    X, y = make_faces(3, 20, n_sequences=2, image_size=32, random_state=1)
    assert [len(rows) for rows in split_sequences(X)] == [20] * 6
    assert (y[X["neutral"]] == 0).all(axis=None)
    assert (y.groupby(X["sequence"]).max() > 0).all(axis=None)


def test_levels(faces):
    _, y = faces
    assert set(y.stack()) == {0, 1, 2, 3, 4, 5}
    assert set(y["AU43"]) == {0, 1}


def test_a_seed_fixes_the_people_however_many_follow(faces):
    X, y = make_faces(1, 60, random_state=0)
    np.testing.assert_array_equal(X["image"][59], faces[0]["image"][59])
    assert y.equals(faces[1][:60])
    assert not y.equals(make_faces(1, 60, image_size=32, random_state=1)[1])


@pytest.mark.parametrize("n_frames", [1, 6, 8])
def test_very_short_clips(n_frames):
    X, y = make_faces(1, n_frames, random_state=0)
    assert np.isfinite(get_landmarks(X)).all()
    assert len(y) == n_frames


def test_landmarks_follow_the_ibug_order(faces):
    x, y = get_landmarks(faces[0])[faces[0]["neutral"]].mean(axis=0).T
    for left_to_right in [range(17), range(17, 27), range(31, 36), range(48, 55), range(60, 65)]:
        assert (np.diff(x[left_to_right]) > 0).all()
    assert (np.diff(x[[36, 37, 38, 39, 42, 43, 44, 45]]) > 0).all()
    assert (x[[40, 46, 55, 65]] > x[[41, 47, 59, 67]]).all()
    assert (np.diff(y[[19, 37, 41, 30, 33, 51, 62, 66, 57, 8]]) > 0).all()


def test_landmarks_lie_on_what_is_drawn(faces):
    X = faces[0][faces[0]["neutral"]]
    shapes = get_landmarks(X)
    skin = brightness(X, shapes[:, 29])
    for dark_point in (19, 24, 37, 44, 62):
        assert np.median(brightness(X, shapes[:, dark_point]) / skin) < 0.55
    assert skin.max() > 1.7 * skin.min()


def test_a_stock_detector_finds_the_faces(faces):
    cascade = Cascade(lbp_frontal_face_cascade_filename())
    found = [
        bool(cascade.detect_multi_scale(image, 1.15, 1, (50, 50), (160, 160)))
        for image in faces[0]["image"][::12]
    ]
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize(("side", "weak", "strong"), [("left", 43, 38), ("right", 38, 43)])
def test_the_weak_eye_stays_open(side, weak, strong):
    X, y = make_faces(2, 40, image_size=32, weak_side=side, random_state=0)
    shapes = get_landmarks(X)[y["AU43"] == 1]
    below = {43: 47, 38: 40}
    opening = {top: np.mean(shapes[:, below[top], 1] - shapes[:, top, 1]) for top in below}
    assert opening[weak] > 2 * opening[strong]


@pytest.mark.parametrize("bad", [{"n_subjects": 0}, {"image_size": 8}, {"weak_side": "up"}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_faces(**bad)
