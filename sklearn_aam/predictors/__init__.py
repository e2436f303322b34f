"""Estimators that map a numeric matrix to many AUs at once. They know nothing about faces."""

from ._calibrator import OrdinalCalibrator
from ._clm import OrdinalCLM
from ._detector import AUDetector
from ._gp_ordinal import GPOrdinalClassifier
from ._gp_regressor import GPIntensityRegressor
from ._per_au import PerAU

__all__ = [
    "AUDetector",
    "GPIntensityRegressor",
    "GPOrdinalClassifier",
    "OrdinalCLM",
    "OrdinalCalibrator",
    "PerAU",
]
