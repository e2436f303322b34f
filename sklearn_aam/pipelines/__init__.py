"""The complete system, and the table of results that it gives."""

from ._results import predict_frames
from ._system import make_au_pipeline

__all__ = ["make_au_pipeline", "predict_frames"]
