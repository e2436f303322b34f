"""Errors and warnings as one line each. This module imports nothing heavy."""

import re
import sys

from ..exceptions import InputError

_ADVICE = re.compile(r"(?<= )(first_frame|labels|sheet|subject|time_unit|unmatched)=(?=['\d]|\.?$)")


def describe_error(error: Exception) -> str:
    """Return the message, with the error's type unless it is one of ours."""
    if isinstance(error, InputError):
        return _name_options(error)
    return f"{type(error).__name__}: {error}"


def show_warning(message: Warning | str, *where: object, **options: object) -> None:
    """Stand in for `warnings.showwarning`, without the line of source code."""
    print(f"warning: {_name_options(message)}", file=sys.stderr)


def _name_options(message: object) -> str:
    """Turn the library's advice, such as `time_unit='frames'`, into the command's option."""
    return _ADVICE.sub(lambda match: f"--{match[1].replace('_', '-')}=", str(message))
