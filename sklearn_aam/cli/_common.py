"""What the commands share."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from tempfile import TemporaryFile
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from .._steps import split_model
from ..exceptions import FileError, InputError
from ..frames import get_flags, get_times
from ..io import read_trials
from ..io.files import check_suffix

STARTER = "starter"  # stands for the built-in model, wherever a saved one can be named
SHEET_OPTIONS = ("sheet", "columns", "values", "fill_down", "encoding", "first_frame")

# tqdm's own lock is a semaphore, which a worker leaks, with a warning, on Ctrl-C.
tqdm.set_lock(RLock())


def say(message: str) -> None:
    """Tell the user what is going on, apart from the results and without breaking a bar."""
    tqdm.write(message, file=sys.stderr)


def get_options(reader: Callable, args: Namespace) -> dict[str, Any]:
    """Return the command's options that are named like parameters of a reader."""
    return {name: getattr(args, name) for name in signature(reader).parameters if name in args}


def load_trials(path: Path, args: Namespace) -> pd.DataFrame:
    """Read a sheet of trials as the options say."""
    return read_trials(path, duration=args.trial_duration, **get_options(read_trials, args))


def load_visits(path: Path, args: Namespace) -> pd.DataFrame:
    """Read a clinic's folder or sheet as the options say."""
    from ..palsy import read_visits

    return read_visits(path, **get_options(read_visits, args))


def open_model(name: str, baseline: str | None = None) -> Any:
    """Return the starter, or a saved model."""
    from .. import load_starter

    if name == STARTER:
        return load_starter(baseline=baseline)
    if baseline:
        raise InputError("A saved model has its own baseline: leave out --baseline.")
    from ..persistence import load  # slow to import

    return load(name)


def list_baselines(model: Any) -> set[str]:
    """Return the kinds of baseline that a model subtracts."""
    settings = (item for step in split_model(model) for item in step.get_params().items())
    return {value for name, value in settings if name.split("__")[-1] == "baseline" and value}


def check_neutral(model: Any, args: Namespace) -> bool:
    """Tell whether an option marks frames at rest; refuse it where no baseline would use them."""
    is_given = args.neutral_until is not None or args.neutral_in is not None
    if is_given and "neutral" not in list_baselines(model):
        raise InputError("Marking rest needs --baseline neutral, or a model trained with that.")
    return is_given


def check_output(path: Path, *suffixes: str, overwrite: bool) -> None:
    """Refuse an output that is misnamed, taken or cannot be written, before the work starts."""
    check_suffix(path, suffixes)
    if path.is_dir():
        raise FileError(path, "is a folder; give the name of a file.")
    if path.exists() and not overwrite:
        raise FileError(path, "already exists; choose another name, or pass --overwrite.")
    try:
        TemporaryFile(dir=next(p for p in path.absolute().parents if os.path.lexists(p))).close()
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}.") from error


def mark_neutral(X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """Apply --neutral-in and --neutral-until, beside any rows that are already marked."""
    until, word = args.neutral_until, args.neutral_in
    if until is None and word is None:
        return X
    neutral, times = get_flags(X, "neutral", default=False), get_times(X)
    if word is not None:
        in_file_name = rf"(?i)(?:^|[^a-z]){re.escape(word)}(?:[^a-z/\\][^/\\]*)$"
        neutral |= X["image"].str.contains(in_file_name).to_numpy()
    if until is not None:
        if np.isnan(times).all():
            raise InputError("--neutral-until needs video; mark images with --neutral-in.")
        neutral |= times < until
    if not neutral.any():
        if word is not None:
            raise InputError(f"--neutral-in marks no frame: no file's name has the word {word!r}.")
        start = np.nanmin(times)
        raise InputError(f"--neutral-until marks no frame: the picture starts at {start:g} s.")
    return X.assign(neutral=neutral)
