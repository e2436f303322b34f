"""The figures that the two papers report, and an experiment's own beside them."""

from dataclasses import dataclass

import pandas as pd

from .._parameters import check_option

PAIN_SETS = ["PTS", "APP100", "APP200", "APP500", "PTS+APP100", "PTS+APP200", "PTS+APP500"]
RATES = ["exact", "diff1", "onOff"]
TIMES = ["fit_s", "predict_ms"]

_PAIN_TABLE = {
    "AU04": (2039, 83.51, 53.66, 60.41, 67.94, 75.45, 76.51, 76.33),
    "AU06": (6686, 77.08, 83.16, 82.17, 81.91, 78.71, 81.15, 81.41),
    "AU07": (3518, 64.68, 72.65, 72.55, 67.91, 67.09, 61.75, 67.67),
    "AU09": (502, 74.81, 68.81, 79.93, 70.99, 64.98, 80.24, 77.67),
    "AU10": (624, 65.20, 79.84, 85.56, 89.69, 76.30, 82.78, 87.33),
    "AU12": (9040, 81.68, 76.32, 75.70, 80.00, 79.88, 80.04, 81.81),
    "AU20": (773, 66.03, 55.00, 56.08, 61.25, 64.32, 64.42, 64.47),
    "AU25": (3149, 65.58, 55.15, 58.80, 61.94, 66.56, 66.06, 70.44),
    "AU26": (2722, 54.73, 55.62, 58.62, 55.46, 53.94, 52.32, 51.33),
    "AU43": (2740, 93.17, 82.67, 82.69, 76.38, 91.08, 88.39, 87.19),
    "AVG": (None, 75.22, 72.01, 72.98, 73.68, 74.68, 74.66, 76.16),
}

INTENSITY_DATASETS = ("Ek60", "MPAFC", "CK+")
# The three rates on each data set, then the two times.
_INTENSITY_TABLE = {
    ("AAM", "mlr"): (42.2, 76.0, 85.7, 35.5, 67.6, 79.4, 31.8, 64.2, 85.1, 0.01, 8.67),
    ("AAM", "gpr"): (40.1, 75.2, 84.8, 33.7, 67.0, 79.1, 32.3, 66.6, 86.3, 1.17, 7.45),
    ("AAM", "clm"): (29.4, 62.9, 72.7, 37.3, 66.5, 66.1, 30.1, 57.7, 66.4, 1.39, 182.96),
    ("AAM", "nls"): (20.1, 48.3, 57.4, 31.0, 59.0, 71.3, 29.4, 58.9, 75.8, 1.17, 245.16),
    ("AAM", "lsvm"): (30.1, 62.3, 62.1, 28.2, 52.8, 58.4, 27.8, 57.8, 64.3, 12.09, 22.82),
    ("AAM", "1nn"): (30.1, 62.4, 65.5, 27.2, 48.2, 42.1, 29.6, 58.5, 61.0, 0.01, 8.61),
    ("SPTS+CAPP", "mlr"): (41.6, 76.3, 83.6, 35.2, 66.8, 79.7, 31.6, 64.2, 85.8, 385.95, 31.60),
    ("SPTS+CAPP", "gpr"): (42.8, 74.0, 83.5, 32.9, 66.3, 79.0, 30.3, 64.4, 85.0, 38.78, 60.97),
    ("SPTS+CAPP", "lsvm"): (33.7, 66.6, 68.7, 35.9, 61.8, 63.4, 31.1, 60.4, 64.9, 40.79, 2082.21),
    ("SPTS+CAPP", "1nn"): (26.8, 52.9, 56.2, 24.4, 46.4, 38.0, 27.0, 60.5, 58.3, 0.20, 63.94),
}
INTENSITY_ROWS = list(_INTENSITY_TABLE)

# How the archives name their files. Ek60 and MPAFC have no telling pattern.
_FILE_NAMES = {
    "UNBC": r"\d{3}-[a-z]{2}\d{3}[/\\][^/\\]+[/\\][^/\\]+\d{3}\.png$",
    "CK+": r"S\d{3}_\d{3}_\d{8}\.png$",
}


def name_dataset(X: pd.DataFrame, dataset: str | None, known: tuple[str, ...]) -> str | None:
    """Return which of the `known` data sets X is, by its file names if `dataset` is "auto"."""
    check_option(dataset, "dataset", ("auto", None, *known))
    if dataset != "auto":
        return dataset
    paths = pd.Series([image if isinstance(image, str) else "" for image in X["image"]])
    for name, pattern in _FILE_NAMES.items():
        if name in known and paths.str.contains(pattern).all():
            return name
    return None


def get_pain_table() -> pd.DataFrame:
    """Return the pain paper's Table 1, and its average of the best set for each AU."""
    table = pd.DataFrame(list(_PAIN_TABLE.values()), list(_PAIN_TABLE), ["N", *PAIN_SETS])
    return table.assign(best=pd.Series({"AVG": 78.03}))


def get_intensity_table(dataset: str) -> pd.DataFrame:
    """Return one data set's part of the intensity paper's Table 2."""
    start = len(RATES) * INTENSITY_DATASETS.index(dataset)
    rows = [row[start : start + len(RATES)] + row[-2:] for row in _INTENSITY_TABLE.values()]
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(INTENSITY_ROWS), RATES + TIMES)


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
