"""Where on the face a model looks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from scipy.ndimage import gaussian_filter
from scipy.spatial import Delaunay
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion
from sklearn.utils.validation import check_is_fitted

from .._geometry.mesh import Mesh
from .._geometry.procrustes import fit_similarity, to_complex, to_points
from .._steps import split_model
from ..action_units import AUPredictor
from ..datasets import make_faces
from ..exceptions import InputError
from ..features import (
    AUEvidence,
    CanonicalAppearance,
    CanonicalAppearanceDCT,
    CanonicalGradients,
    CombinedAAMParams,
    NeutralBaseline,
    SimilarityNormalizedShape,
    TemporalContext,
)
from ..frames import get_landmarks
from ..landmarks._network_aligner import load_aligner
from ..schemes import find_scheme
from ..targets import standardize_au
from ._common import GREY, choose, get_axes

_LONGEST_ARROW = 0.3  # in root-mean-square radii of the face, like all lengths here
_SPACING = 0.16  # between the spots that are blurred
_SPOT, _BLUR = 0.16, 0.15  # a spot's radius and the blur's standard deviation
_N_FACES, _N_FRAMES = 4, 20


def plot_weights(model: Any, au: str | int, *, ax: Axes | None = None) -> Axes:
    """Show where on the mean face one AU is read.

    Arrows show the movement of each landmark that raises the AU's score. Red pixels raise it when
    they are brighter, and blue ones when they are darker. Discs show the squared weights on
    each cell of gradient histograms or, for the starter and models trained from it, how far the
    score moves when that spot of a drawn face is blurred. Each kind has its own scale.

    Parameters
    ----------
    model : Pipeline or search
        The starter, a fitted `make_au_pipeline`, or a pipeline in which `AUDetector` or
        `OrdinalCLM` directly follows our feature steps.
    au : str or int
        The AU.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
        The face is as in a photograph, with the subject's right on the left.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_aam import AUDetector, SimilarityNormalizedShape, datasets
    >>> X, y = datasets.make_faces(n_subjects=3, n_frames=20, random_state=0)
    >>> model = make_pipeline(SimilarityNormalizedShape(), AUDetector()).fit(X, y)
    >>> plot_weights(model, 12).get_title()
    'AU12'
    """
    *steps, predictor = split_model(model)
    check_is_fitted(predictor)
    if isinstance(predictor, AUPredictor):
        step, names = predictor.gradients_, predictor.output_names_
        coef = predictor.head_.coef[0] if predictor.network_ is None else None
    else:
        step, names, coef = _find_linear_model(steps, predictor)
    (name,) = choose(names, [au])
    parts = [] if coef is None else list(_split(step, coef[names.index(name)]))
    ax = get_axes(ax, 4, 4.4)
    if coef is None:
        _draw_discs(ax, *_measure_sensitivity(predictor, names.index(name)))
    shapes = [_DRAWERS[type(part)](ax, part, weights) for part, weights in parts]
    _draw_outline(ax, shapes[0] if shapes else to_points(load_aligner().base))
    ax.set(title=name, xlim=(-1.7, 1.7), ylim=(1.7, -1.85), aspect="equal")
    ax.set_axis_off()
    return ax


def _find_linear_model(steps: list[Any], predictor: Any) -> tuple[Any, list[str], np.ndarray]:
    """Return a feature step, the outputs' names, and their weights on the step's columns."""
    for step in steps:
        while isinstance(step, NeutralBaseline | TemporalContext):
            step = step.step_
        if isinstance(step, AUEvidence):
            return step.step_, step.output_names_, step.coef_[0]
    if not (steps and hasattr(predictor, "coef_") and hasattr(predictor, "output_names_")):
        raise InputError("model must be a fitted pipeline of feature steps and a linear predictor.")
    return steps[-1], predictor.output_names_, np.atleast_2d(predictor.coef_)


def _split(step: Any, weights: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield each plain feature step within `step`, with the weights on its columns."""
    if isinstance(step, FrozenEstimator):
        yield from _split(step.estimator, weights)
    elif isinstance(step, NeutralBaseline | TemporalContext):
        n_features = len(step.step_.get_feature_names_out())
        yield from _split(step.step_, weights.reshape(-1, n_features).sum(axis=0))
    elif isinstance(step, FeatureUnion):
        parts = [part for _, part in step.transformer_list if part != "drop"]
        ends = np.cumsum([len(part.get_feature_names_out()) for part in parts])
        for part, own in zip(parts, np.split(weights, ends[:-1]), strict=True):
            yield from _split(part, own)
    elif type(step) in _DRAWERS:
        yield step, weights
    else:
        raise InputError(f"The columns of {type(step).__name__} have no place on the face.")


def _draw_shape(ax: Axes, step: SimilarityNormalizedShape, weights: np.ndarray) -> np.ndarray:
    _draw_arrows(ax, step.base_shape_, weights.reshape(2, -1).T)
    return step.base_shape_


