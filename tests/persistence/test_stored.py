"""Models and tables that earlier releases wrote; see store_models.py."""

import runpy
import sys
import tarfile
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import clone

import sklearn_aam as aam

STORED = Path(__file__).parent / "stored"
SCRIPT = runpy.run_path(str(Path(__file__).with_name("store_models.py")))
ARCHIVES = {path.name.split(".")[0]: path for path in sorted(STORED.glob("*.tar.xz"))}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def list_models(archive):
    with tarfile.open(archive) as files:
        return [name.removesuffix(".skops") for name in files.getnames() if ".skops" in name]


MODELS = [f"{key}/{name}" for key, path in ARCHIVES.items() for name in list_models(path)]

# How many frames are compared. After them, project-out has amplified the differences in rounding
# between versions of NumPy, and 0.1.0's simultaneous solver took the face for another person's.
N_COMPARED = {f"format{n}/project_out": 4 for n in (1, 2, 3)} | {"format1/simultaneous": 2}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored")
    for key, path in ARCHIVES.items():
        with tarfile.open(path) as files:
            files.extractall(root / key, filter="data")
    return root


def assert_outputs_as_stored(model, path):
    outputs = SCRIPT["get_outputs"](model, SCRIPT["read_clip"](path.parent))
    # Landmarks differ a little between processors, and what is read from them follows.
    is_tracked = "AAMFitter" in repr(model)
    with np.load(path.with_suffix(".npz")) as expected:
        for method in expected:
            known = np.isfinite(expected[method])  # a frame that failed may be fitted today
            assert known.mean() > 0.5
            known[N_COMPARED.get(f"{path.parent.name}/{path.name}", len(known)) :] = False
            tolerance = 1e-3 if not is_tracked else 0.02 if method == "predict_proba" else 0.1
            np.testing.assert_allclose(
                outputs[method][known], expected[method][known], 0, tolerance
            )


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_old_outputs_also_when_saved_again(unpacked, tmp_path, name):
    model = aam.load(unpacked / f"{name}.skops")
    assert clone(model).get_params().keys() == model.get_params().keys()
    aam.save(model, tmp_path / "again")
    assert_outputs_as_stored(aam.load(tmp_path / "again"), unpacked / name)


@pytest.mark.parametrize("key", ARCHIVES)
def test_a_stored_system_gives_its_old_result_table(unpacked, key):
    folder = unpacked / key
    model, old = aam.load(folder / "system_None.skops"), pd.read_parquet(folder / "results.parquet")
    new = aam.predict_frames(model, SCRIPT["read_clip"](folder), per_side=True)
    columns = old.columns[old.columns.str.match("AU|PSPI")]
    assert len(columns) == (40 if key.startswith("format3") else 38)
    np.testing.assert_allclose(new[columns][old["fit_ok"]], old[columns].dropna(), atol=0.05)


@pytest.mark.parametrize("key", ARCHIVES)
def test_stored_result_tables_open_whole(unpacked, key):
    old = pd.read_parquet(unpacked / key / "results.parquet")
    numbers = old.select_dtypes("number").columns
    for name in "results.csv", "results.parquet":
        table = aam.io.read_frames(unpacked / key / name)
        np.testing.assert_allclose(table[numbers], old[numbers], rtol=1e-12)
        assert table["fit_ok"].tolist() == old["fit_ok"].tolist()
        assert set(table["subject"]) == {"007"}
    table = aam.io.read_frames(unpacked / key / "openface.csv")
    assert table["fit_ok"].tolist() == old["fit_ok"].tolist()
    shapes = [aam.frames.get_landmarks(each) for each in (table, old)]
    np.testing.assert_allclose(*shapes, atol=0.006)
    np.testing.assert_allclose(
        table["AU04_r"][old["fit_ok"]], old["AU04_expected"].dropna(), 0, 0.006
    )


