"""Everything that `AAMFitter.fit` learns, and how it fits one image."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import RBFInterpolator

from ..aam.cascade import Cascade, Fit
from ..aam.cascade_training import FINEST_RADIUS, spread_points, train_cascade
from ..aam.examples import Examples, augment, cut_out
from ..aam.identity import Identity
from ..aam.lucas_kanade import LucasKanade
from ..aam.regression import Regression
from ..aam.scanner import Scanner
from ..frames import Sources
from ..geometry.mirror import derive_mirror
from ..geometry.procrustes import (
    generalized_procrustes,
    place_in_boxes,
    to_complex,
    to_points,
)
from ..geometry.sampling import bounding_box
from ..io import iter_images
from ..schemes import scheme_for

ALGORITHMS = ("cascade", "regression", "project_out", "simultaneous")
PASSING_SCORE = 0.56
GOOD_SCORE = 0.85  # under it, another start is tried
_PERFECT_SCORE = 1.4
_MAX_POINTS = 192  # that are fitted; further landmarks are interpolated between them
_MAX_TEXTURES = 400  # that the papers' solvers learn from

# Searches of a whole image, until one finds a face: the smallest and the largest radius of a face
# as shares of the image's shorter side, and tilts in degrees.
_SEARCHES = ((1 / 17, 1 / 2, (0,)), (1 / 17, 1 / 2, (-25, 25, -50, 50)), (1 / 60, 1 / 17, (0,)))
_MIN_RADIUS = 9  # pixels
_SCALE_STEP = 1.2
_N_PROPOSALS = 20


@dataclass(frozen=True, eq=False)
class FaceModel:
    """A trained fitter. Its shapes are complex and hold the `fitted` landmarks only."""

    mean_shape: np.ndarray  # (n_landmarks, 2)
    is_face: bool  # whether the landmarks follow the named scheme that has as many
    fitted: np.ndarray  # indices of landmarks
    cascade: Cascade  # finds and judges faces for every algorithm
    levels: list[LucasKanade] | list[Regression]  # the papers' solvers, if chosen, coarse to fine
    scanner: Scanner
    identity: Identity

    @classmethod
    def train(
        cls,
        sources: Sources,
        shapes: np.ndarray,
        groups: np.ndarray,
        *,
        algorithm: str,
        n_pixels: int,
        mirror: bool,
        seed: int,
    ) -> "FaceModel":
        """Learn from annotated rows. Rows of one person share a group, numbered from 0."""
        rng, mean = np.random.default_rng(seed), generalized_procrustes(shapes)
        scheme = scheme_for(len(mean))
        partners = derive_mirror(mean, scheme.mirror if scheme else None)
        if partners is not None:
            mean = generalized_procrustes(np.array([mean, (mean * [-1, 1])[partners]]))
        fitted = spread_points(to_complex(mean), _MAX_POINTS)
        base = to_complex(generalized_procrustes(mean[None, fitted]))

        def read(rows: np.ndarray, radius: float) -> Examples:
            images = iter_images(sources.take(rows))
            cut = {i: cut_out(image, shapes[rows[i]], radius) for i, image in images}
            patches, placed = zip(*(cut[i] for i in range(len(rows))), strict=True)
            return Examples(list(patches), np.array(placed), groups[rows])

        examples = augment(
            read(np.arange(len(shapes)), FINEST_RADIUS), partners if mirror else None, rng
        )
        examples = examples._replace(shapes=np.ascontiguousarray(examples.shapes[:, fitted]))
        cascade = train_cascade(examples, base, rng)
        scanner, identity = Scanner.fit(examples, base, rng), Identity.fit(examples, cascade, rng)
        levels: list = []
        if algorithm != "cascade":
            plain = read(
                np.sort(rng.permutation(len(shapes))[:_MAX_TEXTURES]), np.sqrt(n_pixels / 5)
            )
            plain = plain._replace(shapes=plain.shapes[:, fitted])
            if algorithm == "regression":
                levels = Regression.fit_levels(plain, n_pixels, rng)
            else:
                levels = LucasKanade.fit_levels(
                    plain, n_pixels, solves_appearance=algorithm == "simultaneous"
                )
        return cls(
            mean,
            scheme is not None and partners is scheme.mirror,
            fitted,
            cascade,
            levels,
            scanner,
            identity,
        )

    def place(self, boxes: np.ndarray) -> np.ndarray:
        """Return the mean shape in each box."""
        return to_complex(place_in_boxes(to_points(self.cascade.base), boxes))

    def complete(self, shapes: np.ndarray) -> np.ndarray:
        """Return all landmarks, (..., n_landmarks, 2), of the model's shapes."""
        if len(self.fitted) < len(self.mean_shape):
            known = self.mean_shape[self.fitted]
            shapes = (
                shapes
                @ RBFInterpolator(known, np.eye(len(known)), smoothing=1e-9)(self.mean_shape).T
            )
        return to_points(shapes)

    def fit_still(self, image: np.ndarray, start: np.ndarray | None) -> Fit | None:
        """Return the best fit around a rough `start`, or anywhere without one; it may not pass."""
        if start is None:
            return next(self.search(image), None)
        fit = self.fit_from(image, start)
        if fit.score >= GOOD_SCORE or self.levels:
            return fit
        fit = _better(fit, self.restart(image, fit.shape))
        if fit.score >= PASSING_SCORE + 0.15:
            return fit
        return _better(fit, *self._search_around(image, start)[:1])

    def fit_from(self, image: np.ndarray, shape: np.ndarray, *, is_close: bool = False) -> Fit:
        """Run the chosen algorithm; from a shape that `is_close`, without its coarsest step."""
        if not self.levels:
            return self.cascade.run(image, shape, int(is_close))
        for level in self.levels[is_close:]:
            shape = level.refine(image, shape)
        return self.cascade.judge(image, shape)

    def restart(self, image: np.ndarray, shape: np.ndarray) -> Fit:
        """Fit afresh, from the mean shape with the place, size and tilt of `shape`."""
        base = self.cascade.base
        a = np.vdot(base, shape) / len(base)
        fit = self.cascade.run(image, a * base + shape.mean())
        return self._finish(image, self.cascade.run(image, fit.shape))

    def search(self, image: np.ndarray) -> Iterator[Fit]:
        """Yield the passing faces of an image: good fits, best first, and then doubtful ones."""
        side, doubtful = min(image.shape[:2]), []
        for smallest, largest, tilts in _SEARCHES:
            for fit in self._find(image, side * smallest, side * largest, tilts):
                if fit.score >= GOOD_SCORE:
                    yield self._finish(image, fit)
                elif fit.score >= PASSING_SCORE:
                    doubtful.append(fit)
        for fit in sorted(doubtful, key=lambda fit: -fit.score):
            yield self._finish(image, fit)

    def _search_around(self, image: np.ndarray, start: np.ndarray) -> list[Fit]:
        radius, centre = start.std(), start.mean()
        left, top, right, bottom = (
            max(0, round(v)) for v in bounding_box(to_points(start), radius)
        )
        part, corner = np.ascontiguousarray(image[top:bottom, left:right]), complex(left, top)
        found = self._find(part, radius / 1.6, radius * 1.5, (0, -25, 25, -50, 50))
        shapes = [fit.shape + corner for fit in found]
        return [
            self.cascade.run(image, shape)
            for shape in shapes
            if abs(shape.mean() - centre) < radius
        ][:1]

    def _find(self, image: np.ndarray, smallest: float, largest: float, tilts: tuple) -> list[Fit]:
        """Fit and rank the scanner's proposals."""
        smallest, largest = max(smallest, _MIN_RADIUS), min(largest, min(image.shape[:2]) / 2)
        if largest <= smallest:
            return []
        radii = np.exp(np.arange(np.log(largest), np.log(smallest), -np.log(_SCALE_STEP)))
        sizes = np.outer(radii, np.exp(1j * np.radians(tilts))).ravel()
        fits = []
        for a, t in zip(*self.scanner.propose(image, sizes, _N_PROPOSALS), strict=True):
            fit = self.cascade.run(image, a * self.cascade.base + t)
            if fit.score > PASSING_SCORE / 2:
                fits.append(self.cascade.run(image, fit.shape))
        return sorted(fits, key=lambda fit: -fit.score)

    def _finish(self, image: np.ndarray, fit: Fit) -> Fit:
        """Hand a face that the cascade found to the chosen algorithm."""
        return self.fit_from(image, fit.shape, is_close=True) if self.levels else fit


def to_quality(scores: np.ndarray) -> np.ndarray:
    """Map scores to the range 0 to 1, so that a fit passes from 0.5."""
    return np.interp(scores, [0, PASSING_SCORE, _PERFECT_SCORE], [0, 0.5, 1])


def _better(*fits: Fit) -> Fit:
    return max(fits, key=lambda fit: fit.score)