def _draw_appearance(ax: Axes, step: Any, weights: np.ndarray) -> np.ndarray:
    # The DCT is orthonormal, so its inverse also turns weights on it into weights on pixels.
    return _draw_picture(ax, step.mesh_, step.inverse_transform([weights])[0])


def _draw_combined(ax: Axes, step: CombinedAAMParams, weights: np.ndarray) -> np.ndarray:
    of_shape, of_texture = np.split(weights @ step.model_.components, [step.base_shape_.size])
    _draw_arrows(ax, step.base_shape_, of_shape.reshape(-1, 2))
    return _draw_picture(ax, step.mesh_, step.mesh_.unmask(of_texture))


def _draw_gradients(ax: Axes, step: CanonicalGradients, weights: np.ndarray) -> np.ndarray:
    shape = np.full((step.n_landmarks_, 2), np.nan)
    shape[step.points_] = step.base_shape_
    cells, cell = np.unique(step.positions_, axis=0, return_inverse=True)
    _draw_discs(ax, cells, np.bincount(cell.ravel(), weights**2))
    return shape


def _draw_discs(ax: Axes, centres: np.ndarray, values: np.ndarray) -> None:
    size, place = 0.97 * _SPACING, {"offsets": centres, "offset_transform": ax.transData}
    ax.add_collection(
        EllipseCollection(size, size, 0, units="xy", cmap="Oranges", array=values, **place)
    )


def _draw_arrows(ax: Axes, shape: np.ndarray, arrows: np.ndarray) -> None:
    scale = (np.linalg.norm(arrows, axis=1).max() or 1) / _LONGEST_ARROW
    ax.quiver(
        *shape.T, *arrows.T, angles="xy", scale_units="xy", scale=scale, width=0.006, zorder=3
    )


def _draw_picture(ax: Axes, mesh: Mesh, picture: np.ndarray) -> np.ndarray:
    centre = mesh.shape.mean(axis=0)
    radius = np.sqrt(mesh.shape.var(axis=0).sum())
    (left, top), (right, bottom) = ([[0, 0], picture.shape[::-1]] - centre - 0.5) / radius
    limit = np.abs(picture[mesh.mask]).max() or 1
    masked = np.where(mesh.mask, picture, np.nan)
    ax.imshow(masked, "RdBu_r", vmin=-limit, vmax=limit, extent=(left, right, bottom, top))
    return (mesh.shape - centre) / radius


def _draw_outline(ax: Axes, shape: np.ndarray) -> None:
    """Draw the regions of a named scheme, or else the mesh."""
    if (scheme := find_scheme(shape)) is None:
        ax.triplot(*shape.T, Delaunay(shape).simplices, color=GREY, linewidth=0.4, alpha=0.5)
        return
    for name, points in scheme.regions.items():
        is_closed = name.endswith(("eye", "lips"))
        ax.plot(*shape[np.r_[points, points[:is_closed]]].T, color=GREY, linewidth=0.9)


# Each draws a step's weights, and returns its mean shape.
_DRAWERS: dict[type, Any] = {
    SimilarityNormalizedShape: _draw_shape,
    CanonicalAppearance: _draw_appearance,
    CanonicalAppearanceDCT: _draw_appearance,
    CombinedAAMParams: _draw_combined,
    CanonicalGradients: _draw_gradients,
}


def _measure_sensitivity(predictor: Any, output: int) -> tuple[np.ndarray, np.ndarray]:
    """Return spots (n, 2) on the starter's base shape, and how far blurring each moves a score.

    `predictor` is an `AUPredictor` with the starter's network. The measure is a mean square.
    """
    base, describe = to_points(load_aligner().base), predictor._extractor()
    spots = (np.arange(-7, 8) + 1j * np.arange(-10, 10)[:, None]).ravel() * _SPACING
    spots = spots[np.hypot(spots.real / 1.3, (spots.imag + 0.05) / 1.6) < 1]
    X, y = make_faces(_N_FACES, _N_FRAMES, random_state=0)
    # Each person is shown where the AU is strongest or, if it is not drawn, the whole face.
    strength = y.get(standardize_au(predictor.output_names_[output]), y.sum(axis=1))
    chosen = X.loc[strength.groupby(X["subject"]).idxmax()]
    changes = []
    for picture, shape in zip(chosen["image"], get_landmarks(chosen), strict=True):
        a, t = fit_similarity(base, shape)
        if (layout := predictor.network_.layout) is not None:
            shape = to_points(a * to_complex(layout) + t)
        grey = picture.mean(axis=2)
        blurring = gaussian_filter(grey, _BLUR * abs(a)) - grey
        rows, columns = np.indices(grey.shape)
        places = ((columns + 1j * rows - t) / a).astype(np.complex64)
        masks = (abs(places - spot) < _SPOT for spot in [np.inf, *spots])
        scores = [describe((grey + m * blurring).astype(np.uint8), shape)[output] for m in masks]
        changes.append(np.subtract(scores[1:], scores[0]))
    return to_points(spots), np.mean(np.square(changes), axis=0)
