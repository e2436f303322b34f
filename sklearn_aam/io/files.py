"""What every reader and writer shares: limits, listings, errors that name the file, safe writes."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..exceptions import FileError

StrPath = str | os.PathLike[str]

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pnm", ".jp2", ".avif", ".heic", ".heif"),
)
_DIGITS = re.compile(r"(\d+)")


@contextmanager
def reading(path: StrPath, what: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into a `FileError`.

    Decoders and parsers document no closed set of exceptions for damaged input.
    """
    try:
        yield
    except (FileError, MemoryError):
        raise
    except FileNotFoundError:
        raise FileError(path, "there is no such file.") from None
    except UnicodeDecodeError as error:
        raise FileError(path, "the text is not UTF-8; save it with that encoding.") from error
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise FileError(path, f"cannot be read as {what}: {cause}.") from error


def check_size(path: StrPath, n_bytes: int, limit: int) -> None:
    """Refuse a file whose content is past a limit."""
    if n_bytes > limit:
        raise FileError(path, f"holds {n_bytes:,} bytes; the limit is {limit:,}.")


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Return the content of a file of at most `limit` bytes."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the read)
        check_size(path, os.fstat(file.fileno()).st_size, limit)
        return file.read()


def read_text(path: StrPath, limit: int) -> str:
    """Return the text of a file of at most `limit` bytes."""
    return read_bytes(path, limit).decode("utf-8-sig")


def is_hidden(name: str) -> bool:
    """Tell whether a file or folder is an operating system's or an editor's by-product."""
    return name.startswith((".", "~$", "__MACOSX"))


def natural_key(name: str) -> list:
    """Return a sort key that puts `frame2` before `frame10`."""
    parts: list = _DIGITS.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def check_folder(folder: StrPath) -> Path:
    """Return the absolute path of a folder that exists."""
    path = Path(folder).expanduser().absolute()
    if not path.is_dir():
        raise FileError(folder, "there is no such folder.")
    return path


def list_files(folder: StrPath, suffixes: tuple[str, ...]) -> list[str]:
    """Return the visible files with these endings, in any letter case, at any depth, in order."""
    found, seen = [], set()

    def refuse(error: OSError) -> None:
        raise FileError(error.filename, f"cannot be listed: {error.strerror}.")

    for parent, folders, names in os.walk(check_folder(folder), onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back into the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted((name for name in folders if not is_hidden(name)), key=natural_key)
        wanted = [n for n in names if n.lower().endswith(suffixes) and not is_hidden(n)]
        found += [f"{parent}{os.sep}{name}" for name in sorted(wanted, key=natural_key)]
    return found


@contextmanager
def writing(path: StrPath, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that becomes `path` once it is complete.

    Parameters
    ----------
    path : path-like
        The file to make. Its folder is created if need be.
    overwrite : bool
        Whether a file that is already there may be replaced.
    """
    target = Path(path).expanduser()
    if target.exists() and not overwrite:
        raise FileError(path, "already exists; choose another name, or pass overwrite=True.")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror or error}.") from error
