"""Showing what the readers understood, and asking at once for all that they did not."""

import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO, cast

from ..exceptions import FileError, InputError

_MOST_QUESTIONS = 8
# What a reader asks, its hints on columns, and what it assumes of each file's letters.
_inquiry: ContextVar[tuple[list[InputError], list[str], dict[str, str]]] = ContextVar("inquiry")
_audience: ContextVar[tuple[TextIO, set] | None] = ContextVar("audience", default=None)


@contextmanager
def show_reading(file: TextIO | None = None) -> Iterator[None]:
    r"""Within this context, readers of sheets and folders print what they understood.

    Parameters
    ----------
    file : text file, optional
        By default, the standard output.

    Examples
    --------
    >>> from sklearn_aam.io import read_trials
    >>> path = getfixture("tmp_path") / "trials.csv"
    >>> _ = path.write_text("Start (ms),Length (ms),Rating\n1500,500,7\n")
    >>> with show_reading():
    ...     trials = read_trials(path)
    Reading ...trials.csv, 1 row:
      Columns: 'Start (ms)' is onset_ms, 'Length (ms)' is duration_ms
      Not used: 'Rating' (7)
      Row 2: onset_ms 1500, duration_ms 500
      Times are in milliseconds.
      Every recording has all the trials.
    """
    token = _audience.set((file or sys.stdout, set()))
    try:
        yield
    finally:
        _audience.reset(token)


def tell(text: str, topic: Hashable = None) -> None:
    """Print a part of the reading, if it is shown: once for each topic, or else for each text."""
    if (audience := _audience.get()) and (topic or text) not in audience[1]:
        audience[1].add(topic or text)
        print(text, file=audience[0])


@contextmanager
def asking_at_once() -> Iterator[None]:
    """Raise one error with all that a reader asks, and not those that its guesses then cause."""
    questions, hints, assumed = inquiry = list[InputError](), list[str](), dict[str, str]()
    token = _inquiry.set(inquiry)
    try:
        yield
    except Exception as error:
        has_advice = isinstance(error, InputError) and (assumed or "columns=" in str(error))
        if not (questions or has_advice):
            raise
        questions = questions or [cast(InputError, error)]
    finally:
        _inquiry.reset(token)
    if reasons := list(dict.fromkeys(getattr(one, "reason", str(one)) for one in questions)):
        text, path = " Also: ".join(reasons[:_MOST_QUESTIONS]), getattr(questions[0], "path", None)
        hints = list(dict.fromkeys(hints))[1::-1] if "columns=" in text else []
        text = " ".join([text, *(f"{note}." for note in list(assumed.values())[-1:]), *hints])
        raise FileError(path, text) if path else InputError(text)


def ask(question: InputError) -> None:
    """Refuse the input, but let the reader go on with a guess, to find what else is in doubt."""
    if not (inquiry := _inquiry.get(None)):
        raise question
    inquiry[0].append(question)


def hint(text: str) -> None:
    """Add to any error that advises on columns."""
    _inquiry.get(([], [], {}))[1].append(text)


def assume(path: object, guess: str) -> None:
    """Show a guess about a file's letters, and add it to any error."""
    _inquiry.get(([], [], {}))[2][str(path)] = f"{path} {guess}"
    tell(f"{path} {guess}.")


def get_assumption(path: object) -> str:
    """Return what `assume` has said of a file, or ""."""
    return _inquiry.get(([], [], {}))[2].get(str(path), "")
