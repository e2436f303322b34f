"""A fitted model's steps around its fitter, and what those after it need from the engine."""

import warnings
from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from .. import facs
from .._named_matrix import split_score_name
from .._predictions import COLUMN_KINDS, Predictions, parse_column
from .._steps import map_steps, split_model
from ..action_units import AUPredictor
from ..engine._extraction import Extractor, PixelReader
from ..exceptions import InputError
from ..facs._pain import tabulate_pain
from ..features import AUEvidence
from ..fitting import AAMFitter
from ..frames import check_frames, get_fit_ok, has_landmark_columns, with_faces
from ..metrics import get_predictions
from ..targets import au_name, au_number


class Steps(NamedTuple):
    """The steps of a model."""

    before: list
    fitter: Any  # None if the model has no `AAMFitter`, or one with a `transform` of its own
    after: list
    readers: list[PixelReader]  # those after it that read the pixels at the fitter's own landmarks
    context: tuple[float, float]  # seconds before and after a frame that its result depends on
    per_side: bool

    @classmethod
    def of(cls, model: Any, *, per_side: bool) -> "Steps":
        """Take a fitted model apart."""
        steps = split_model(model)
        fitters = [getattr(type(step), "transform", None) is AAMFitter.transform for step in steps]
        at = fitters.index(True) if any(fitters) else -1
        fitter, after = steps[at] if at >= 0 else None, steps[at + 1 :]
        for step in steps[at], steps[-1]:
            check_is_fitted(step)
        if after and not hasattr(after[-1], "output_names_"):
            name = type(after[-1]).__name__
            raise InputError(f"{name} does not know its AUs' names; wrap it in PerAU.")
        if unseen := ", ".join(getattr(steps[-1], "never_present_", [])):
            warnings.warn(f"Training never showed {unseen}, so the results are NaN.", stacklevel=3)
        return cls(steps[: max(at, 0)], fitter, after, *_find_needs(fitter, after), per_side)

    @property
    def extractors(self) -> tuple[Extractor, ...]:
        """Return what the engine is to take from each face."""
        return tuple(reader._extractor() for reader in self.readers)

    @property
    def needs_neutral_rows(self) -> bool:
        """Whether a frame's result also depends on rows beyond its `context`, for a baseline."""
        return any(isinstance(s, AUPredictor) and s.baseline == "neutral" for s in self.after)

    def prepare(self, X: pd.DataFrame) -> tuple["Steps", pd.DataFrame]:
        """Return the steps as they apply to a table, and that table as the fitter gets it."""
        X = check_frames(X)
        for step in self.before:
            X = step.transform(X)
        if self.fitter and self.fitter.annotations == "keep" and has_landmark_columns(X.columns):
            # Keyframes move the landmarks once a whole clip has been tracked.
            return self._replace(readers=[], context=(np.inf, np.inf)), X
        if self.needs_neutral_rows and with_faces(X) is not X:
            # Faces that only their boxes tell apart are known by the rows in between.
            return self._replace(context=(np.inf, np.inf)), X
        return self, X

    def predict(self, table: pd.DataFrame, extracted: Sequence[np.ndarray] = ()) -> pd.DataFrame:
        """Return the result table of fitted rows, given the matrix of each of the `extractors`."""
        if not self.after:
            return table
        given = {id(r): r._given(own) for r, own in zip(self.readers, extracted, strict=False)}
        *steps, predictor = map_steps(self.after, lambda step: given.get(id(step), step))
        is_complete = isinstance(predictor, AUPredictor)
        sided = steps.pop() if steps and self.per_side and not is_complete else None
        features = table
        for step in steps:
            features = step.transform(features)
            if isinstance(features, pd.DataFrame) and "fit_ok" in features:
                table = features
        if is_complete:
            found = predictor._grade(predictor._rate(features, per_side=self.per_side))
        else:
            sides = _split_sides(sided, features, predictor) if self.per_side else [features]
            found = _ask(predictor, sides, table)
        columns = to_columns(predictor, found)
        # Drop the table's own AU columns, which could be mistaken for this model's results.
        kept = table.loc[:, [name not in columns and not parse_column(name) for name in table]]
        if self.fitter is None:
            kept = kept.assign(fit_ok=get_fit_ok(table))
        return pd.concat([kept, pd.DataFrame(columns, index=table.index)], axis=1)


