"""The decorators that compile functions with Numba."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from numba import njit

_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_jit: Any = partial(
    njit,
    nogil=True,
    fastmath={"contract", "nsz", "reassoc"},
    error_model="numpy",
    no_cfunc_wrapper=True,
    # Else each caller has a copy, which may round otherwise, and the first one loaded serves all.
    forceinline=True,
)
helper = _jit(no_cpython_wrapper=True)  # for what only kernels call: quicker to compile


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, once for each installation if possible."""
    try:
        # Numba's cache notices an edit of the kernel's own file only. Its entries go by name, so
        # the name tells what the imported files held, whose helpers and constants are compiled in.
        function.__qualname__ += f"_{_hash_imports(function.__module__)}"
        return _jit(function, cache=True)
    except (OSError, RuntimeError):  # there is no source, or no folder that can be written
        return _jit(function)


@cache
def _hash_imports(name: str) -> str:
    """Return a short hash of all the source that a module reaches by relative imports."""
    reached: set[str] = set()
    waiting = [name]
    while waiting:
        new = _list_imports(waiting.pop()) - reached
        reached |= new
        waiting += new
    sources = "".join(_read_source(module) for module in sorted(reached))
    return hashlib.sha256(sources.encode()).hexdigest()[:8]


def _list_imports(name: str) -> set[str]:
    found = set()
    for source, items in _RELATIVE_IMPORT.findall(_read_source(name)):
        parent = resolve_name(source, sys.modules[name].__package__)
        found |= {parent, *(f"{parent}.{item}" for item in re.findall(r"\w+", items))}
    return found & sys.modules.keys()


@cache
def _read_source(name: str) -> str:
    return Path(inspect.getfile(sys.modules[name])).read_text("utf-8")
