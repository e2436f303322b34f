"""Faces: with their landmarks, and as the models see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.spatial import Delaunay
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_count, check_number
from ..exceptions import InputError
from ..features import CanonicalAppearance, CanonicalAppearanceDCT, CombinedAAMParams
from ..frames import (
    REGIONS,
    check_frames,
    get_hidden,
    get_landmarks,
    get_sources,
    has_landmark_columns,
)
from ..io import iter_images
from ._common import BLUE, MARKS, get_axes

_MARGIN = 0.3  # around the landmarks, as a share of their extent


def plot_landmarks(
    frame: pd.Series | pd.DataFrame,
    *,
    mesh: bool = False,
    numbers: bool = False,
    crop: bool = True,
    color: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Show one frame with its landmarks.

    Parameters
    ----------
    frame : Series or DataFrame
        One row of a frame table, or the rows of one frame's faces. Without an `image`, the
        landmarks are drawn alone. A caption names any hidden region.
    mesh : bool, default=False
        Join the landmarks by their Delaunay triangles.
    numbers : bool, default=False
        Write each landmark's number beside it.
    crop : bool, default=True
        Zoom in on the face.
    color : color, optional
        Of the landmarks and the mesh.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
        In the image's pixels. A frame whose fit failed is shown whole, and says so.

    Examples
    --------
    >>> from sklearn_aam.datasets import make_faces
    >>> X, _ = make_faces(n_subjects=1, n_frames=20, random_state=0)
    >>> ax = plot_landmarks(X.iloc[12], mesh=True)
    """
    rows = _as_table(frame, allow_faces=True)
    has_image = "image" in rows
    shapes = np.full((len(rows), 1, 2), np.nan)
    if not has_image or has_landmark_columns(rows):
        shapes = get_landmarks(rows)
    pixels = next(iter_images(get_sources(rows[:1]), color=True))[1] if has_image else None
    color = (MARKS if has_image else BLUE) if color is None else color
    ax = get_axes(ax, 4, 4)
    ax.set_axis_off()
    if pixels is not None:
        ax.imshow(pixels)
    caption: Any = {"c": "white", "ha": "center", "bbox": {"color": "k", "alpha": 0.6, "lw": 0}}
    found = np.flatnonzero(~np.isnan(shapes[:, 0, 0]))
    if len(found) == 0:
        reason = rows["fit_reason"].fillna("").iloc[0] if "fit_reason" in rows else ""
        text = str(reason or "no landmarks")
        ax.text(0.5, 0.05, text, transform=ax.transAxes, parse_math=False, **caption)
        return ax
    for row in found:
        shape, hidden = shapes[row], get_hidden(rows)[row]
        if mesh:
            ax.triplot(*shape.T, Delaunay(shape).simplices, color=color, linewidth=0.5, alpha=0.6)
        ax.plot(*shape.T, "o", color=color, markersize=min(2.5, 25 / len(shape) ** 0.5), mew=0)
        for number, point in enumerate(shape.tolist() if numbers else []):
            ax.annotate(str(number), point, (1, 1), textcoords="offset points", size=6, color=color)
        labels = [f"face {rows['face'].iloc[row]}"] if len(rows) > 1 else []
        if labels := labels + [f"{region} hidden" for region in np.compress(hidden, REGIONS)]:
            chin = shape[:, 0].mean(), shape[:, 1].max() + 0.1 * np.ptp(shape[:, 1])
            ax.text(*chin, ", ".join(labels), va="top", size="small", parse_math=False, **caption)
    if crop or pixels is None:
        _zoom(ax, shapes[found].reshape(-1, 2), pixels)
    return ax


def plot_modes(
    step: CombinedAAMParams, *, n_modes: int = 3, n_std: float = 2.0, ax: Axes | None = None
) -> Axes:
    """Show the faces that each combined parameter gives, as in the intensity paper's Figure 1.

    Parameters
    ----------
    step : CombinedAAMParams
        A fitted step.
    n_modes : int, default=3
        How many parameters to show, one a row; capped at those that the step has.
    n_std : float, default=2
        How many standard deviations the outer columns lie from the mean face.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn_aam import CombinedAAMParams, datasets
    >>> X, _ = datasets.make_faces(n_subjects=3, n_frames=5, random_state=0)
    >>> ax = plot_modes(CombinedAAMParams().fit(X), n_modes=2)
    """
    check_is_fitted(step)
    check_count(n_modes, "n_modes")
    check_number(n_std, "n_std")
    modes = np.diag(np.sqrt(step.explained_variance_))[:n_modes]
    steps = np.linspace(-n_std, n_std, 5)
    pictures = np.array(
        [step.inverse_transform(np.outer(steps, mode))["image"].tolist() for mode in modes]
    )
    columns = [f"{value:+g} sd" if value else "mean" for value in steps]
    rows = step.get_feature_names_out()[:n_modes]
    return _show_grid(pictures, rows, columns, (0, 255), ax)


