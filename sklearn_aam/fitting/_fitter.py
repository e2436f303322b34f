"""The estimator that turns pixels into landmarks."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from .. import frames
from .._parameters import check_count, check_option
from ..cache import cached, fingerprint
from ..engine._engine import Setup
from ..engine._records import stack_features, tabulate
from ..engine._scheduler import Scheduler
from ..engine._tables import iter_records
from ..exceptions import InputError
from ..landmarks._cascade_aligner import CascadeAligner
from ..landmarks._model import FaceModel, load_starter_model
from ..landmarks._training import MAX_TEXTURES, PAPERS_ALGORITHMS, train_from_starter, train_model
from ..targets import check_same_rows
from ..tracking._settings import TrackingSettings
from ._tracker import Tracker

_MAX_TRAINING_FRAMES = 2_000


class AAMFitter(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Find, fit and track faces: with the starter's 68 points, or with those of annotated frames.

    Parameters
    ----------
    algorithm : {"auto", "cascade", "regression", "project_out", "simultaneous"}, default="auto"
        How a shape is fitted.

        - "auto" or "cascade": by the starter's networks and, if there are annotated rows, by a
          cascade of regressions that is learnt from those. The most accurate on new people.
        - "regression": the intensity paper's update of combined parameters from grey differences.
        - "project_out": the pain paper's inverse compositional gradient descent.
        - "simultaneous": the same, solving for appearance at every step.

        The last three suit people that the model was trained on. The default finds and judges
        their faces.
    pretrained : bool, default=True
        Whether to build on the starter, which needs no annotated row. With False, landmarks are
        learnt from the annotated rows alone.
    annotations : {"ignore", "keep"}, default="ignore"
        What `transform` does with landmarks that are already in the table. With "keep", the pain
        paper's protocol, they stay as given and correct the frames between them. That lets test
        annotations into a cross-validation.
    mirror : bool, default=True
        Whether to train on mirrored copies too, where the mean shape is symmetric.
    n_pixels : int, default=27000
        The size of the finest texture of "project_out" and "simultaneous"; "regression" uses a
        quarter of it.
    memory : path-like or joblib.Memory, optional
        Where to store the trained model and each sequence's track, so that a search computes them
        once.
    n_jobs : int, optional
        How many stretches of video, or batches of stills, to fit at once, through joblib.
    progress : bool, default=True
        Whether work that takes over two seconds shows a bar, in a terminal or a notebook.
    random_state : int, RandomState or None, default=0
        Seeds training. `transform` is deterministic.

    Attributes
    ----------
    mean_shape_ : ndarray of shape (n_landmarks, 2)
        Centred, and of unit root-mean-square radius.
    n_landmarks_ : int
        The number of landmarks.
    model_, tracking_ : object
        The trained arrays, and the settings of tracking.

    Examples
    --------
    >>> from sklearn_aam.datasets import make_faces
    >>> X, _ = make_faces(n_subjects=4, n_frames=20, random_state=0)
    >>> is_new = X["subject"] == X["subject"].iloc[-1]
    >>> fitter = AAMFitter().fit(X[~is_new])
    >>> fitted = fitter.transform(X.loc[is_new, ["image", "sequence", "frame"]])
    >>> fitted.filter(regex="^[xy]_").shape, bool(fitted["fit_ok"].all())
    ((20, 136), True)
    """

    def __init__(
        self,
        algorithm: str = "auto",
        *,
        pretrained: bool = True,
        annotations: str = "ignore",
        mirror: bool = True,
        n_pixels: int = 27_000,
        memory: Any = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.algorithm = algorithm
        self.pretrained = pretrained
        self.annotations = annotations
        self.mirror = mirror
        self.n_pixels = n_pixels
        self.memory = memory
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn from the rows of the frame table `X` that have landmarks; `y` is not used.

        Of more than 2,000 such rows, an even spread is read. With none, the fitter has the
        starter's 68 points, and the papers' algorithms learn from frames that the starter marks.
        """
        check_option(self.algorithm, "algorithm", ("auto", "cascade", *PAPERS_ALGORITHMS))
        check_option(self.annotations, "annotations", ("ignore", "keep"))
        check_scalar(self.pretrained, "pretrained", (bool, np.bool_))
        check_scalar(self.mirror, "mirror", (bool, np.bool_))
        check_count(self.n_pixels, "n_pixels", least=500, most=250_000)
        frames.check_frames(X, needs=["image"])
        if y is not None and len(y) != len(X):
            raise InputError(f"X has {len(X)} rows and y has {len(y)}; they must be equally long.")
        check_same_rows(X, y)
        if not self.pretrained or _has_annotations(X):
            rows, shapes = frames.get_training_shapes(X, for_fitter=True)
            chosen = frames.spread_evenly(len(rows), _MAX_TRAINING_FRAMES)
            X = X.iloc[rows[chosen]]
            options = {"pretrained": self.pretrained, "mirror": self.mirror}
            return self._train(train_model, X, shapes[chosen], _group_by_person(X), **options)
        if self.algorithm not in PAPERS_ALGORITHMS:
            return self._adopt(load_starter_model())
        X = X.iloc[frames.spread_evenly(len(X), MAX_TEXTURES)]
        return self._train(train_from_starter, X, frames.get_boxes(X))

    def _learns_from(self, X: pd.DataFrame) -> bool:
        """Tell whether `fit` depends on `X`. If not, cross-validation tracks only once."""
        return not self.pretrained or self.algorithm in PAPERS_ALGORITHMS or _has_annotations(X)

    def _train(
        self, train: Callable, X: pd.DataFrame, *arrays: np.ndarray, **options: bool
    ) -> Self:
        seed = check_random_state(self.random_state).randint(2**31)
        settings = {"algorithm": self.algorithm, "n_pixels": self.n_pixels, "seed": seed, **options}
        key = "" if self.memory is None else fingerprint(settings, load_starter_model())
        # The products are small: more threads gain nothing, and would change the rounding.
        with threadpool_limits(1):
            train = partial(train, **settings)
            return self._adopt(cached(self.memory, train, key, frames.get_sources(X), *arrays))

    def _adopt(self, model: FaceModel) -> Self:
        self.model_, self.mean_shape_ = model, model.mean_shape.copy()
        self.n_landmarks_ = len(model.mean_shape)
        is_cheap = isinstance(model.aligner, CascadeAligner)  # so that keeping a fit saves nothing
        self.tracking_ = TrackingSettings(max_kept=0 if is_cheap else 3)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the frame table `X` with fitted landmarks.

        The other fields of `FrameFit` are added as columns. A failed frame has NaN landmarks and a
        `fit_reason`. A `TrackingWarning` tells of other people, and of badly tracked clips.
        """
        return self._track(X)[0]

    def tracker(self) -> Tracker:
        """Return a `Tracker` for frames that arrive one at a time, as from a camera."""
        return Tracker(self._set_up())

    def _set_up(self, **options: Any) -> Setup:
        check_is_fitted(self, "model_")
        check_option(self.annotations, "annotations", ("ignore", "keep"))
        keeps = self.annotations == "keep" and not options.get("all_faces")
        for extractor in options.get("extractors", ()):
            if extractor.n_landmarks != self.n_landmarks_:
                raise InputError(
                    f"The fitter gives {self.n_landmarks_} landmarks, but a later step was fitted "
                    f"on {extractor.n_landmarks}. Fit the steps together."
                )
        return Setup(self.model_, self.tracking_, keeps, **options)

    def _schedule(self, n_jobs: int | None = None) -> Scheduler:
        return Scheduler(self.memory, self.n_jobs if n_jobs is None else n_jobs, self.progress)

    def _track(
        self, X: pd.DataFrame, n_jobs: int | None = None, **options: Any
    ) -> tuple[pd.DataFrame, list[np.ndarray]]:
        """Return the fitted table, and the features of any `extractors` among the options."""
        setup = self._set_up(**options)
        X = setup.ignore_choices(X)
        records = sorted(iter_records(setup, X, self._schedule(n_jobs)), key=attrgetter("row"))
        return tabulate(setup, X, records), stack_features(setup, records)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output is always a frame table."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def starter_fitter() -> AAMFitter:
    """Return `AAMFitter()` as it is after fitting a table without annotations."""
    return AAMFitter()._adopt(load_starter_model())


def _has_annotations(X: pd.DataFrame) -> bool:
    return frames.has_landmark_columns(X.columns) and not np.isnan(frames.get_annotations(X)).all()


def _group_by_person(X: pd.DataFrame) -> np.ndarray:
    """Return a number per person; if too few are named, per tenth of the rows."""
    if 2 <= (people := frames.number_people(X)).max() < len(X) - 1:
        return people
    return np.arange(len(X)) * min(len(X), 10) // len(X)
