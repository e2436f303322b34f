"""The estimator that rates AUs in a table with landmarks."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._predictions import Predictions
from ..engine._extraction import Extractor, PixelReader
from ..exceptions import InputError, TrackingWarning
from ..facs import SIDES, Timeline, find_hidden_aus
from ..facs._windows import check_widths
from ..features import CanonicalGradients
from ..features._baseline import check_baseline, iter_people, name_person
from ..features._evidence import check_ridge, choose_rows
from ..features._ridge import assign_folds
from ..frames import check_frames, get_hidden, get_training_shapes, number_people, spread_evenly
from ..landmarks._network_aligner import load_aligner
from ..metrics._formulas import average_defined
from ..predictors._ordinal.base import OrdinalPredictor
from ..schemes import find_scheme, get_scheme
from ..targets import LEVELS, Targets, au_name, au_number, check_targets, encode_levels
from ._base_learners import regress, start_head
from ._head import AUHead
from ._learning import BaseLearners, TrainingSet
from ._network import N_LANDMARKS, AUNetwork, load_au_network, locate_landmarks
from ._temporal import BLINK

_N_LOCATED = 20  # faces, on which landmarks other than the 68 are compared with those


class AUPredictor(PixelReader, OrdinalPredictor):
    """Levels of action units, from a frame table with images and landmarks.

    Each frame gets a score for each AU, on the whole face and on each side. The person's score at
    rest is subtracted, the scores are steadied over time, and thresholds turn them into a
    distribution over the levels. `predict` gives its median. An AU in a hidden region is NaN.

    `fit` starts from the starter's network. It adds ridge regressions on that network's last layer
    and on gradient histograms, as far as they help on people whom they have not seen. An AU that
    never varies in y keeps the starter's estimate or, lacking one, is NaN, with a warning.

    Parameters
    ----------
    baseline : {None, "neutral", "median"}, default=None
        Each person's face at rest: not used, the mean of their rows marked `neutral`, or the median
        of their rows in which an AU is near its lowest. Without `subject`, a clip is a person.
    causal : bool, default=False
        Use no later frame, but for the baseline.
    pretrained : bool, default=True
        False learns from the given rows alone.
    levels : array-like, optional
        All levels, from low to high. By default 0 to 5 for the starter's AUs, unless y holds only 0
        and 1; otherwise the values in y.
    seconds : float or sequence of float, default=(0.1, 0.5)
        The widths of the averages over time that `fit` may draw on, as in `TemporalContext`.
    alpha, max_samples
        As in `AUEvidence`.
    between_subjects : float, optional
        As in `AUEvidence`. By default 0.5, or 0.05 with a baseline.
    stiffness, radius, memory, n_jobs
        As in `CanonicalGradients`.

    Attributes
    ----------
    classes_, thresholds_, output_names_
        As in `OrdinalCLM`.
    mix_ : DataFrame
        For each AU, the weights of the `starter`, its `last_layer` and the `gradients`.

    Examples
    --------
    >>> from sklearn_aam import AUPredictor, datasets
    >>> X, y = datasets.make_faces(n_subjects=3, n_frames=20, random_state=0)
    >>> AUPredictor().fit(X, y[["AU04", "AU12"]]).predict(X).shape
    (60, 2)
    """

    link, rule = "logit", "median"
    gradients_: Any  # a fitted CanonicalGradients; None in the starter

    def __init__(
        self,
        baseline: str | None = None,
        *,
        causal: bool = False,
        pretrained: bool = True,
        levels: Any = None,
        seconds: float | Sequence[float] = (0.1, 0.5),
        alpha: float = 0.3,
        between_subjects: float | None = None,
        max_samples: int = 10_000,
        stiffness: float = 0.1,
        radius: int = 56,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.baseline = baseline
        self.causal = causal
        self.pretrained = pretrained
        self.levels = levels
        self.seconds = seconds
        self.alpha = alpha
        self.between_subjects = between_subjects
        self.max_samples = max_samples
        self.stiffness = stiffness
        self.radius = radius
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Learn from the rows that have landmarks and, for each AU, a label and a clear view."""
        between = self.between_subjects
        between = (0.5 if self.baseline is None else 0.05) if between is None else between
        check_ridge(self.alpha, between, self.max_samples)
        widths = check_widths(self.seconds)
        check_baseline(check_frames(X, needs=["image"]), self.baseline)
        targets = check_targets(y, X=X, allow_text=True)
        targets.check_absent()
        self.output_names_, self.output_ndim_ = targets.names, 1 if targets.is_1d else 2
        ranks = self._encode(targets, y, self._choose_levels(targets))
        ranks, rows = choose_rows(X, ranks, targets.names, self.max_samples)
        self.gradients_ = CanonicalGradients(stiffness=self.stiffness, radius=self.radius).fit(X)
        self.n_landmarks_ = self.gradients_.n_landmarks_
        self.network_ = self._adopt_network(X) if self.pretrained else None
        start = start_head(self.network_, self.output_names_, self._get_levels(), widths)
        learners = self._fit_learners(X, ranks, rows, start, between)
        training_set = TrainingSet(X, ranks, self._get_levels(), self.baseline, self.causal)
        self.head_ = training_set.fit(start, learners)
        if unknown := ", ".join(self.never_coded_):
            message = f"y shows fewer than two levels of {unknown}, so the model predicts NaN."
            warnings.warn(message, stacklevel=2)
        return self

    def get_starter(self) -> "AUPredictor | None":
        """Return the predictor that `fit` started from, for the same outputs; None if none."""
        check_is_fitted(self)
        head = start_head(self.network_, self.output_names_, self._get_levels())
        if np.isnan(head.rest).all():
            return None
        starter = copy(self)
        starter.gradients_, starter.head_ = None, head
        return starter

    @property
    def thresholds_(self) -> np.ndarray:  # type: ignore[override]
        """Where `predict_latent` is cut into levels."""
        return self._per_output(self.head_.thresholds)

    @property
    def never_coded_(self) -> list[str]:  # type: ignore[override]
        """The outputs that neither y nor the starter taught."""
        return list(compress(self.output_names_, np.isnan(self.head_.rest)))

    @property
    def mix_(self) -> pd.DataFrame:
        """The weight of each learner."""
        if self.network_ is None:
            return pd.DataFrame({"gradients": self.head_.mix[-1]}, self.output_names_)
        names = ["starter", "last_layer", "gradients"][: len(self.head_.mix)]
        return pd.DataFrame(self.head_.mix.T, self.output_names_, names)

    def _choose_levels(self, targets: Targets) -> Any:
        """Give the starter's AUs all their levels, even if a few codes do not show them."""
        numbers = set(map(au_number, targets.names))
        is_numeric = self.levels is None and targets.categories is None
        if not (is_numeric and self.pretrained and numbers & {*load_au_network().aus, BLINK}):
            return self.levels
        found = encode_levels(targets)[1]
        is_presence = found.max() == 1 or found.dtype == bool
        return np.union1d(found, LEVELS[:2] if is_presence else LEVELS).astype(found.dtype)

    def _adopt_network(self, X: pd.DataFrame) -> AUNetwork:
        """Return the starter's network, fit for the table's landmarks."""
        rows, shapes = get_training_shapes(X)
        if find_scheme(shapes) is get_scheme(N_LANDMARKS):
            return load_au_network()
        chosen, count = X.iloc[rows[spread_evenly(len(rows), _N_LOCATED)]], self.n_landmarks_
        layout = np.median(self._extract(chosen, Extractor(locate_landmarks, count, 2 * count)), 0)
        return replace(load_au_network(), aligner=load_aligner(), layout=layout.reshape(-1, 2))

    def _fit_learners(
        self, X: pd.DataFrame, ranks: np.ndarray, rows: np.ndarray, start: AUHead, between: float
    ) -> BaseLearners:
        """Fit the regressions on `rows`, and score every row without its person."""
        extractor, is_small = self._extract_all(), len(X) <= self.max_samples
        features = self._extract(X if is_small else X.iloc[rows], extractor)
        people = number_people(X)
        folds = assign_folds(people, rows)
        coef, offsets = regress(
            features[rows] if is_small else features,
            start,
            self.gradients_,
            ranks=ranks[rows],
            people=people[rows],
            folds=folds[rows],
            alpha=self.alpha,
            between_subjects=between,
        )
        n_sides = coef.shape[1] - 1 - folds[rows].max()
        weights = coef[:, n_sides:].reshape(-1, extractor.n_features).T
        sums = features @ weights if is_small else self._extract(X, extractor.weigh(weights))
        scores = sums.reshape(len(X), *offsets[:, n_sides:].shape) + offsets[:, n_sides:]
        held_out = scores[np.arange(len(X)), :, folds]
        held_out = np.where(find_hidden_aus(X, self.output_names_)[:, None], np.nan, held_out)
        return BaseLearners(coef[:, :n_sides], offsets[:, :n_sides], held_out)

    def _extract_all(self) -> Extractor:
        """Return the extractor of all that the scores are linear in."""
        parts = [part._extractor() for part in (self.network_, self.gradients_) if part is not None]
        n_features = sum(part.n_features for part in parts)
        return Extractor(partial(_extract_each, parts), self.n_landmarks_, n_features, np.float32)

    def _extractor(self) -> Extractor:
        extractor, coef = self._extract_all(), np.concatenate(self.head_.coef)
        # The starter's own head weighs only the first features, which are the network's scores.
        return extractor.weigh(np.pad(coef, [(0, 0), (0, extractor.n_features - coef.shape[1])]).T)

    def _context(self) -> tuple[float, float]:
        if self.baseline == "median":
            return np.inf, np.inf
        return self.head_.temporal.reach, 0 if self.causal else self.head_.temporal.reach

    def _rate(self, X: pd.DataFrame, *, per_side: bool) -> np.ndarray:
        """Return the latent values, with axes (frame, side, AU)."""
        check_is_fitted(self)
        check_baseline(X, self.baseline)
        head, timeline, rest = self.head_, Timeline.of(X), None
        scores = head.score(self._read(X), get_hidden(X), per_side)
        if self.baseline:
            rest = np.empty(scores.shape)
            for rows, resting in iter_people(X, self.baseline):
                rest[rows] = self._find_rest(scores[resting], f"{name_person(X, rows[0])}: the")
            rest = rest[timeline.rows]
        latent = head.rate(scores[timeline.rows], rest, timeline.clock, causal=self.causal)
        return latent[np.argsort(timeline.rows)]

    def _find_rest(self, resting: np.ndarray, whose: str) -> np.ndarray:
        """Return one person's scores at rest, and warn if their neutral frames do not look so."""
        head = self.head_
        if self.baseline == "median":
            return head.take_resting_median(resting)
        rest = average_defined(resting)
        if shown := ", ".join(compress(self.output_names_, head.find_unrest(rest[0]))):
            warnings.warn(
                f"{whose} frames marked 'neutral' do not look at rest, as they show {shown}. Only "
                "what resting faces differ by is removed. Mark other frames, if there are any.",
                TrackingWarning,
                stacklevel=4,
            )
        return rest

    def _latent(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        latent = self._rate(X, per_side=False)[:, 0]
        return latent, np.ones((1, latent.shape[1]))

    def _grade(self, latent: np.ndarray) -> Predictions:
        """Return the levels of the whole face, and the mean levels of any sides."""
        levels = self._get_levels()
        if levels.dtype.kind not in "biuf":
            raise InputError(f"Levels must be numbers; the model's are {levels.tolist()}.")
        below = expit(self.head_.edges - latent[..., None])
        whole, *sides = (below[..., 1:] - below[..., :-1]).swapaxes(0, 1)
        ranks = (below[:, 0, :, 1:] < 0.5).sum(axis=2)
        median = np.where(np.isnan(whole[..., 0]), np.nan, levels[ranks])
        return Predictions.from_distributions(whole.swapaxes(0, 1), levels)._replace(
            level=median, **{name: side @ levels for name, side in zip(SIDES, sides, strict=False)}
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _extract_each(extractors: list[Extractor], image: Any, shape: np.ndarray) -> np.ndarray:
    return np.concatenate([extract(image, shape) for extract in extractors], dtype=np.float32)


def make_starter_predictor(baseline: str | None, *, causal: bool) -> AUPredictor:
    """Return an `AUPredictor` that is the starter's network alone, with blinks as AU45."""
    starter = AUPredictor(baseline, causal=causal)
    starter.network_, starter.gradients_ = load_au_network(), None
    starter.output_names_ = list(map(au_name, [*starter.network_.aus.tolist(), BLINK]))
    starter.output_ndim_, starter.n_landmarks_ = 2, N_LANDMARKS
    starter.classes_ = np.tile(LEVELS, (len(starter.output_names_), 1))
    starter.head_ = start_head(starter.network_, starter.output_names_, np.array(LEVELS))
    return starter