def test_models_of_68_landmarks_from_format_1_give_their_old_predictions():
    with np.load(STORED / "format1" / "expected.npz") as file:
        old = dict(file)
    X = pd.DataFrame({name: old[name] for name in ("frame", "timestamp", "neutral")})
    X = X.assign(image=list(old["images"]), subject="new", sequence="clip")
    X = aam.frames.with_landmarks(X, old["annotations"])
    models = {path.stem: aam.load(path) for path in (STORED / "format1").glob("*.skops")}
    landmarks = aam.frames.get_landmarks(models["system"][0].transform(X))
    np.testing.assert_allclose(landmarks, old["landmarks"], atol=0.1, equal_nan=False)
    for name, model in models.items():
        outputs = getattr(model, "predict_proba", model.predict)(X)
        np.testing.assert_allclose(outputs, old[name], atol=0.02, equal_nan=False, err_msg=name)


# Numbers that define a method rather than tune it, or that kernels have compiled in. They belong to
# the file format, so a change to one needs an upgrade that keeps older models as they were.
DEFINITIONS = {
    "_aam.cascade": {"N_CELLS": 3, "N_BINS": 72, "N_VOTES": 4, "N_INPUTS": 6, "_MAX_EXTENT": 80},
    "_aam.gradients": {"N_ORIENTATIONS": 8, "_SELECTIVITY": 0.5, "_FLOOR": 0.3, "_SOFT": 1},
    "_geometry.picture": {"VIDEO_BLACK": 16, "VIDEO_WHITE": 235, "VIDEO_GAIN": 298},
    "_geometry.sampling": {"_MAX_ROWS_AVERAGED": 4},
    "_starter.network": {"_LARGEST_INPUT": 4096},
    "action_units._network": {"N_SIDES": 3, "N_LANDMARKS": 68},
    "action_units._temporal": {"CLOSURE": 43, "BLINK": 45},
    "facs._time": {"_GAP_STEPS": 3.5, "_GAP_SECONDS": 0.2},
    "facs._windows": {"REACH": 3.1},
    "frames._landmarks": {"PASSING_QUALITY": 0.5},
    "landmarks._face_detector": {"WINDOW": 32, "STRIDE": 4},
    "tracking._templates": {"_STEP": 0.04, "_BLOCK": 5},
}


def test_the_numbers_that_define_the_format_are_unchanged():
    for module, numbers in DEFINITIONS.items():
        found = vars(import_module(f"sklearn_aam.{module}"))
        assert {name: found[name] for name in numbers} == pytest.approx(numbers)


def retune(value):
    if isinstance(value, tuple) and type(value) is tuple:
        return tuple(map(retune, value))
    return (
        {float: 1.2 * value, int: 2 * value}[type(value)] if type(value) in (float, int) else value
    )


def test_retuning_any_other_number_does_not_change_a_stored_model(unpacked, tmp_path, monkeypatch):
    """The modules' constants and the defaults of saved fields are all changed before loading."""

    def predict():
        models = [aam.load(path) for path in sorted(tmp_path.iterdir())]
        return [
            aam.predict_frames(model, clip).filter(regex="^[Axyh]|PSPI|fit_") for model in models
        ]

    clip = SCRIPT["read_clip"](unpacked / "format2")
    aam.save(aam.load_starter("median"), tmp_path / "starter")
    for key in ARCHIVES:
        aam.save(aam.load(unpacked / key / "system_None.skops"), tmp_path / key)
    expected = predict()  # first, so that no kernel is compiled with other values
    fixed = {name for numbers in DEFINITIONS.values() for name in numbers} | {"FORMAT", "LEVELS"}
    for module in [m for name, m in sys.modules.items() if name.startswith("sklearn_aam.")]:
        for name, value in list(vars(module).items()):
            if name.isupper() and name not in fixed and "_LANES" not in name:
                monkeypatch.setattr(module, name, retune(value))
            elif is_dataclass(value) and value.__module__ == module.__name__:
                create = value.__init__
                monkeypatch.setattr(create, "__defaults__", retune(create.__defaults__))
    for found, table in zip(predict(), expected, strict=True):
        pd.testing.assert_frame_equal(found, table, atol=1e-5)
