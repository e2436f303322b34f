from ._intensity import make_intensity_predictors as make_intensity_predictors
from ._intensity import make_spts_capp as make_spts_capp
from ._intensity import run_intensity_paper as run_intensity_paper
from ._pain import run_pain_paper as run_pain_paper
from ._published import Experiment as Experiment
