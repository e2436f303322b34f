"""The checks that every estimator of frame tables must pass.

With `two_d_array=False`, scikit-learn's `check_estimator` runs next to nothing. So its data-free
checks are called by name, and those that feed it numeric arrays are replaced by the ones below.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks, get_tags

import sklearn_aam
from sklearn_aam.exceptions import InputError
from sklearn_aam.frames import is_landmark_column, landmark_columns

LANDMARKS = landmark_columns(68)


def discover():
    for name in sklearn_aam.__all__:
        kind = getattr(sklearn_aam, name)
        is_estimator = isinstance(kind, type) and issubclass(kind, BaseEstimator)
        if is_estimator and hasattr(kind, "transform"):
            step = kind()
            if not get_tags(step).input_tags.two_d_array:
                seed = {"random_state": 0} if "random_state" in step.get_params() else {}
                yield step.set_params(**seed)


STEPS = list(discover())
FEATURE_STEPS = [step for step in STEPS if type(step).__name__ in sklearn_aam.features.__all__]
FITTERS = [step for step in STEPS if step not in FEATURE_STEPS]


def each(steps):
    return pytest.mark.parametrize("step", steps, ids=lambda step: type(step).__name__)


def numbers(output):
    """Return what a step computed, whether it gives a table or a matrix."""
    is_table = isinstance(output, pd.DataFrame) and "fit_ok" in output
    return np.asarray(output[[*LANDMARKS, "fit_ok", "fit_quality"]] if is_table else output, float)


def assert_same(actual, expected):
    np.testing.assert_allclose(numbers(actual), numbers(expected), rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def data(faces):
    """Three people's clips, under an index that is neither sorted nor unique."""
    X, y = faces
    chosen = X["subject"].isin(X["subject"].unique()[:3]) & (X["frame"] % 4 == 0)
    index = [f"row {(7 * row) % 40}" for row in range(chosen.sum())]
    return X[chosen].assign(note="kept").set_axis(index), y[chosen].set_axis(index)


@pytest.fixture(scope="module")
def trained(data):
    """Return `trained(step) -> (a fitted clone, its output)`, which fits each step once."""
    results = {}

    def get(step):
        if step not in results:
            fitted = clone(step).fit(*data)
            results[step] = fitted, fitted.transform(data[0])
        return results[step]

    return get


def test_every_feature_step_is_discovered():
    assert {type(step).__name__ for step in FEATURE_STEPS} == set(sklearn_aam.features.__all__)


@each(STEPS)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
    ],
)
def test_data_free_checks(step, check):
    getattr(estimator_checks, check)(type(step).__name__, step)


@each(STEPS)
def test_transform_needs_fit(step, data):
    with pytest.raises(NotFittedError):
        clone(step).transform(data[0])


@each(STEPS)
def test_refit_forgets_and_leaves_input_and_parameters_unchanged(step, data, trained):
    X, y = data
    X_before, y_before = X.copy(), y.copy()
    pixels_before = np.stack(X["image"].tolist())
    refitted = clone(step).fit(X[:20], y[:20])
    assert refitted.fit(X, y) is refitted
    assert_same(refitted.transform(X), trained(step)[1])
    assert repr(refitted) == repr(step)
    pd.testing.assert_frame_equal(X, X_before)
    pd.testing.assert_frame_equal(y, y_before)
    np.testing.assert_array_equal(np.stack(X["image"].tolist()), pixels_before)


@each([step for step in STEPS if not get_tags(step).target_tags.required])
def test_fit_transform_is_fit_then_transform(step, data, trained):
    """Steps that learn from labels are exempt: they score training rows out of fold."""
    assert_same(clone(step).fit_transform(*data), trained(step)[1])


@each(STEPS)
def test_pandas_output_keeps_index_and_values(step, data, trained):
    fitted, expected = trained(step)
    output = pickle.loads(pickle.dumps(fitted)).set_output(transform="pandas").transform(data[0])
    assert output.index.equals(data[0].index)
    assert output.columns.is_unique
    assert_same(output, expected)


@each(STEPS)
def test_order_of_rows_and_columns_does_not_matter(step, data, trained):
    (X, _), (fitted, expected), rng = data, trained(step), np.random.default_rng(0)
    rows = rng.permutation(len(X))
    shuffled = X.iloc[rows, rng.permutation(X.shape[1])]
    assert_same(fitted.transform(shuffled), numbers(expected)[rows])


