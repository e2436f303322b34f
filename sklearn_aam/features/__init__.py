"""Steps that turn a frame table into a named numeric matrix, with NaN for frames without a face."""

from ._appearance import CanonicalAppearance, CanonicalAppearanceDCT
from ._combined import CombinedAAMParams
from ._shape import SimilarityNormalizedShape

__all__ = [
    "CanonicalAppearance",
    "CanonicalAppearanceDCT",
    "CombinedAAMParams",
    "SimilarityNormalizedShape",
]
