"""Errors and warnings as one line each. This module imports nothing heavy."""

import re
import shlex
import sys
from ast import literal_eval

from ..exceptions import InputError

_OPTIONS = (
    "aus|blanks|coder|encoding|first_frame|frame_rate|labels|pattern|sheet|subject|time_unit"
    "|unmatched"
)
_ADVICE = re.compile(rf"(?<= )({_OPTIONS})=(?=['\d]|[.,]?(?: |$))")
_TEXT = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "'\"")  # as repr writes it
_PAIR = re.compile(rf"(column|task|tier|value)s=\{{({_TEXT}): ({_TEXT}|None)\}}")
_REWORDED = {
    "pass duration=": "pass --trial-duration=",
    "fill_down=True": "--fill-down",
    "in the place of None": "after the =",
    "tiers=.": "--tier.",
    "give a box to": "pass --box to",
    "read_frames(..., video=...) can name its video": "put its video beside it, named alike",
    "use find_faces": "--all-faces",
    "pretrained=False": "--no-pretrained",
}


def describe_error(error: Exception) -> str:
    """Return the message, with the error's type unless it is one of ours."""
    if isinstance(error, InputError):
        return describe_warning(error)
    return f"{type(error).__name__}: {error}"


def show_warning(message: Warning | str, *where: object, **options: object) -> None:
    """Stand in for `warnings.showwarning`, without the line of source code."""
    print(f"warning: {describe_warning(message)}", file=sys.stderr)


def describe_warning(message: object) -> str:
    """Turn the library's advice, such as `time_unit='frames'`, into the command's option."""
    text = _ADVICE.sub(lambda match: f"--{match[1].replace('_', '-')}=", str(message))
    text = _PAIR.sub(_write_pair, text)
    for advice, option in _REWORDED.items():
        text = text.replace(advice, option)
    return text


def _write_pair(match: re.Match) -> str:
    pair = f"{literal_eval(match[2])}={literal_eval(match[3]) or ''}"
    return f"--{match[1]} {shlex.quote(pair)}"