@each(STEPS)
def test_a_clip_does_not_depend_on_other_people(step, data, trained):
    (X, _), (fitted, expected) = data, trained(step)
    rows = (X["subject"] == X["subject"].iloc[-1]).to_numpy()
    assert_same(fitted.transform(X[rows]), numbers(expected)[rows])


@each(STEPS)
def test_one_still(step, data, trained):
    fitted, expected = trained(step)
    still = data[0][:1].drop(columns=["sequence", "frame", "timestamp"])
    output = numbers(fitted.transform(still))
    assert output.shape == (1, numbers(expected).shape[1])
    assert np.isfinite(output).all()


@each(STEPS)
def test_saved_file_gives_the_same_result(step, data, trained, tmp_path):
    fitted, expected = trained(step)
    sklearn_aam.save(fitted, tmp_path / "step.skops")
    assert_same(sklearn_aam.load(tmp_path / "step.skops").transform(data[0]), expected)


@each([step for step in STEPS if "n_jobs" in step.get_params()])
def test_jobs_and_cache_give_the_same_result(step, data, trained, tmp_path):
    fitted, expected = trained(step)
    cached = pickle.loads(pickle.dumps(fitted)).set_params(n_jobs=2, memory=tmp_path)
    assert_same(cached.transform(data[0]), expected)
    entries = sorted(tmp_path.rglob("output.pkl"))
    assert_same(cached.transform(data[0]), expected)
    assert entries
    assert sorted(tmp_path.rglob("output.pkl")) == entries


@each(STEPS)
def test_bad_tables_are_refused(step, data):
    X, y = data
    with pytest.raises(InputError, match="frame table"):
        clone(step).fit(X[LANDMARKS].to_numpy(), y)
    unaided = {name: False for name in step.get_params() if name.endswith("pretrained")}
    with pytest.raises(InputError, match=r"annotated"):
        clone(step).set_params(**unaided).fit(X.assign(**dict.fromkeys(LANDMARKS, np.nan)), y)
    with pytest.raises(InputError, match="Row row 7"):
        clone(step).fit(X.assign(x_3=X["x_3"].mask(X.index == "row 7")), y)


@each(FITTERS)
def test_fitter_is_blind_to_annotations(step, data, trained):
    (X, _), (fitted, expected) = data, trained(step)
    assert_same(fitted.transform(X.drop(columns=LANDMARKS)), expected)
    assert_same(fitted.transform(X.assign(**{name: X[name] + 30 for name in LANDMARKS})), expected)


@each(FITTERS)
def test_fitter_passes_other_columns_through(step, data, trained):
    others = [name for name in data[0] if not is_landmark_column(name)]
    pd.testing.assert_frame_equal(trained(step)[1][others], data[0][others])


@each(FEATURE_STEPS)
def test_features_are_finite_and_named(step, trained):
    fitted, output = trained(step)
    assert np.isfinite(output).all()
    assert output.shape[1] == len(set(fitted.get_feature_names_out()))


@each(FEATURE_STEPS)
def test_failed_frames_give_nan_rows(step, data, trained):
    (X, y), (fitted, _) = data, trained(step)
    lost, flagged = (np.arange(len(X)) == row for row in (5, 20))
    X = X.assign(fit_ok=~flagged, **{name: X[name].mask(lost) for name in LANDMARKS})
    for output in (fitted.transform(X), clone(step).fit_transform(X, y)):
        assert np.isnan(output[lost | flagged]).all()
        assert np.isfinite(output[~(lost | flagged)]).all()
    assert np.isnan(fitted.transform(X.assign(fit_ok=False))).all()


@each(FEATURE_STEPS)
def test_another_landmark_count_is_refused(step, data, trained):
    with pytest.raises(InputError, match="67 landmarks; expected 68"):
        trained(step)[0].transform(data[0].drop(columns=["x_67", "y_67"]))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("AUEvidence", "alpha"),
        ("AUPredictor", "between_subjects"),
        ("CanonicalGradients", "stiffness"),
        ("CombinedAAMParams", "n_components"),
    ],
)
def test_nan_is_refused_as_a_parameter(kind, name, data):
    with pytest.raises(ValueError, match=f"{name} must be a number"):
        getattr(sklearn_aam, kind)(**{name: np.nan}).fit(*data)
