"""Steps that turn a frame table into a named numeric matrix, with NaN for frames without a face."""

from ._appearance import CanonicalAppearance, CanonicalAppearanceDCT
from ._combined import CombinedAAMParams
from ._context import NeutralBaseline, TemporalContext
from ._evidence import AUEvidence
from ._gradients import CanonicalGradients
from ._shape import SimilarityNormalizedShape

__all__ = [
    "AUEvidence",
    "CanonicalAppearance",
    "CanonicalAppearanceDCT",
    "CanonicalGradients",
    "CombinedAAMParams",
    "NeutralBaseline",
    "SimilarityNormalizedShape",
    "TemporalContext",
]
