"""A table of results, over time and side against side."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._au_names import PAIN_SCORES
from .._predictions import column_name
from ..exceptions import InputError
from ..facs import find_hidden_aus, get_curve, get_top, list_curves
from ..frames import check_frames, get_flags, get_numbers
from ..targets import au_number, standardize_au
from ._common import BLUE, GREEN, GREY, LIGHT_GREY, ORANGE, PALETTE, choose, get_axes, get_clip

_LANE = 0.85  # the share of its row that a full scale takes up
# Dashes and hatching keep things apart when they are printed in grey.
_SIDE_STYLES: dict[str, Any] = {"right": {"c": ORANGE}, "left": {"c": GREEN, "dashes": (3, 1)}}
_HIDDEN_STYLE: Any = {"facecolor": "#fbf0d4", "edgecolor": "#c9a74f", "hatch": "////"}
_MAX_BINS = 2_000  # more than a figure has pixels across


class _Clip(NamedTuple):
    """One face's frames in order of time, with a NaN at each gap so that lines break there."""

    table: pd.DataFrame
    rows: np.ndarray  # positions in the table; -1 at a gap
    time: np.ndarray
    is_timed: bool
    failed: np.ndarray  # in the table's order

    @classmethod
    def of(cls, table: pd.DataFrame) -> "_Clip":
        timeline = get_clip(table)
        rows = np.insert(timeline.rows, np.flatnonzero(np.diff(timeline.stretch)) + 1, -1)
        is_timed = not np.isnan(timeline.start[0])
        time = np.append(get_numbers(table, ["timestamp" if is_timed else "frame"]), np.nan)
        return cls(table, rows, time[rows], is_timed, ~get_flags(table, "fit_ok", default=True))

    def in_order(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, np.nan)[self.rows]

    def where_fitted(self, values: np.ndarray) -> np.ndarray:
        return self.in_order(np.where(self.failed, np.nan, values))

    def find_spans(self, flags: np.ndarray) -> list[tuple[float, float]]:
        """Return the start and length of each run of flagged frames, half a step wider each way."""
        if not flags.any():
            return []
        half = np.nanmedian(np.diff(self.time)) / 2 if len(self.time) > 1 else 0.5
        edges = np.flatnonzero(np.diff(self.in_order(flags) == 1, prepend=False, append=False))
        starts, ends = self.time[edges[::2]] - half, self.time[edges[1::2] - 1] + half
        return list(zip(starts, ends - starts, strict=True))


