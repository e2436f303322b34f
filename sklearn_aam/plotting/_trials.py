"""Stimulus-locked averages, by condition."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..exceptions import InputError
from ..facs import describe_au, get_top
from ..facs._trials import average_subjects
from ._common import GREY, PALETTE, choose

_COLUMNS = ["condition", "au", "time", "level", "n_trials"]
_LINE_STYLES = ("-", "--", ":", "-.")  # so that conditions differ in grey too
_MAX_ACROSS = 4  # panels


def plot_trials(curves: pd.DataFrame, aus: Any = None, *, figure: Figure | None = None) -> Figure:
    """Draw each condition's mean level around the onset, in a panel for each AU.

    Trials are averaged within each subject first, so every subject counts once. The band is the 95%
    interval of the mean over subjects (Student's t), and a very wide one runs off its panel.
    Without `subject`, each recording is one.

    Parameters
    ----------
    curves : DataFrame
        From `facs.average_trials`, or several of its tables concatenated.
    aus : str, int or list, optional
        The AUs to draw, and "PSPI". By default, all that are there.
    figure : Figure, optional
        An empty figure to draw in, which is resized. By default, a new one.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sklearn_aam import datasets, facs
    >>> X, y = datasets.make_faces(n_subjects=3, n_frames=50, random_state=0)
    >>> trials = pd.DataFrame({"condition": ["a", "b"], "onset": [0.4, 1.2], "offset": [1, 1.8]})
    >>> figure = plot_trials(facs.average_trials(X.join(y), trials, before=0.2), [4, 12])
    """
    if not set(_COLUMNS) <= set(curves) or len(curves) == 0:
        raise InputError("curves must come from facs.average_trials, with some trial scored.")
    names = choose(curves["au"].unique().tolist(), aus)
    conditions = curves["condition"].unique().tolist()
    styles: dict[Any, Any] = {
        condition: {"c": PALETTE[n % len(PALETTE)], "ls": _LINE_STYLES[n % 4]}
        for n, condition in enumerate(conditions)
    }
    shown, bins = curves[curves["au"].isin(names)], ["au", "condition", "time"]
    means = average_subjects(shown, bins, "level", shown["n_trials"]).reset_index()
    n_subjects = average_subjects(shown, ["condition"], "level")["n_subjects"]
    n_down = -(-len(names) // _MAX_ACROSS)
    n_across = -(-len(names) // n_down)
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    legend_rows = -(-len(conditions) // _MAX_ACROSS)
    figure.set_size_inches(max(6, 2.7 * n_across), 1.2 + 1.8 * n_down + 0.2 * legend_rows)
    figure.set_layout_engine("constrained")
    axes = {name: figure.add_subplot(n_down, n_across, n + 1) for n, name in enumerate(names)}
    for (name, condition), curve in means.sort_values("time").groupby(["au", "condition"]):
        time, mean = curve[["time", "mean"]].to_numpy(float).T
        low, high = curve[["low", "high"]].to_numpy().T.clip(0, get_top(name))
        axes[name].plot(time, mean, lw=1.4, **styles[condition])
        axes[name].fill_between(time, low, high, color=styles[condition]["c"], alpha=0.18, lw=0)
    highest = means.groupby("au")["mean"].max()
    for name, ax in axes.items():
        ax.axvline(0, color=GREY, lw=0.7, ls=":")
        # At least one level is shown, so that noise does not look like a response, and the wide
        # band of a few subjects does not flatten the lines.
        top = max(min(ax.get_ylim()[1], 2 * highest[name]), 1)
        ax.set(xlim=(means["time"].min(), means["time"].max()), ylim=(-0.02 * top, top))
        ax.set_title(describe_au(name), size="medium", loc="left")
        ax.tick_params(labelsize="small")
        ax.locator_params("x", nbins=4)  # more would run into each other
        ax.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        [f"{condition} (n = {n_subjects.get(condition, 0)})" for condition in conditions],
        loc="outside upper center",
        ncols=_MAX_ACROSS,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.supxlabel("Seconds from the onset", size="medium")
    figure.supylabel("Mean level and 95% interval", size="medium")
    return figure
