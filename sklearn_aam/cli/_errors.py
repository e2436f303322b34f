"""Errors and warnings as one line each. This module imports nothing heavy."""

import sys

from ..exceptions import InputError


def describe_error(error: Exception) -> str:
    """Return the message, with the error's type unless it is one of ours."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def show_warning(message: Warning | str, *where: object, **options: object) -> None:
    """Stand in for `warnings.showwarning`, without the line of source code."""
    print(f"warning: {message}", file=sys.stderr)
