"""Scores for action units and landmarks that bear uncoded labels and failed frames."""

from ._landmarks import landmark_error
from ._predictions import Predictions, get_predictions, unwrap
from ._report import Report, bootstrap_interval, make_report
from ._scorers import Scorer, get_scorer, get_scorer_names
from ._scores import (
    average_precision,
    confusion_matrix,
    expected_calibration_error,
    f1,
    icc,
    mean_absolute_error,
    recognition_rate,
    roc_auc,
    scored_share,
    weighted_kappa,
)

__all__ = [
    "Predictions",
    "Report",
    "Scorer",
    "average_precision",
    "bootstrap_interval",
    "confusion_matrix",
    "expected_calibration_error",
    "f1",
    "get_predictions",
    "get_scorer",
    "get_scorer_names",
    "icc",
    "landmark_error",
    "make_report",
    "mean_absolute_error",
    "recognition_rate",
    "roc_auc",
    "scored_share",
    "unwrap",
    "weighted_kappa",
]
