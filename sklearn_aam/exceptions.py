"""The errors that bad input raises."""

import os


class InputError(ValueError):
    """A table, label or parameter is not what was expected."""


class FileError(InputError):
    """A file is missing, damaged, ambiguous or past a limit.

    Parameters
    ----------
    path : path-like
        The file, which the message starts with.
    reason : str
        What is wrong with it.
    """

    def __init__(self, path: str | os.PathLike[str], reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"
