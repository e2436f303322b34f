"""One linear SVM for each AU."""

import warnings
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import lru_cache
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..._parameters import check_count, check_number
from ...exceptions import InputError
from ...targets import Targets, au_number, encode_levels
from .._base import Predictor, check_groups, to_labels, weigh_classes
from .._default_scores import score_accuracy, score_ranking
from .._linalg import take_rows, to_row_space
from .calibration import N_BLOCKS, calibrate, guess_groups, split_blocks
from .solver import Solver, SVMProblem, SVMSolution


class AUDetector(ClassifierMixin, Predictor):
    """One linear SVM for each AU; any level above 0 is present.

    With the sign s = ±1 of each coded row, it minimises what `LinearSVC(C=C)` does, on X as given:
    `(|coef|² + intercept²) / 2 + C * sum(class_weight * max(0, 1 - s * (x @ coef + intercept))²)`.
    An AU that is never, or always, present in training is predicted so.

    A 1-D y with two values is a pair of classes, as usual in scikit-learn. With more values, or as
    a Series named like an AU, it holds intensities. Only a bare integer array that lacks 0, or has
    just 0, 1 and 2, is refused as several classes.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a row inside the margin. Less is a stronger penalty.
    class_weight : dict or "balanced", optional
        Factors on C for absent (0) and present (1). "balanced" evens out each AU's classes.
    probability : bool, default=True
        Calibrate `predict_proba`. Without it, fitting is somewhat faster.
    tol : float, default=1e-7
        Stop when the objective is estimated to be within this share of its minimum.
    max_iter : int, default=1000
        The most Newton steps for one AU.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_features)
    intercept_ : ndarray of shape (n_outputs,)
    calibration_ : ndarray of shape (n_outputs, 2)
        The slope and offset from `decision_function` to the log odds of presence.
    classes_ : ndarray of shape (2,) or (n_outputs, 2)
    output_names_ : list of str
        The columns of y.
    n_iter_ : int
        The most steps that an AU took.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_aam import AUDetector
    >>> X = [[-2, 1], [-1, -1], [1, 1], [2, -1]]
    >>> y = pd.DataFrame({"AU04": [0, 0, 2, 5], "AU12": [3, 0, None, 0]})
    >>> AUDetector().fit(X, y).predict([[3, -2], [-3, 2], [None, None]])
    array([[ 1.,  0.],
           [ 0.,  1.],
           [nan, nan]])
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    _path_parameter = "C"

    def __init__(
        self,
        C: float = 1.0,
        *,
        class_weight: Any = None,
        probability: bool = True,
        tol: float = 1e-7,
        max_iter: int = 1000,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.probability = probability
        self.tol = tol
        self.max_iter = max_iter

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit each AU on its coded rows.

        Probabilities are calibrated on five held-out blocks of `groups`, the subject of each row.
        Without it, a block is a run of rows or, if they are shuffled, a cluster of similar rows.
        """
        [[model]] = self.fit_path(X, y, [slice(None)], [self.C], groups=groups)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(
            {name: value for name, value in vars(model).items() if name[-1] == "_"}
        )
        return self

    def fit_folds(
        self, X: Any, y: Any, trains: Iterable[Any], *, groups: Any = None
    ) -> Iterator[Self]:
        """Yield a clone fitted to each array of row positions in `trains`.

        Each starts from its neighbour's solution and Hessian. The optimum is unique, so the result
        is that of fitting on those rows alone, and nothing leaks.
        """
        yield from next(self.fit_path(X, y, trains, [self.C], groups=groups))

    def fit_path(
        self, X: Any, y: Any, trains: Iterable[Any], Cs: Iterable[float], *, groups: Any = None
    ) -> Iterator[list[Self]]:
        """Yield, for each value of C in `Cs`, the list of clones that `fit_folds` gives."""
        Cs, template = list(Cs), clone(self)
        for C in Cs:
            check_number(C, "C")
        check_number(self.tol, "tol")
        check_count(self.max_iter, "max_iter")
        X, targets, usable = template._read_training(X, y, allow_text=True)
        present = template._encode(targets, y)
        groups = None if groups is None else check_groups(groups, len(X))
        trains = [np.arange(len(X))[train] for train in trains]
        for train in trains:
            if np.bincount(train).max(initial=0) > 1:
                raise InputError("Each of trains must list a row at most once.")
        template._allocate(X.shape[1])
        blanks = [deepcopy(template) for _ in trains]
        for blank, train in zip(blanks, trains, strict=True):
            blank._note_unknown_outputs(targets.values[train], usable[train])
        models = [[deepcopy(blank).set_params(C=C) for blank in blanks] for C in Cs]

        @lru_cache(len(trains))  # AUs are mostly coded on the same rows
        def find_groups(key: bytes) -> np.ndarray | None:
            rows = np.frombuffer(key, int)
            return guess_groups(X, rows) if groups is None else pd.factorize(groups[rows])[0]

        kept = np.flatnonzero(usable.any(axis=1))
        places = np.cumsum(usable.any(axis=1)) - 1
        design, basis = to_row_space(take_rows(X, kept))
        solver = Solver(design, len(self._get_blocks()), tol=self.tol, max_iter=self.max_iter)
        for column, is_present in enumerate(present.T):
            fit = None
            for step, fold in product(np.argsort(Cs), range(len(trains))):
                rows = trains[fold][usable[trains[fold], column]]
                if len(rows):
                    own_groups = find_groups(rows.tobytes()) if self.probability else None
                    fit = models[step][fold]._fit_output(
                        column, solver, basis, places[rows], is_present[rows], own_groups, fit
                    )
        yield from models

    def decision_function(self, X: Any) -> np.ndarray:
        """Return `X @ coef_.T + intercept_`, shaped like y; NaN for a failed frame."""
        return self._like_y(self._decide(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return 1 where `decision_function` is positive and 0 elsewhere, shaped like y."""
        scores = (np.column_stack([-score, score]) for score in self._decide(X).T)
        return self._like_y(to_labels(scores, self._get_levels()))

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Return P(absent) and P(present) as (n_frames, 2); for a 2-D y, a list of one for each AU.

        They follow the real frequencies, so class weights move `predict` but not them.
        """
        log_odds = self._decide(X) * self.calibration_[:, 0] + self.calibration_[:, 1]
        return self._per_output([expit(np.column_stack([-odds, odds])) for odds in log_odds.T])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean ROC area or, for a 1-D y of two classes, the accuracy.

        The mean is over the AUs that are both present and absent here, and 0.5 if there is none.
        NaN labels are left out, and a failed frame ranks on the wrong side of all others.
        """
        scores = self._decide(X)
        truth = self._check_truth(X, y, allow_text=not self.reads_levels_)
        if self.reads_levels_:
            return score_ranking(truth.values, scores, sample_weight)
        return score_accuracy(truth, self.predict(X), sample_weight)

    def _decide(self, X: Any) -> np.ndarray:
        X, failed = self._check_features(X)
        return np.where(failed[:, None], np.nan, X @ self.coef_.T + self.intercept_)

    def _encode(self, targets: Targets, y: Any) -> np.ndarray:
        """Return where each AU is present, and set `classes_`."""
        codes, levels = encode_levels(targets)
        is_au = not targets.is_1d or au_number(targets.names[0]) is not None
        self.reads_levels_ = is_au or len(levels) != 2
        if not self.reads_levels_:
            self.classes_ = levels
            return codes == 1
        is_bare = not (is_au or isinstance(y, pd.Series) or levels.dtype.kind == "f")
        # scikit-learn requires a binary classifier to refuse the classes 0, 1 and 2.
        is_multiclass = is_bare and len(levels) > 2 and (levels[0] != 0 or levels[-1] == 2)
        if targets.categories is not None or is_multiclass:
            raise InputError(
                f"Only binary classification is supported. y has {len(levels)} classes; if they "
                "are intensities, pass y > 0, floats, a Series or a table."
            )
        targets.check_au_range(unnamed_too=True)
        targets.reject(targets.values < 0, "expected 0 for absent, or a level above it")
        self.classes_ = self._per_output(np.tile([0, 1], (codes.shape[1], 1)).astype(levels.dtype))
        return targets.values > 0

    def _allocate(self, n_features: int) -> None:
        n_outputs = len(self.output_names_)
        self.coef_ = np.full((n_outputs, n_features), np.nan)
        self.intercept_ = np.full(n_outputs, np.nan)
        self.n_iter_ = 1
        if self.probability:
            self.calibration_ = np.full((n_outputs, 2), np.nan)

    def _get_blocks(self) -> np.ndarray:
        """Return the block of each part of the rows: one part a block, or one a class in it."""
        n_blocks = N_BLOCKS if self.probability else 1
        return np.tile(np.arange(n_blocks), 1 if self.class_weight is None else 2)

    def _fit_output(
        self,
        column: int,
        solver: Solver,
        basis: np.ndarray | None,
        rows: np.ndarray,
        present: np.ndarray,
        groups: np.ndarray | None,
        start: SVMSolution | None,
    ) -> SVMSolution | None:
        """Fit one AU on some of the solver's rows; return the start for the next fit."""
        totals = np.bincount(present, minlength=2)
        factors = weigh_classes(self.class_weight, totals, self._get_levels())
        if not totals.all():
            self.coef_[column], self.intercept_[column] = 0, 1 if totals[1] else -1
            if self.probability:
                self.calibration_[column] = np.log(len(rows) + 1), 0  # Laplace's rule of succession
            return start
        blocks = self._get_blocks()
        signs, parts = np.ones(len(solver.X)), np.full(len(solver.X), -1)
        signs[rows] = 2.0 * present - 1
        parts[rows] = split_blocks(present, groups) if self.probability else 0
        costs = np.full(len(blocks), float(self.C))
        if self.class_weight is not None:
            parts[rows[present]] += len(blocks) // 2
            costs *= np.repeat(factors, len(blocks) // 2)
        problem = SVMProblem(signs, parts, costs)
        fit = solver.solve(problem, start)
        if not fit.converged:
            name = self.output_names_[column]
            message = f"AUDetector did not converge for {name!r}. Lower C or raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self.n_iter_ = max(self.n_iter_, fit.n_iter)
        self.coef_[column] = fit.w[:-1] if basis is None else basis @ fit.w[:-1]
        self.intercept_[column] = fit.w[-1]
        if self.probability:
            scores = solver.score_held_out(problem, fit, blocks)[rows]
            self.calibration_[column] = calibrate(scores, present)
        return fit
