"""Which recording a sheet or a file's name refers to, and whom a recording's name may show."""

import re
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from .files import MEDIA_SUFFIXES

Name = tuple[str, ...]
_ABSOLUTE = re.compile(r"(?:[A-Za-z]:)?[/\\].")
_CAMERAS = re.compile(r"^(?:img|dsc[fn]?|mvi|mov)_?(\d{4,})$")
_WHOLE_NUMBER = re.compile(r"^0*(\d+)(\.0$|(?=\.[a-z]|$))")


class Names:
    """Paths, by every name that they go by.

    A name may leave out leading folders or the suffix, and differ in letter case, leading zeros,
    and underscores for blanks. An absolute one may be where the file was on another computer.
    One of BIDS may leave out its last parts, and a camera's all but its number.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_ending: dict[Name, list[str]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            for parts in dict.fromkeys([split_name(path), split_name(path, suffix=False)]):
                for start in range(len(parts)):
                    self._by_ending[parts[start:]].append(path)
            for number in _CAMERAS.findall(parts[-1] if parts else ""):
                self._by_ending[split_name(number)].append(path)
            for end in re.finditer("_", parts[-1]) if parts[-1:] and "sub-" in parts[-1] else ():
                self._by_ending[parts[-1][: end.start()],].append(path)

    def find(self, name: str, *, may_have_moved: bool = True) -> list[str]:
        """Return the paths that fit a name best."""
        endings = [parts := split_name(name.removesuffix(".eaf"))]  # as ELAN's exports name it
        if may_have_moved and _ABSOLUTE.match(name):
            stems = split_name(name, suffix=False)
            endings += [own[start:] for start in range(len(parts)) for own in (parts, stems)]
        found = next(filter(None, map(self._by_ending.get, endings)), [])
        last = re.split(r"[/\\]", name)[-1]
        exact = (p for p in found if re.search(rf"[/\\]{re.escape(last)}(\.\w+)?$", p))
        return found if len(found) < 2 else list(exact) or found


def split_name(name: object, *, suffix: bool = True) -> Name:
    """Return a path's parts, in one spelling for `P01` and `p01`, or for `007` and `7.0`."""
    text = normalize("NFKC", str(name)).strip().casefold().replace(" ", "_")
    if not suffix and text.endswith(MEDIA_SUFFIXES):
        text = text.rpartition(".")[0]
    parts = (part for part in re.split(r"[/\\]", text) if part not in ("", ".", ".."))
    return tuple(_WHOLE_NUMBER.sub(r"\1", part) for part in parts)


def list_owners(path: str) -> set[Name]:
    """Return what a recording's person may be called: its folder, or the start of its name.

    A number stands for a code such as `P01` or `sub-01`.
    """
    *folders, stem = split_name(path, suffix=False) or ("",)
    names = [*folders[-1:], *(stem[: end.start()] for end in re.finditer(r"[\W_]|$", stem))]
    codes = filter(None, (re.fullmatch(r"[a-z]+[-_]?(\d+)", name) for name in names))
    return set(map(split_name, [*names, *(code[1] for code in codes)]))