def _list_parts(steps: Any) -> list:
    parts: list = []
    map_steps(steps, lambda step: parts.append(step) or step)  # type: ignore[func-returns-value]
    return parts


def _find_needs(fitter: Any, steps: list) -> tuple[list[PixelReader], tuple[float, float]]:
    """Return the readers and the context that steps declare, however they are nested."""
    readers, contexts, are_landmarks_final = [], [(0.0, 0.0)], fitter is not None
    for step in _list_parts(steps):
        is_known = type(step).__module__.partition(".")[0] in ("sklearn", "sklearn_aam")
        is_generic = isinstance(step, FunctionTransformer | ColumnTransformer | AAMFitter)
        if is_generic or (hasattr(step, "transform") and not is_known):
            are_landmarks_final = False  # such a step may move them, and may read any row
            contexts.append((np.inf, np.inf))
        if hasattr(type(step), "_context"):
            contexts.append(step._context())
        if are_landmarks_final and isinstance(step, PixelReader):
            check_is_fitted(step)
            if not getattr(step, "_inner", None):  # otherwise the steps inside it read the pixels
                readers.append(step)
    return readers, tuple(np.sum(contexts, axis=0))


def to_columns(predictor: Any, found: Predictions) -> dict[str, np.ndarray]:
    """Return the AU and pain columns of a result table."""
    names = _standardize(tuple(predictor.output_names_))
    columns = found.to_columns(names)
    is_graded = found.expected is not None or np.max(predictor.classes_) > 1
    if found.distribution is None and is_graded and set(facs.PSPI_AUS) <= set(names):
        levels = pd.DataFrame(columns)[list(facs.PSPI_AUS)]
        scores = facs.pspi(levels), facs.pspi(levels, upper_face=True)
        return columns | {str(score.name): score.to_numpy() for score in scores}
    shared_error = predictor.head_.shared_error if isinstance(predictor, AUPredictor) else 0
    return columns | tabulate_pain(found, names, shared_error)


def _split_sides(step: Any, X: Any, predictor: Any) -> list:
    """Return a step's output, and the same as if both halves were the right, or the left."""
    if not any(isinstance(part, AUEvidence) for part in _list_parts(step)):
        raise InputError("per_side needs a pipeline with an AUPredictor or an AUEvidence.")
    names = step.get_feature_names_out()
    step = map_steps(
        step, lambda s: copy(s).set_params(per_side=True) if isinstance(s, AUEvidence) else s
    )
    wide = pd.DataFrame(np.asarray(step.transform(X)), columns=step.get_feature_names_out())
    parts = [wide[names]]
    for side in facs.SIDES:
        sided = (f"_{side}".join(split_score_name(name)) for name in names)
        columns = [new if new in wide else old for new, old in zip(sided, names, strict=True)]
        parts.append(wide[columns].set_axis(names, axis=1))
    return parts if hasattr(predictor, "feature_names_in_") else [p.to_numpy() for p in parts]


def _ask(predictor: Any, sides: list, table: pd.DataFrame) -> Predictions:
    """Return a predictor's answers, given its input for the whole face and for any sides."""
    found = get_predictions(predictor, sides[0], (*COLUMN_KINDS, "distribution"))
    expected = (get_predictions(predictor, side, ["expected"]).expected for side in sides[1:])
    found = found._replace(**dict(zip(facs.SIDES, expected, strict=False)))
    is_unseen = np.isin(predictor.output_names_, getattr(predictor, "never_present_", []))
    is_unknown = (facs.find_hidden_aus(table, predictor.output_names_) | is_unseen).T
    return Predictions(*(None if k is None else np.where(is_unknown, np.nan, k.T).T for k in found))


@cache
def _standardize(names: tuple[str, ...]) -> list[str]:
    return [au_name(au) if (au := au_number(name)) else name for name in names]