def plot_time_course(
    results: pd.DataFrame,
    aus: Any = None,
    *,
    y_true: pd.DataFrame | None = None,
    per_side: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the AUs of one clip over time, one below the other, with their uncertainty.

    A line is the expected level and its band one standard deviation either way. Lines break at
    gaps. Frames whose fit failed are shaded, and so is an AU's row while its region is hidden.

    Parameters
    ----------
    results : DataFrame
        One clip of the table from `predict_frames`, or a frame table joined with labels. Several
        faces of one recording are drawn in a colour each.
    aus : str, int or list, optional
        The AUs to draw, and "PSPI". By default, all that are there.
    y_true : DataFrame, optional
        Labels to draw behind the predictions, matched by index.
    per_side : bool, default=False
        Draw the subject's right and left instead, from `predict_frames(..., per_side=True)`.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
        Its x is in seconds, or in frames if there are no timestamps.

    Examples
    --------
    >>> from sklearn_aam.datasets import make_faces
    >>> X, y = make_faces(n_subjects=1, n_frames=50, random_state=0)
    >>> ax = plot_time_course(X.join(y), [4, 12])
    """
    faces = dict(list(results.groupby("face"))) if "face" in check_frames(results) else {}
    if not (names := choose(list_curves(results), aus)):
        raise InputError("results has no column of levels, such as 'AU04'.")
    if len(faces) > 1 and (per_side or y_true is not None):
        raise InputError(f"results has {len(faces)} faces; choose one for per_side or y_true.")
    styles = {
        face: {"color": PALETTE[number % len(PALETTE)], "label": f"face {face}"}
        for number, face in enumerate(faces)
    }
    if len(faces) < 2:
        faces, styles = {0: results}, {0: {"color": BLUE, "label": "level"}}
    clips = [_Clip.of(table) for table in faces.values()]
    coded, names = _match_labels(y_true, results), names[::-1]
    sides = {au: _get_sides(results, au) for au in names if per_side and au not in PAIN_SCORES}
    ax = get_axes(ax, 8, 1.1 + 0.45 * len(names) + 1.5 / len(names))
    ax.hlines(
        range(len(names)), 0, 1, LIGHT_GREY, lw=0.8, transform=ax.get_yaxis_transform(), zorder=0
    )
    for clip, style in zip(clips, styles.values(), strict=True):
        for lane, name in enumerate(names):
            scale = _LANE / get_top(name)
            if (au := standardize_au(name)) in coded:
                labels = lane + scale * clip.in_order(get_numbers(coded, [au])[:, 0])
                ax.plot(clip.time, labels, c=GREY, lw=0.8, drawstyle="steps-mid", label="coded")
            for side, values in sides.get(name, {}).items():
                line = _thin(clip.time, lane + scale * clip.where_fitted(values))
                ax.plot(*line, lw=1.2, label=side, **_SIDE_STYLES[side])
            if name not in sides:
                _draw_level(ax, clip, name, lane, style)
    if len(clips) == 1:
        _shade_unseen(ax, clips[0], names)
    _label_lanes(ax, names)
    _add_legend(ax)
    ax.set_xlabel("Seconds" if clips[0].is_timed else "Frame")
    ax.margins(x=0)
    return ax


def plot_left_right(results: pd.DataFrame, name: str | int, *, ax: Axes | None = None) -> Axes:
    """Plot the subject's left against their right, a point a row. Symmetry is the diagonal.

    Parameters
    ----------
    results : DataFrame
        A table with the columns `<name>_left` and `<name>_right`, such as that of
        `predict_frames(..., per_side=True)`.
    name : str or int
        An AU, or another measure.
    ax : Axes, optional
        Where to draw. By default, in a new figure. Calls on the same axes, one for each visit,
        say, take different colours.

    Returns
    -------
    Axes

    Examples
    --------
    >>> results = pd.DataFrame({"AU12_right": [0, 2, 4], "AU12_left": [0, 0.5, 1]})
    >>> plot_left_right(results, 12).get_ylabel()
    "AU12, subject's left"
    """
    label = standardize_au(name)
    sides = _get_sides(check_frames(results), label)
    ax = get_axes(ax, 4, 4)
    ax.scatter(sides["right"], sides["left"], s=14, alpha=0.6, linewidths=0)
    corners = ax.dataLim.get_points()
    if not np.isfinite(corners).all():
        raise InputError(f"No row of results has {label} on both sides.")
    low, high = corners.min(), corners.max()
    if au_number(label) is not None:
        low, high = min(low, 0), max(high, get_top(label))
    margin = 0.04 * (high - low or 1)
    ax.axline((low, low), slope=1, color=GREY, linewidth=0.7, linestyle=":")
    ax.set(xlim=(low - margin, high + margin), ylim=(low - margin, high + margin), aspect="equal")
    ax.set(xlabel=f"{label}, subject's right", ylabel=f"{label}, subject's left")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _get_sides(results: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    columns = [column_name(name, side) for side in _SIDE_STYLES]
    if not set(columns) <= set(results):
        raise InputError(f"results needs the columns {' and '.join(columns)}: use per_side=True.")
    return dict(zip(_SIDE_STYLES, get_numbers(results, columns).T, strict=True))


def _match_labels(y_true: pd.DataFrame | None, results: pd.DataFrame) -> pd.DataFrame:
    if y_true is None:
        return pd.DataFrame()
    labels = pd.DataFrame(y_true)
    if not (labels.index.is_unique and results.index.isin(labels.index).all()):
        raise InputError("y_true must have one row for each index label of results.")
    return labels.loc[results.index].rename(columns=standardize_au)


def _draw_level(ax: Axes, clip: _Clip, name: str, lane: int, style: dict[str, Any]) -> None:
    """Draw an AU's line, and its band or, in a long clip, the band's envelope."""
    top, mean = get_top(name), clip.where_fitted(get_curve(clip.table, name))
    ax.plot(*_thin(clip.time, lane + _LANE / top * mean), lw=1.2, **style)
    if (column := column_name(name, "std")) in clip.table:
        spread = np.outer([-1, 1], clip.in_order(get_numbers(clip.table, [column])[:, 0]))
        low, high = lane + _LANE / top * (mean + spread).clip(0, top)
        starts = _find_bins(len(mean))
        band = clip.time[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
        ax.fill_between(*band, color=style["color"], alpha=0.25, lw=0, label="± 1 sd")


def _thin(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reduce a long line to each bin's lowest and highest value, which looks the same."""
    if len(starts := _find_bins(len(time))) == len(time):
        return time, values
    extremes = np.c_[np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    return time[starts].repeat(2), extremes.ravel()


def _find_bins(n_frames: int) -> np.ndarray:
    return np.arange(0, n_frames, 1 + n_frames // _MAX_BINS)


def _shade_unseen(ax: Axes, clip: _Clip, names: list[str]) -> None:
    """Shade the failed frames, and in each lane those in which its region is hidden."""
    style: dict[str, Any] = {"zorder": 0, "linewidth": 0}
    if spans := clip.find_spans(clip.failed):
        upright = ax.get_xaxis_transform()
        ax.broken_barh(
            spans, (0, 1), transform=upright, color=LIGHT_GREY, label="not tracked", **style
        )
    for lane, name in enumerate(names):
        hidden = find_hidden_aus(clip.table, PAIN_SCORES.get(name, [name])).any(axis=1)
        if spans := clip.find_spans(hidden & ~clip.failed):
            ax.broken_barh(spans, (lane, _LANE), label="hidden", **_HIDDEN_STYLE, **style)


def _add_legend(ax: Axes) -> None:
    """Name each kind of line once, above the axes."""
    handles = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    if len(handles) > 1:
        style: Any = {"ncols": 6, "frameon": False, "fontsize": "small", "borderaxespad": 0}
        ax.legend(handles.values(), handles, loc="lower right", bbox_to_anchor=(1, 1), **style)


def _label_lanes(ax: Axes, names: list[str]) -> None:
    """Put each lane's name on the left and its scale on the right."""
    ax.set_yticks(np.arange(len(names)) + _LANE / 2, names)
    ax.set_ylim(-0.08, len(names) - 0.08)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "left", "right"]].set_visible(False)
    for lane, name in enumerate(names):
        for height, text, side in (0, "0", "bottom"), (_LANE, str(get_top(name)), "top"):
            place = ax.get_yaxis_transform()
            ax.text(1.004, lane + height, text, va=side, size=7, color=GREY, transform=place)
