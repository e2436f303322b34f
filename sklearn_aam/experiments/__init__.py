"""The experiments of the pain paper and the intensity paper, each one call on any `X, y`."""

from ._intensity import make_intensity_predictors, make_spts_capp, run_intensity_paper
from ._pain import run_pain_paper
from ._result import Experiment

__all__ = [
    "Experiment",
    "make_intensity_predictors",
    "make_spts_capp",
    "run_intensity_paper",
    "run_pain_paper",
]
