"""`demo`: the starter rates a photograph that comes with Matplotlib."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from matplotlib.cbook import get_sample_data

from .. import facs, plotting
from .._predictions import column_name
from ..exceptions import InputError
from ..io import read_frames
from ..pipelines import predict_frames
from ._common import STARTER, check_output, open_model, say

_GRADES = ("absent", "A, a trace", "B, slight", "C, marked", "D, severe", "E, maximum")


def demo(args: Namespace) -> int:
    """Print a real face's AUs, and write a picture."""
    path = args.output or Path("sklearn-aam-demo.png")
    check_output(path, ".png", ".pdf", ".jpg", overwrite=args.overwrite or args.output is None)
    say("Rating Matplotlib's photograph of Grace Hopper. The first use also compiles some code.")
    X = read_frames(get_sample_data("grace_hopper.jpg", asfileobj=False))
    results = predict_frames(open_model(STARTER), X)
    if not (row := results.iloc[0])["fit_ok"]:
        raise InputError(f"The face was not fitted: {row['fit_reason']}.")
    print(f"\n{'Action unit':<28}{'Level':<13}Chance that it is present")
    for au in facs.name_aus(results.columns):
        name, level = facs.describe_au(au), row[au]
        if pd.isna(level):
            print(f"{name:<28}not seen")
        else:
            grade = "present" if level and facs.get_top(au) == 1 else _GRADES[int(level)]
            print(f"{name:<28}{grade:<13}{row[column_name(au, 'probability')]:4.0%}")
    plotting.write_overlay(results, path, overwrite=True)
    say(f"\nWrote {path}. For your own videos: sklearn-aam analyze VIDEO... -o results --overlay")
    return 0
