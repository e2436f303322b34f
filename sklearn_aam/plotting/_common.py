"""What the pictures share: colours, new axes, and reading a table of results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..exceptions import InputError
from ..facs import Timeline
from ..targets import standardize_au

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, SKY = "#0072b2", "#d55e00", "#009e73", "#56b4e9"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", SKY, "#000000")
GREY, LIGHT_GREY = "#555555", "#e3e3e3"
MARKS = "#35f0c8"  # stands out on any skin


def get_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or else the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def choose(available: Sequence[Any], wanted: Any) -> list[Any]:
    """Return the names among `available` that are wanted, however an AU is spelt; None is all."""
    if wanted is None:
        return list(available)
    known = {standardize_au(name): name for name in available}
    keys = [standardize_au(name) for name in np.ravel(np.array(wanted, object))]
    if missing := [key for key in keys if key not in known]:
        raise InputError(f"There is no {missing[0]!r}, only {', '.join(map(str, available))}.")
    return [known[key] for key in keys]


def get_clip(results: pd.DataFrame) -> Timeline:
    """Return the timeline of a table that must be a single clip."""
    timeline = Timeline.of(results)
    if timeline.clip[-1] > 0:
        raise InputError(f"results has {timeline.clip[-1] + 1} clips or stills; pass one clip.")
    return timeline
