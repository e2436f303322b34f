"""Open sets of real, annotated photographs: IMM and the London Set."""

from importlib.resources import files
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from ..exceptions import FileError, InputError
from ..frames import with_landmarks
from ..io import read_landmarks
from ..io.files import StrPath
from ..schemes import convert_landmarks
from ._archive import join_files, match_files, match_images, read_shapes

LONDON_URL = (
    "https://raw.githubusercontent.com/debruine/webmorphR.stim/"
    "fa8b78fda2d659bb74ce62fcd99c4407551d2a77/inst/"
)


def load_imm(folder: StrPath) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of the IMM Face Database.

    Parameters
    ----------
    folder : path-like
        It holds photographs named like `07-2m.jpg`, each with its .asf file.

    Returns
    -------
    X : DataFrame
        `image`, `subject`, `condition` (1 neutral, 2 happy, 3 and 4 turned, 5 lit from the side, 6
        any expression), `neutral` and 58 landmarks.
    y : DataFrame
        `AU12` is 1 for the happy pose, 0 for the neutral one and NaN otherwise. It is the
        instruction that the person was given, not a FACS code.

    References
    ----------
    Nordstrøm, Larsen, Sierakowski and Stegmann, The IMM Face Database, DTU, 2004.
    """
    name = r"(\d\d)-(?P<n>[1-6])[mf]"
    images, X = match_images(folder, name, "IMM's 07-2m.jpg", ("subject", "condition"))
    paths = join_files(images, match_files(folder, name + r"\.asf"), ".asf")
    X["neutral"] = X["condition"] == 1
    y = pd.DataFrame({"AU12": X["condition"].map({1: 0.0, 2: 1.0})})
    return with_landmarks(X, read_shapes(paths, 58, read_landmarks)), y


def load_london(
    folder: StrPath, *, scheme: str | int = "london-189"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load the front views of the Face Research Lab London Set.

    Parameters
    ----------
    folder : path-like
        It holds neutral photographs named like `001_03.jpg`, each with its .tem file, and smiling
        ones like `001_08.jpg`.
    scheme : {"london-189", "68", "66", "51", "49"}, default="london-189"
        The makers' 189 landmarks, or a scheme derived from them.

    Returns
    -------
    X : DataFrame
        `image`, `subject`, `neutral` and the landmarks, which are NaN for the smiling photographs.
    y : DataFrame
        `AU12` is 1 for the smiling pose and 0 for the neutral one. It is the instruction that the
        person was given, not a FACS code.

    References
    ----------
    DeBruine and Jones, Face Research Lab London Set, 2017, doi:10.6084/m9.figshare.5047666.
    """
    return _load_london(folder, scheme, r"\d{3}")


def fetch_london(
    *,
    scheme: str | int = "london-189",
    n_subjects: int = 102,
    data_home: StrPath | None = None,
    base_url: str = LONDON_URL,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Download the London Set (CC BY 4.0), unless it is already there, and load it.

    Each file is checked against its SHA-256 hash.

    Parameters
    ----------
    scheme : str, default="london-189"
        As in `load_london`.
    n_subjects : int, default=102
        How many of the 102 people to take, from the first.
    data_home : path-like, optional
        The files are kept in its folder `london`. By default, your user's cache folder.
    base_url : str, optional
        A mirror of the makers' repository.

    Returns
    -------
    X, y : DataFrame
        As from `load_london`.
    """
    import pooch
    from tqdm import tqdm

    convert_landmarks(np.empty((0, 189, 2)), scheme)  # refuse a wrong scheme before downloading
    hashes = _read_london_hashes()
    everyone = sorted({Path(name).name[:3] for name in hashes})
    if not (isinstance(n_subjects, Integral) and 1 <= n_subjects <= len(everyone)):
        raise InputError(f"n_subjects must be from 1 to {len(everyone)}; got {n_subjects!r}.")
    subjects = everyone[:n_subjects]
    folder = Path(pooch.os_cache("sklearn_aam") if data_home is None else data_home, "london")
    store = pooch.create(folder, f"{base_url.rstrip('/')}/", registry=hashes)
    names = [name for name in hashes if Path(name).name[:3] in subjects]
    for name in tqdm(names, desc="Fetching", unit="file", delay=2, disable=None, leave=False):
        try:
            store.fetch(name)
        except PermissionError as error:
            raise FileError(folder, "cannot be written; choose another data_home.") from error
        except OSError as error:
            raise FileError(
                folder / name,
                f"could not be downloaded from {base_url} ({type(error).__name__}). Is there a "
                "network connection? The files fetched so far are kept.",
            ) from error
        except ValueError as error:
            reason = f"came from {base_url} with the wrong SHA-256 hash, and was discarded."
            raise FileError(folder / name, reason) from error
    return _load_london(folder, scheme, "|".join(subjects))


def _read_london_hashes() -> dict[str, str]:
    lines = (files(__package__) / "london_sha256.txt").read_text().splitlines()
    return dict(line.split() for line in lines)


def _load_london(folder: StrPath, scheme: str | int, ids: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    name = f"({ids})_0([38])"
    images, X = match_images(folder, name, "the London Set's 001_03.jpg", ("subject", "neutral"))
    keys = sorted(images, key=lambda key: key[::-1])
    X = X.sort_values(["neutral", "subject"], ignore_index=True)
    X["neutral"] = X["neutral"] == "3"
    templates = match_files(folder, name + r"\.tem")
    join_files({k: images[k] for k in keys if k[1] == "3" or k in templates}, templates, ".tem")
    shapes = read_shapes(list(map(templates.get, keys)), 189, read_landmarks)
    y = pd.DataFrame({"AU12": 1.0 - X["neutral"]})
    return with_landmarks(X, convert_landmarks(shapes, scheme)), y
