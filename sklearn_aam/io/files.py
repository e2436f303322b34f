"""What readers and writers share: limits, listings, errors that name the file, safe writes."""

import hashlib
import io
import os
import re
import uuid
import warnings
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from math import inf
from pathlib import Path, PureWindowsPath

from charset_normalizer import from_bytes

from ..exceptions import FileError, InputError
from ..frames import VIDEO_SUFFIXES
from ._reading import assume

StrPath = str | os.PathLike[str]

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pnm", ".jp2", ".avif", ".heic", ".heif", ".hif"),
)
MEDIA_SUFFIXES = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)
_UNREAD_SUFFIXES = (".asf", ".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".dcm", ".cine", ".seq")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_ENCODING = "pass encoding='cp1250' or the like: cp1251, cp1254, cp932, gbk, cp949, mac_roman"
SHAPE_SUFFIXES = (".pts", ".ljson", ".asf", ".tem", ".txt")  # one face in a file
ANNOTATION_SUFFIXES = (".tps", ".xml", ".json")
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet")
LANDMARK_SUFFIXES = tuple(dict.fromkeys((*SHAPE_SUFFIXES, *ANNOTATION_SUFFIXES, *SHEET_SUFFIXES)))
HIDDEN = (".", "~$", "__MACOSX")  # how the by-products of systems and editors begin
_DIGITS = re.compile(r"(\d+)")


@contextmanager
def reading(path: StrPath, what: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into a `FileError`.

    Decoders and parsers document no closed set of exceptions for damaged input.
    """
    try:
        yield
    except FileError:
        raise
    except FileNotFoundError:
        raise FileError(path, "there is no such file.") from None
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise FileError(path, f"cannot be read as {what}: {cause}.") from error


def check_size(path: StrPath, n_bytes: int, limit: int) -> None:
    """Refuse a file whose content is past a limit."""
    if n_bytes > limit:
        raise FileError(path, f"holds {n_bytes:,} bytes; the limit is {limit:,}.")


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Return the content of a file of at most `limit` bytes."""
    with io.FileIO(path) as file:  # a buffer costs more than one of an archive's small files
        check_size(path, os.fstat(file.fileno()).st_size, limit)
        return file.readall()


def read_text(path: StrPath, limit: int, encoding: str | None = None) -> str:
    """Return the text of a file of at most `limit` bytes."""
    content = read_bytes(path, limit)
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff")
    if b"\0" in content and not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError("it is not text; in the program that made it, save it as .xlsx or .csv")
    if not (matches := from_bytes(content, cp_isolation=_ENCODINGS, threshold=inf)):
        raise InputError(f"it is not text in UTF-8, UTF-16 or Windows-1252; {_ENCODING}")
    text = str(match := min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
    if match.encoding == "cp1252":  # any bytes pass for it, so show a cell for each odd letter
        cells = [cell for cell in re.findall(r"[^,;\t\r\n]+", text)[::-1] if not cell.isascii()]
        odd = {letter: repr(cell[:30]) for cell in cells for letter in cell if not letter.isascii()}
        shown = list_some(dict.fromkeys(reversed(odd.values())), 4)
        assume(path, f"is taken for Windows-1252, as in {shown}. If that is wrong, {_ENCODING}")
    return text


def digest(path: Path) -> str | None:
    """Return the SHA-256 of a file, or None if it cannot be read."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def list_some(items: Collection[object], most: int = 3) -> str:
    """Return the first few items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, islice(items, most))) + more


def report(problem: str, items: Collection[object]) -> None:
    """Warn of a problem, with examples, if there are any."""
    if len(items):
        warnings.warn(f"{problem} ({len(items)}): {list_some(items)}.", stacklevel=3)


def count(number: int, noun: str) -> str:
    """Return "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def natural_key(name: str) -> list:
    """Return a sort key that puts `frame2` before `frame10`."""
    parts: list = _DIGITS.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def check_folder(folder: StrPath) -> Path:
    """Return the absolute path of a folder that exists."""
    path = Path(os.path.abspath(folder))  # noqa: PTH100 (links keep the names that the user gave)
    if not path.is_dir():
        raise FileError(folder, "there is no such folder.")
    return path


def walk(folder: StrPath) -> Iterator[tuple[str, list[str]]]:
    """Yield each visible folder of a tree, in natural order, with its visible files' names."""

    def refuse(error: OSError) -> None:
        raise FileError(error.filename, f"cannot be listed: {error.strerror}.")

    seen = set()
    for parent, folders, names in os.walk(check_folder(folder), onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back into the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted((f for f in folders if not f.startswith(HIDDEN)), key=natural_key)
        yield parent, [name for name in names if not name.startswith(HIDDEN)]


def list_files(folder: StrPath, suffixes: tuple[str, ...]) -> list[str]:
    """Return the visible files with these endings, in any letter case, at any depth, in order."""
    return [
        f"{parent}{os.sep}{name}"
        for parent, names in walk(folder)
        for name in sorted((n for n in names if n.lower().endswith(suffixes)), key=natural_key)
    ]


def name_files(folder: StrPath, suffixes: tuple[str, ...]) -> dict[str, str]:
    """Map a folder's files, but for a README, to their paths within it, less the suffix."""
    start, files = len(str(check_folder(folder))) + 1, list_files(folder, suffixes)
    return {f: f[start:].rpartition(".")[0] for f in files if Path(f).stem.lower() != "readme"}


def list_media(folder: StrPath) -> list[str]:
    """Return a folder's images and videos, and warn of those in a format that is not read."""
    files = list_files(folder, (*MEDIA_SUFFIXES, *_UNREAD_SUFFIXES))
    media = [file for file in files if file.lower().endswith(MEDIA_SUFFIXES)]
    stems = {file.rpartition(".")[0] for file in media}  # a raw copy, or an image's landmarks
    unread = [file for file in files if file.rpartition(".")[0] not in stems]
    report("Recordings are left out; convert them to JPEG or MP4", unread)
    return media


def check_name(path: str) -> str:
    """Return a path that a table can hold."""
    if (shown := os.fsencode(path).decode(errors="replace")) != path:
        raise FileError(shown, "its name is not in UTF-8; rename it.")
    return path


def resolve(name: str, beside: StrPath) -> str:
    """Return the absolute path that `name` stands for within the file `beside`."""
    if PureWindowsPath(name).drive:
        return name
    return os.path.normpath(Path(beside).absolute().parent / name.replace("\\", "/"))


def check_vacant(path: StrPath, *, overwrite: bool) -> None:
    """Refuse to write where a file already is, unless told to."""
    if not overwrite and os.path.lexists(path):
        raise FileError(path, "already exists; choose another name, or pass overwrite=True.")


def write_text(path: StrPath, text: str, *suffixes: str, overwrite: bool) -> None:
    """Write a UTF-8 file, whole or not at all."""
    with writing(path, *suffixes, overwrite=overwrite) as scratch:
        scratch.write_bytes(text.encode())


def check_suffix(path: StrPath, suffixes: tuple[str, ...]) -> None:
    """Refuse an output whose name ends in none of `suffixes`, if there are any."""
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise FileError(path, f"its name must end in {' or '.join(suffixes)}.")


@contextmanager
def writing(path: StrPath, *suffixes: str, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that becomes `path` once it is complete.

    Its name must end in one of `suffixes`, if there are any. Its folder is created if need be.
    """
    check_suffix(path, suffixes)
    check_vacant(path, overwrite=overwrite)
    target = Path(path)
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
