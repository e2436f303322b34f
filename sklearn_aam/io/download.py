"""Downloads that are checked against known hashes, and kept."""

from pathlib import Path

import pooch
from tqdm import tqdm

from ..exceptions import FileError
from .files import StrPath

CACHE = pooch.os_cache("sklearn_aam")


def fetch_files(base_url: str, hashes: dict[str, str], folder: StrPath) -> None:
    """Download each named file, unless `folder` already holds it with the right SHA-256."""
    store = pooch.create(folder, f"{base_url.rstrip('/')}/", registry=hashes)
    for name in tqdm(hashes, desc="Fetching", unit="file", delay=2, disable=None, leave=False):
        try:
            store.fetch(name)
        except PermissionError as error:
            raise FileError(folder, "cannot be written; choose another data_home.") from error
        except OSError as error:
            raise FileError(
                Path(folder, name),
                f"could not be downloaded from {base_url} ({type(error).__name__}). Is there a "
                "network connection? The files fetched so far are kept.",
            ) from error
        except ValueError as error:
            reason = f"came from {base_url} with the wrong SHA-256 hash, and was discarded."
            raise FileError(Path(folder, name), reason) from error
