"""An experiment's table, beside the published one."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, repr=False)
class Experiment:
    """The outcome of an experiment. Printed, each published figure follows ours in brackets.

    Attributes
    ----------
    table : DataFrame
        Our figures, laid out as in the paper.
    published : DataFrame or None
        The paper's figures, if the data are the paper's.
    caption : str
        What was measured, and on how many frames.
    """

    table: pd.DataFrame
    published: pd.DataFrame | None
    caption: str

    def __repr__(self) -> str:
        cells = self.table.map(_show)
        if self.published is None:
            return f"{self.caption}\n\n{cells.to_string()}"
        theirs = self.published.map(lambda value: f" [{value:g}]", na_action="ignore")
        cells += theirs.reindex_like(cells).astype(object).fillna("")
        return f"{self.caption} Published figures are in brackets.\n\n{cells.to_string()}"


def _show(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value)
