"""From pixels to landmarks: training a face model, fitting stills and tracking sequences."""

from ._fitter import AAMFitter
from ._suggest import suggest_frames
from ._tracker import FrameFit, Tracker

__all__ = ["AAMFitter", "FrameFit", "Tracker", "suggest_frames"]
