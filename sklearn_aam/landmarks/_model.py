"""Everything that `AAMFitter.fit` learns, and how it fits one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

import numpy as np

from .._aam.lucas_kanade import LucasKanade
from .._aam.pose import find_axes
from .._aam.regression import Regression
from .._geometry.procrustes import nearest_pose, place_in_boxes, to_complex, to_points
from .._geometry.sampling import Image, bounding_box, crop
from .._starter import read_weights
from ..schemes import Scheme, get_scheme, scheme_for
from ._adapted_aligner import AdaptedAligner
from ._cascade_aligner import CascadeAligner
from ._face_detector import FaceDetector
from ._fit import COVERED, NO_FACE, OUT_OF_VIEW, TOO_DARK, Fit, Poses, best, failure, prominence
from ._light import DarknessCheck
from ._network_aligner import NetworkAligner, load_aligner
from ._template_detector import TemplateDetector


@dataclass(frozen=True, eq=False)
class FaceModel:
    """A trained fitter: detectors propose faces, and an aligner fits and judges them.

    Its shapes are complex and hold the `fitted` landmarks only.
    """

    mean_shape: np.ndarray  # (n_landmarks, 2)
    is_face: bool  # whether the landmarks follow the named scheme that has as many
    fitted: np.ndarray  # indices of landmarks
    interpolation: np.ndarray | None  # (n_fitted, n_landmarks), unless all are fitted
    base: np.ndarray  # the mean of the fitted landmarks: centred, of unit radius
    axes: np.ndarray  # of the head, for its pose
    detectors: tuple[FaceDetector | TemplateDetector, ...]  # in the order in which they are asked
    aligner: NetworkAligner | AdaptedAligner | CascadeAligner
    darkness: DarknessCheck
    levels: tuple[LucasKanade | Regression, ...] = ()  # a paper's solver, coarse to fine
    found_quality: float = 0.52  # stricter than passing, because a search tries many places
    good_quality: float = 2 / 3  # from it on, nothing better is looked for
    # The same two for a face that leans by over 45 degrees, as patterns more often pass for those.
    tilted_found_quality: float = 0.0
    tilted_quality: float = 2 / 3
    radii_in_box: tuple = (1 / 1.6, 1.5)  # the range of a face's radius, as shares of its box's

    @property
    def scheme(self) -> Scheme | None:
        """Return the named scheme of the landmarks, if they follow one."""
        return scheme_for(len(self.mean_shape)) if self.is_face else None

    def place(self, boxes: np.ndarray) -> np.ndarray:
        """Return the mean shape in each box."""
        return to_complex(place_in_boxes(to_points(self.base), boxes))

    def complete(self, shapes: np.ndarray) -> np.ndarray:
        """Return all landmarks, (..., n_landmarks, 2), of the model's shapes."""
        if self.interpolation is not None:
            shapes = shapes @ self.interpolation
        return to_points(shapes)

    def fit_still(self, image: Image, start: np.ndarray | None = None) -> Fit:
        """Fit the face around a rough `start`, or the main face without one."""
        if start is None:
            return self.check_light(image, self._find_main_face(image))
        if not self.levels:
            return self.check_light(image, self._align_in_box(image, start))
        fit = self._solve(image, start, self.levels)
        if fit.quality < self.good_quality:  # grey pixels lead astray from a rough start
            fit = best(fit, self._finish(image, self._align_in_box(image, start)))
        return self.check_light(image, fit)

    def follow(self, image: Image, shape: np.ndarray, *, is_close: bool = True) -> Fit:
        """Fit the face that had `shape` a moment ago, or some frames ago unless `is_close`."""
        if self.levels and is_close:
            fit = self.check_light(image, self._solve(image, shape, self.levels[1:]))
            if fit.quality >= self.good_quality:
                return fit
            return best(fit, self.follow(image, shape, is_close=False))
        fit = self.aligner.follow(image, shape, is_close=is_close)
        return self.check_light(image, self._finish(image, fit))

    def search(
        self, image: Image, known: Sequence[np.ndarray] = (), *, quick: bool = False
    ) -> list[Fit]:
        """Return a passing fit of each face but those at the `known` shapes, the main one first.

        A `quick` search is the first detector's first round only.
        """
        fits: list[Fit] = []
        for poses in islice(self._rounds(image), 1 if quick else None):
            fits += self._fit_proposals(image, poses, [*known, *self._good_shapes(fits)])
        faces = self._pick_faces(image, fits, known)
        faces = [self.check_light(image, self._finish(image, face)) for face in faces]
        return [face for face in faces if face.ok]

    def _find_main_face(self, image: Image) -> Fit:
        """Search until a round gives a good fit."""
        fits: list[Fit] = []
        for poses in self._rounds(image):
            fits += self._fit_proposals(image, poses)
            if self._good_shapes(fits):
                break
        if faces := self._pick_faces(image, fits):
            return self._finish(image, faces[0])
        nearest = best(nothing := failure(len(self.base), NO_FACE), *fits)
        return nearest if nearest.reason in (COVERED, OUT_OF_VIEW) else nothing

    def is_good(self, fit: Fit) -> bool:
        """Tell whether a search may stop at a fit."""
        return self._reaches(fit, self.good_quality, self.tilted_quality)

    def _reaches(self, fit: Fit, if_upright: float, if_tilted: float) -> bool:
        if not if_upright <= fit.quality < if_tilted:
            return fit.quality >= if_upright
        turn = nearest_pose(fit.shape, self.base)[0]
        return turn.real > abs(turn.imag)

    def _rounds(self, image: Image) -> Iterator[Poses]:
        return chain.from_iterable(detector.scan(image) for detector in self.detectors)

    def _good_shapes(self, fits: list[Fit]) -> list[np.ndarray]:
        return [fit.shape for fit in fits if self.is_good(fit)]

    def _fit_proposals(self, image: Image, poses: Poses, settled: Sequence = ()) -> list[Fit]:
        """Fit each proposal, unless it lies on a `settled` shape or on an earlier good fit."""
        fits: list[Fit] = []
        for a, t in poses:
            if not any(_covers(shape, a, t) for shape in [*settled, *self._good_shapes(fits)]):
                fits.append(self.aligner.from_proposal(image, a * self.base + t))
        return fits

    def _pick_faces(self, image: Image, fits: list[Fit], known: Sequence = ()) -> list[Fit]:
        """Return each face's best fit: good ones before doubtful ones, each by prominence."""
        faces: list[Fit] = []
        for fit in sorted(fits, key=lambda fit: -fit.quality):
            taken = [*known, *(face.shape for face in faces)]
            is_found = self._reaches(fit, self.found_quality, self.tilted_found_quality)
            if is_found and not any(_overlap(fit.shape, s) for s in taken):
                faces.append(fit)
        faces.sort(key=lambda fit: -fit.quality * prominence(fit.shape, image.shape))
        return sorted(faces, key=lambda fit: not self.is_good(fit))

    def _align_in_box(self, image: Image, start: np.ndarray) -> Fit:
        """Fit from a rough start; if that fails, search around it."""
        fit = self.aligner.from_box(image, start)
        if fit.ok:
            return fit
        radius, centre = start.std(), start.mean()
        part, corner, step = crop(image, bounding_box(to_points(start), radius), radius / 30)
        radii = [radius / step * share for share in self.radii_in_box]
        poses = [
            (step * a, step * t + complex(*corner))
            for detector in self.detectors
            for a, t in detector.propose(part, *radii)
        ]
        found = self._pick_faces(image, self._fit_proposals(image, poses))
        return best(fit, *(face for face in found if abs(face.shape.mean() - centre) < radius))

    def _solve(self, image: Image, shape: np.ndarray, levels: tuple) -> Fit:
        for level in levels:
            shape = level.refine(image, shape)
        return self.aligner.assess(image, shape)

    def _finish(self, image: Image, fit: Fit) -> Fit:
        """Hand a fitted face to the chosen paper's solver, if any; keep it if that goes astray."""
        if self.levels and fit.ok and (solved := self._solve(image, fit.shape, self.levels[1:])).ok:
            return solved
        return fit

    def check_light(self, image: Image, fit: Fit) -> Fit:
        """Fail a face that is too dark, and name darkness where it explains a failure."""
        if fit.quality >= self.darkness.clear_quality:
            return fit
        is_dark = self.darkness.is_too_dark(image, None if fit.reason == NO_FACE else fit.shape)
        return fit.failed(TOO_DARK) if is_dark else fit


@cache
def load_starter_model() -> FaceModel:
    """Return the model of the 68 points that needs no training."""
    base = load_aligner().base
    return FaceModel(
        mean_shape=to_points(base),
        is_face=True,
        fitted=np.arange(len(base)),
        interpolation=None,
        base=base,
        axes=find_axes(to_points(base), get_scheme(len(base))),
        detectors=(read_weights(FaceDetector, "detector"),),
        aligner=load_aligner(),
        darkness=DarknessCheck(clear_quality=1.0),
        found_quality=0.6,
        good_quality=0.6,
        tilted_found_quality=0.7,
        tilted_quality=0.8,
    )


def _covers(shape: np.ndarray, a: complex, t: complex) -> bool:
    """Tell whether a proposed pose is centred on a fitted face, and is not much larger."""
    radius = shape.std()
    return abs(t - shape.mean()) < radius and abs(a) < 1.5 * radius


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two shapes are too near to show two faces."""
    return abs(one.mean() - other.mean()) < 0.75 * (one.std() + other.std())
