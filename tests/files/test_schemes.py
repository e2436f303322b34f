import numpy as np
import pytest

from sklearn_aam.datasets import load_imm, load_london
from sklearn_aam.exceptions import InputError
from sklearn_aam.frames import get_landmarks
from sklearn_aam.schemes import SCHEMES, convert_landmarks, get_scheme, scheme_for


def check_on_face(scheme, shape):
    """The names must be true of an upright, frontal face."""
    shape = (shape - shape.mean(axis=0)) / np.ptp(shape[list(scheme.eye_corners), 0])
    np.testing.assert_allclose(shape[scheme.mirror] * [-1, 1], shape, atol=0.15)
    assert (shape[scheme.sides["right"], 0] < shape[scheme.sides["left"], 0]).all()
    centre = {name: shape[points].mean(axis=0) for name, points in scheme.regions.items()}
    assert centre["right_eye"][0] < centre["nose"][0] < centre["left_eye"][0]
    assert (
        np.diff([centre[n][1] for n in ("left_brow", "left_eye", "nose", "outer_lips")]).min() > 0
    )
    for region, corner in [("right_eye", scheme.eye_corners), ("outer_lips", scheme.mouth_corners)]:
        outline = shape[scheme.regions[region]]
        assert shape[corner[0], 0] == outline[:, 0].min()
        assert outline[1, 1] < outline[-1, 1]


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_sides_divide_the_points_and_mirroring_twice_changes_nothing(scheme):
    everything = list(range(scheme.n_landmarks))
    assert sorted(np.concatenate(list(scheme.sides.values()))) == everything
    assert scheme.mirror[scheme.mirror].tolist() == everything
    assert scheme_for(scheme.n_landmarks) is get_scheme(scheme.name.upper()) is scheme


@pytest.mark.parametrize("name", ["68", "66", "51", "49"])
def test_the_names_are_true_of_a_drawn_face(face, name):
    check_on_face(get_scheme(name), convert_landmarks(face, name))


@pytest.mark.parametrize("name", ["imm-58", "london-189", "68"])
def test_the_names_are_true_of_real_faces(data_dir, name):
    if name == "imm-58":
        X, _ = load_imm(data_dir / "imm")
    else:
        X, _ = load_london(data_dir / "london", scheme=name)
    check_on_face(get_scheme(name), get_landmarks(X[X["neutral"]]).mean(axis=0))


def test_published_indices():
    corners = [get_scheme(name).eye_corners for name in (68, 66, 51, 49, 58, 189)]
    assert corners == [(36, 45), (36, 45), (19, 28), (19, 28), (21, 13), (18, 27)]
    assert get_scheme(66).mirror[60:].tolist() == [62, 61, 60, 65, 64, 63]
    assert get_scheme(49).mirror[43:].tolist() == [45, 44, 43, 48, 47, 46]
    assert scheme_for(5) is None


def test_conversions_drop_points_exactly_and_invent_none(face):
    np.testing.assert_array_equal(convert_landmarks(face, 66), np.delete(face, [60, 64], axis=0))
    np.testing.assert_array_equal(convert_landmarks(face, 51), face[17:])
    restored = convert_landmarks(convert_landmarks(face, 66), 68)
    np.testing.assert_allclose(restored, face, atol=0.04 * (face[45, 0] - face[36, 0]))
    np.testing.assert_allclose(convert_landmarks(np.ones((189, 2)), 68), 1)
    for source, target in [(49, 68), (58, 49), (68, 58)]:
        with pytest.raises(InputError, match="lacks points"):
            convert_landmarks(np.ones((source, 2)), target)
