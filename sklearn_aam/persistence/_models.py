"""The model file: a skops archive with one more member, which gives the format's version."""

import json
import zipfile
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..exceptions import FileError, InputError
from ..io.files import StrPath, check_size, reading, writing
from ..limits import MAX_MODEL_BYTES
from . import _format1, _format2
from ._stand_ins import from_stand_ins, to_stand_ins
from ._types import find_untrusted

FORMAT = 3
_UPGRADES = _format1.UPGRADES, _format2.UPGRADES  # each to the next format
_MANIFEST = "sklearn_aam.json"


def save(estimator: Any, path: StrPath, *, trusted: Collection[str] = ()) -> None:
    """Write an estimator, pipeline or search to a file that later releases can open.

    A saved AAM or appearance step can reconstruct the faces that it was trained on, so treat the
    file as you treat their photographs.

    The file is written whole or not at all. It replaces an earlier model, but no other kind of
    file. Cache folders (`memory`) are not saved.

    Parameters
    ----------
    estimator : estimator
        Made of our estimators, scikit-learn's and mord's.
    path : path-like
        The file, with any suffix.
    trusted : list of str, optional
        Your own classes and functions in the model, as ``"module.name"``. `load` needs them too.

    Examples
    --------
    >>> from sklearn_aam import OrdinalCLM
    >>> path = getfixture("tmp_path") / "model.skops"
    >>> save(OrdinalCLM().fit([[0], [1], [2], [3]], [0, 0, 1, 1]), path)
    >>> load(path).predict([[0], [3]])
    array([0, 1])
    """
    import skops.io  # slow to import, and not needed for the starter

    if not hasattr(estimator, "get_params"):
        raise InputError(f"estimator must be an estimator; got {type(estimator).__name__}.")
    if Path(path).is_file() and Path(path).stat().st_size and not _is_model(path):
        raise FileError(path, "already exists, and is not a saved model; choose another name.")
    try:
        content = skops.io.dumps(to_stand_ins(estimator))
        names = skops.io.get_untrusted_types(data=content)
        if not (untrusted := find_untrusted(names, trusted)):
            from_stand_ins(skops.io.loads(content, trusted=names))  # what is written must open
    except Exception as error:
        raise InputError(f"This model cannot be saved: {error}") from error
    if untrusted:
        raise InputError(
            f"This model holds {untrusted}, which load would refuse. Replace them or, if they are "
            "named classes or functions of your own, list them in trusted=."
        )
    check_size(path, len(content), MAX_MODEL_BYTES)
    manifest = {"format": FORMAT} | {p: version(p) for p in ("sklearn-aam", "scikit-learn")}
    with writing(path, overwrite=True) as scratch:
        scratch.write_bytes(content)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))


def load(path: StrPath, *, trusted: Collection[str] = ()) -> Any:
    """Open a model that `save` wrote, without running any code from the file.

    Parameters
    ----------
    path : path-like
        The file.
    trusted : list of str, optional
        Further classes and functions that the model may use, as ``"module.name"``. The file can
        call them with any arguments.

    Returns
    -------
    estimator
    """
    import skops.io

    with reading(path, "a saved model"):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(m.file_size for m in archive.infolist()), MAX_MODEL_BYTES)
            if _MANIFEST not in archive.namelist():
                raise FileError(path, "was not written by sklearn_aam.save.")
            manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > FORMAT:
            raise FileError(
                path,
                f"has format {manifest['format']}, from the newer version of sklearn-aam "
                f"{manifest['sklearn-aam']}; this one reads up to {FORMAT}. Upgrade to open it.",
            )
        content = Path(path).read_bytes()
        content = _format1.convert(content) if manifest["format"] == 1 else content
        names = skops.io.get_untrusted_types(data=content)
        if untrusted := find_untrusted(names, trusted):
            raise FileError(path, f"is not opened, as it names the untrusted {untrusted}.")
        stored = skops.io.loads(content, trusted=names)
        return from_stand_ins(stored, _UPGRADES[manifest["format"] - 1 :])


def _is_model(path: StrPath) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False
