"""Opening the files of version 0.2.0, which held each private class by itself, under its old name.

The numbers here are those that 0.2.0 had in its code, so they never change.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._aam.appearance import AppearanceModel
from .._aam.cascade import Cascade
from .._aam.lucas_kanade import LucasKanade
from .._aam.pose import find_axes
from .._aam.regression import Regression
from .._aam.shape import ShapeModel
from .._aam.subspace import Subspace
from .._geometry.mesh import Mesh
from .._starter.grid import FaceHalves, SamplingGrid
from .._starter.network import Layer
from ..action_units._head import AUHead
from ..action_units._network import AUNetwork
from ..action_units._temporal import TemporalFilter
from ..landmarks._adapted_aligner import AdaptedAligner
from ..landmarks._cascade_aligner import CascadeAligner
from ..landmarks._face_detector import FaceDetector
from ..landmarks._light import DarknessCheck
from ..landmarks._model import FaceModel
from ..landmarks._network_aligner import NetworkAligner
from ..landmarks._occlusion import OcclusionDetector
from ..landmarks._point_map import PointMap
from ..landmarks._template_detector import TemplateDetector
from ..schemes import scheme_for
from ..tracking._settings import TrackingSettings
from ._stand_ins import State, Upgrades, rename

_TRACKING: State = {"n_cell_rows": 24, "max_templates": 16, "few_frames": 3, "young_track": 30}
_TRACKING |= {"max_absent": 16, "away": 250, "least_deformation": 0, "backoff": 1}
_TRACKING |= {"min_correlation_in_place": np.inf, "most_turn": np.inf}


def _tracking(**state: Any) -> TrackingSettings:
    names = {
        old: old.replace("look", "template").replace("likeness", "correlation") for old in state
    }
    return TrackingSettings(**rename(state, **names) | _TRACKING)


def _face_model(tracking: TrackingSettings, levels: list, **state: Any) -> tuple:
    """Return the model with the settings of tracking, which are now the fitter's own."""
    own = rename(state, finders="detectors", light="darkness")
    axes = find_axes(
        own["mean_shape"], scheme_for(len(own["mean_shape"])) if own["is_face"] else None
    )
    new = {"levels": tuple(levels), "axes": axes, "tilted_quality": own["good_quality"]}
    return FaceModel(**own | new), tracking


def _fitter(**state: Any) -> State:
    if "model_" in state:
        state["model_"], state["tracking_"] = state["model_"]
    return state


def _whole_baseline(rest: np.ndarray, highest: np.ndarray | float = np.inf) -> State:
    """Return the fields of a baseline that removes all of a person's rest, up to `highest`."""
    limits = np.array([np.full(len(rest), -np.inf), highest - np.nan_to_num(rest)])
    share = np.ones(len(rest))
    return {"rest": rest, "rest_share": share, "rest_limits": limits, "rest_reach": np.inf}


def _au_predictor(**state: Any) -> State:
    own = rename(state, rater_="head_", reading_="network_")
    if "head_" in own and own["baseline"] != "median":  # the limit held for a median alone
        own["head_"] = replace(own["head_"], **_whole_baseline(own["head_"].rest))
    return own


_SAME = AdaptedAligner, AppearanceModel, Cascade, LucasKanade, Mesh, PointMap, Regression
UPGRADES: Upgrades = {kind.__name__: kind for kind in (*_SAME, ShapeModel, Subspace)}
UPGRADES |= {
    "AAMFitter": _fitter,
    "FaceModel": _face_model,
    "TrackingRules": _tracking,
    "LightJudge": DarknessCheck,
    "Canvas": SamplingGrid,
    "Halves": lambda canvas, framing: FaceHalves(canvas, framing),
    "Layer": lambda **s: Layer(is_rounded=False, **s),
    "Network": lambda layers: layers,
    "FaceFinder": lambda **s: FaceDetector(
        **rename(s, least_probability="window_probability"), max_windows=600
    ),
    "NetworkFinder": lambda network, **s: replace(network, **s),
    "Scanner": TemplateDetector,
    "TemplateFinder": lambda scanner, **s: replace(scanner, **s),
    "FaceAligner": lambda canvas, **s: NetworkAligner(grid=canvas, reads_eyes=False, **s),
    "NetworkJudge": dict,
    "NetworkAligner": lambda networks, judge, max_looks, **s: replace(
        networks, max_iter=max_looks, **judge, **s
    ),
    "CoverJudge": lambda **s: OcclusionDetector(least_presence=0.0, **s),
    "MatchJudge": lambda **s: rename(s, covers="occlusion"),
    "CascadeAligner": lambda judge, **s: CascadeAligner(**judge, **s),
    "AUPredictor": _au_predictor,
    "ActionReader": lambda aus, rest, **s: AUNetwork(np.array(aus), **_whole_baseline(rest), **s),
    "Reading": lambda reader, **s: replace(reader, **s),
    "Timing": lambda **s: TemporalFilter(blink_margin=0.0, bridged=(6, 7), least_blink=1e-6, **s),
    "Rater": lambda timing, rest, highest_rest, **s: AUHead(
        temporal=timing, **_whole_baseline(rest, highest_rest), **s
    ),
}