def plot_dct_reconstructions(
    step: CanonicalAppearanceDCT,
    frame: pd.Series | pd.DataFrame,
    *,
    n_coefficients: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show a warped face and what its lowest frequencies keep, as in the pain paper's Figure 2.

    Parameters
    ----------
    step : CanonicalAppearanceDCT
        A fitted step.
    frame : Series or DataFrame
        One row of a frame table, with landmarks.
    n_coefficients : list of int, optional
        By default, two fifths and one fifth of the step's coefficients beside all of them.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn_aam import CanonicalAppearanceDCT, datasets
    >>> X, _ = datasets.make_faces(n_subjects=2, n_frames=5, random_state=0)
    >>> ax = plot_dct_reconstructions(CanonicalAppearanceDCT().fit(X), X.iloc[0])
    """
    row = _as_table(frame)
    coefficients = np.asarray(step.transform(row))[0]
    if np.isnan(coefficients).any():
        raise InputError(f"Row {row.index[0]} has no landmarks.")
    total = len(coefficients)
    default = [total, max(1, 2 * total // 5), max(1, total // 5)]
    counts = default if n_coefficients is None else list(n_coefficients)
    for count in counts:
        check_count(count, "n_coefficients", most=total)
    pixels = CanonicalAppearance(warp=step.warp, normalize=step.normalize)
    pixels.mesh_ = step.mesh_
    original = pixels.inverse_transform(pixels.transform(row))[0]
    rebuilt = step.inverse_transform(coefficients * (np.arange(total) < np.c_[counts]))
    pictures = np.where(step.mesh_.mask, [original, *rebuilt], np.nan)
    columns = ["pixels", *(f"DCT {count}" for count in counts)]
    return _show_grid(pictures[None], [""], columns, np.nanpercentile(pictures[0], [0.5, 99]), ax)


def _as_table(frame: pd.Series | pd.DataFrame, *, allow_faces: bool = False) -> pd.DataFrame:
    rows = check_frames(pd.DataFrame([frame]) if isinstance(frame, pd.Series) else frame)
    is_one_frame = "face" in rows and rows["face"].is_unique and _count_frames(rows) == 1
    if len(rows) > 1 and not (allow_faces and is_one_frame):
        raise InputError(f"frame must be one row, such as X.iloc[0]; got {len(rows)} rows.")
    return rows


def _count_frames(rows: pd.DataFrame) -> int:
    return len({str(names) for names in rows.filter(["image", "frame"]).to_numpy()})


def _zoom(ax: Axes, shape: np.ndarray, pixels: np.ndarray | None) -> None:
    """Show a square around the landmarks, which stays within the picture if they do."""
    low, high = shape.min(axis=0), shape.max(axis=0)
    centre, reach = (low + high) / 2, (0.5 + _MARGIN) * (high - low).max()
    if (
        pixels is not None
        and low.min() >= 0
        and (high < (size := np.array(pixels.shape[1::-1]))).all()
    ):
        reach = max(min(reach, size.min() / 2), (high - low).max() / 2)
        centre = centre.clip(reach - 0.5, size - reach - 0.5)
    x, y = centre
    ax.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), aspect="equal")


def _show_grid(pictures: np.ndarray, rows: Any, columns: Any, limits: Any, ax: Axes | None) -> Axes:
    """Show grey pictures (n_rows, n_columns, height, width) side by side, on black."""
    padded = np.pad(
        pictures.astype(float), [(0, 0), (0, 0), (4, 4), (4, 4)], constant_values=np.nan
    )
    n_rows, n_columns = padded.shape[:2]
    ax = get_axes(ax, 1.6 * n_columns + 0.6, 1.6 * n_rows + 0.4)
    mosaic = np.nan_to_num(np.hstack(np.hstack(padded)), nan=limits[0])  # type: ignore[call-overload]
    ax.imshow(mosaic, cmap="gray", vmin=limits[0], vmax=limits[1])
    ax.set_xticks((np.arange(n_columns) + 0.5) * padded.shape[3], columns)
    ax.set_yticks((np.arange(n_rows) + 0.5) * padded.shape[2], rows)
    ax.tick_params(length=0)
    return ax
