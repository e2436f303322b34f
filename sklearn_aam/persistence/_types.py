"""Which classes and functions a saved model may name.

Ours go by the names in `PLACES`. A name is part of the file format, so it never changes; the place
beside it is where the package keeps that class today.

Whatever is trusted of other packages can be called with arguments from the file, so nothing that
opens a file or starts a process may be. skops adds scikit-learn's estimators and NumPy's arrays.
"""

import inspect
import re
from collections.abc import Iterable
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

PLACES = {
    # The trained parts of estimators, which docs/saving.md describes
    "landmark model": "landmarks._model:FaceModel",
    "tracking settings": "tracking._settings:TrackingSettings",
    "AU network": "action_units._network:AUNetwork",
    "AU head": "action_units._head:AUHead",
    "mesh": "_geometry.mesh:Mesh",
    "subspace": "_aam.subspace:Subspace",
    # The complete system
    "AAMFitter": "fitting:AAMFitter",
    "AUPredictor": "action_units:AUPredictor",
    # Features
    "AUEvidence": "features:AUEvidence",
    "CanonicalAppearance": "features:CanonicalAppearance",
    "CanonicalAppearanceDCT": "features:CanonicalAppearanceDCT",
    "CanonicalGradients": "features:CanonicalGradients",
    "CombinedAAMParams": "features:CombinedAAMParams",
    "NeutralBaseline": "features:NeutralBaseline",
    "SimilarityNormalizedShape": "features:SimilarityNormalizedShape",
    "TemporalContext": "features:TemporalContext",
    # Predictors
    "AUDetector": "predictors:AUDetector",
    "GPIntensityRegressor": "predictors:GPIntensityRegressor",
    "GPOrdinalClassifier": "predictors:GPOrdinalClassifier",
    "OrdinalCalibrator": "predictors:OrdinalCalibrator",
    "OrdinalCLM": "predictors:OrdinalCLM",
    "OrdinalCLMM": "predictors:OrdinalCLMM",
    "PerAU": "predictors:PerAU",
    # Searches and splitters
    "FeatureSetPerAU": "model_selection:FeatureSetPerAU",
    "JoinParts": "model_selection._feature_sets:_Join",
    "LeaveOneSubjectOut": "model_selection:LeaveOneSubjectOut",
    "PooledSearchCV": "model_selection:PooledSearchCV",
    "SeparateParts": "model_selection._feature_sets:_SeparateParts",
    "SubjectKFold": "model_selection:SubjectKFold",
    # Scorers, and the metrics that `make_scorer` can hold
    "LandmarkScorer": "metrics._scorers:LandmarkScorer",
    "Scorer": "metrics:Scorer",
    "ShareScorer": "metrics._scorers:ShareScorer",
    "average_precision": "metrics:average_precision",
    "confusion_matrix": "metrics:confusion_matrix",
    "expected_calibration_error": "metrics:expected_calibration_error",
    "f1": "metrics:f1",
    "icc": "metrics:icc",
    "landmark_error": "metrics:landmark_error",
    "mean_absolute_error": "metrics:mean_absolute_error",
    "recognition_rate": "metrics:recognition_rate",
    "roc_auc": "metrics:roc_auc",
    "scored_share": "metrics:scored_share",
    "weighted_kappa": "metrics:weighted_kappa",
}
_CLASSES_IN = re.compile(
    r"(mord|sklearn\.(_loss|calibration|compose|ensemble|feature_selection|frozen"
    r"|gaussian_process|linear_model|metrics|model_selection|neighbors|neural_network|preprocessing"
    r"|tree|utils\._bunch|utils\._metadata_requests))(\.(?!tests|_plot)\w+)*"
)
_FUNCTIONS_IN = re.compile(
    r"sklearn\.metrics\._(classification|ranking|regression)"
    r"|sklearn\.feature_selection\._(univariate_selection|mutual_info)"
)
# Older scikit-learn leaves the package out of the names of its compiled losses.
_PLAIN = re.compile(r"builtins\.(range|NoneType)|numpy\.dtype|_loss\.Cy\w+")


def find_type(name: str) -> Any:
    """Return the class or function that a file calls `name`."""
    if name not in PLACES:
        raise ValueError(f"it holds a {name!r}, which this version of sklearn-aam does not know")
    return resolve_name(f"sklearn_aam.{PLACES[name]}")


def find_name(kind: Any) -> str | None:
    """Return what a file calls a class or function, or None if it is not listed."""
    if not str(kind.__module__).startswith("sklearn_aam."):
        return None
    namesakes = (name for name, place in PLACES.items() if place.endswith(f":{kind.__name__}"))
    return next((name for name in namesakes if find_type(name) is kind), None)


def find_untrusted(names: Iterable[str], trusted: Iterable[str]) -> list[str]:
    """Return the `module.name` strings that neither we nor the caller trust."""
    return [
        name for name in names if not (name in trusted or _PLAIN.fullmatch(name) or _is_safe(name))
    ]


def _is_safe(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if not _CLASSES_IN.fullmatch(module):
        return False
    found = getattr(import_module(module), attribute)
    if getattr(found, "__module__", None) != module:  # the module has only imported it
        return False
    return inspect.isclass(found) or _FUNCTIONS_IN.fullmatch(module) is not None
