"""Left against right: measures for facial palsy. None of them is a validated clinical grade."""

from ._measures import MEASURES, measure_sides
from ._summaries import compare_visits, find_weak_side, summarize_sides

__all__ = ["MEASURES", "compare_visits", "find_weak_side", "measure_sides", "summarize_sides"]
