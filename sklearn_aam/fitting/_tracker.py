"""Following one person from frame to frame."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..aam.cascade import Fit
from ..aam.cascade_training import nearness
from ..aam.identity import Look
from ..aam.pose import head_pose
from ..exceptions import InputError
from ..frames import BOX_COLUMNS, get_boxes
from ..io import read_image
from ..schemes import scheme_for
from ._model import PASSING_SCORE, FaceModel, to_quality

_SAME_PERSON = 0.47  # the largest `Look.distance` from one frame to the next, or after a loss
_SKIP_ALLOWANCE = 0.04  # added for each frame skipped, up to a limit:
_MAX_ALLOWANCE_IN_PLACE, _MAX_ALLOWANCE_ELSEWHERE = 0.6, 0.08
_NEW_LOOK = 0.22  # a look this far from the last one remembered is remembered too
_MAX_LOOKS = 64
_MAX_SEARCH_PAUSE = 10  # frames between searches for someone long gone
_STILLNESS = 0.012  # radii of the face: movements much smaller than this are taken for noise


class FrameFit(NamedTuple):
    """The result for one frame, as in the columns that `AAMFitter.transform` writes."""

    landmarks: np.ndarray
    fit_ok: bool
    fit_quality: float
    head_roll: float
    head_yaw: float
    head_pitch: float


def describe_fits(
    model: FaceModel, shapes: np.ndarray, scores: np.ndarray
) -> dict[str, np.ndarray]:
    """Return `FrameFit`'s other fields for landmarks, which are NaN where the fit failed."""
    scheme = scheme_for(len(model.mean_shape)) if model.is_face else None
    pose = head_pose(shapes, model.mean_shape, scheme)
    values = ~np.isnan(shapes[:, 0, 0]), to_quality(scores), *pose.T
    return dict(zip(FrameFit._fields[1:], values, strict=True))


class Tracker:
    """Follows one person through frames that arrive one at a time; made by `AAMFitter.tracker`.

    It remembers how the person has looked. While they are hidden, frames fail, whoever else is in
    view; when they return, the track resumes.
    """

    def __init__(self, model: FaceModel) -> None:
        self._model = model
        near = nearness(model.cascade.base, 0.15)
        self._neighbours = near / near.sum(axis=1, keepdims=True)
        self._frame = -1
        self._shape: np.ndarray | None = None  # the last good one
        self._shown: np.ndarray | None = None  # the previous frame's steadied shape, if it passed
        self._looks: list[Look] = []  # the latest comes last
        self._last_seen = self._next_search = 0

    def update(self, image: np.ndarray | str, box: ArrayLike | None = None) -> FrameFit:
        """Fit the next frame.

        Parameters
        ----------
        image : ndarray or path-like
            The frame.
        box : (left, top, right, bottom), optional
            A rough box around the landmarks of the person to follow from now on.

        Returns
        -------
        FrameFit
            Its `landmarks`, of shape (n_landmarks, 2), are NaN unless `fit_ok`.
        """
        start = None
        if box is not None:
            if np.shape(box) != (4,):
                raise InputError(f"box must be (left, top, right, bottom); got {box!r}.")
            start = self._model.place(get_boxes(pd.DataFrame([box], ["box"], BOX_COLUMNS)))[0]
        shape, score = self.step(read_image(image), self._frame + 1, start)
        landmarks = self._model.complete(shape[None])
        columns = describe_fits(self._model, landmarks, np.array([score]))
        return FrameFit(landmarks[0], *(values.item() for values in columns.values()))

    def step(
        self,
        image: np.ndarray,
        frame: int,
        start: np.ndarray | None = None,
        *,
        may_search: bool = True,
    ) -> tuple[np.ndarray, float]:
        """Return the model's shape (NaN if it fails) and score for a frame, for `transform`."""
        n_skipped, self._frame = max(0, abs(frame - self._frame) - 1), frame
        if start is not None:
            fit = self._model.fit_still(image, start)
            score = fit.score if fit else 0.0
            if fit and score >= PASSING_SCORE:
                look = self._model.identity.look(image, fit)
                if not self._is_familiar(look, _SAME_PERSON):
                    self._looks.clear()
                return self._accept(fit, look, n_skipped)
            return self._fail(score)
        score = 0.0
        if self._shape is not None:
            fit = self._model.follow(image, self._shape, is_close=n_skipped == 0)
            limit = _SAME_PERSON + min(_SKIP_ALLOWANCE * n_skipped, _MAX_ALLOWANCE_IN_PLACE)
            if (score := fit.score) >= PASSING_SCORE:
                if self._is_familiar(look := self._model.identity.look(image, fit), limit):
                    return self._accept(fit, look, n_skipped)
                score = 0.0
        if may_search and frame >= self._next_search:
            self._next_search = frame + min((frame - self._last_seen) // 4, _MAX_SEARCH_PAUSE)
            limit = _SAME_PERSON + min(_SKIP_ALLOWANCE * n_skipped, _MAX_ALLOWANCE_ELSEWHERE)
            for fit in self._model.search(image):
                look = self._model.identity.look(image, fit)
                if fit.score >= PASSING_SCORE and (
                    not self._looks or self._is_familiar(look, limit)
                ):
                    return self._accept(fit, look, n_skipped)
        return self._fail(score)

    def resume(self, image: np.ndarray, frame: int, shape: np.ndarray) -> None:
        """Carry on from a shape that is known to be right."""
        fit = self._model.cascade.judge(image, shape)
        self._frame, self._next_search, self._shown = frame, frame, None
        self._accept(fit, self._model.identity.look(image, fit), 0)

    def _is_familiar(self, look: Look, limit: float) -> bool:
        return any(look.distance(known) <= limit for known in reversed(self._looks))

    def _accept(self, fit: Fit, look: Look, n_skipped: int) -> tuple[np.ndarray, float]:
        if len(self._looks) > 1 and self._looks[-1].distance(self._looks[-2]) < _NEW_LOOK:
            self._looks.pop()
        self._looks.append(look)
        if len(self._looks) > _MAX_LOOKS:  # thin them out, over the whole track
            del self._looks[1:-1:2]
        self._shape, self._last_seen = fit.shape, self._frame
        self._shown = (
            fit.shape if self._shown is None or n_skipped else self._steady(self._shown, fit.shape)
        )
        return self._shown, fit.score

    def _steady(self, previous: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Follow real movement at once, and damp what is no more than noise, part by part."""
        base, movement = self._model.cascade.base, shape - previous
        noise = (_STILLNESS * abs(np.vdot(base, shape)) / len(base)) ** 2
        energy = self._neighbours @ np.abs(movement) ** 2
        return shape - movement * (0.9 * noise**2 / (energy**2 + noise**2))

    def _fail(self, score: float) -> tuple[np.ndarray, float]:
        self._shown = None
        return np.full(len(self._model.fitted), complex(np.nan, np.nan)), min(
            score, 0.99 * PASSING_SCORE
        )
