"""What a report means for each AU, in plain words."""

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ._formulas import METRICS, Total, measure, pair
from ._report import Report, resample

_KAPPA = METRICS["kappa"]
_LEAST_FRAMES, _LEAST_PEOPLE = 10, 3  # that show an AU
_LEAST_GAIN = 0.05  # that is worth a model of one's own
_TOO_FEW = "too few codes to tell"


def judge_aus(report: Report, *, good: float = 0.6, name: str = "the model") -> pd.DataFrame:
    """Say for each AU whether a model is good enough, and whether it beats the starter.

    The measure is quadratic weighted kappa, which is Cohen's kappa for codes without grades. A
    verdict needs 95% confidence over subjects, and ten frames of three people that show the AU.

    Parameters
    ----------
    report : Report
        From `model_selection.evaluate` or `make_report`.
    good : float, default=0.6
        The least kappa that is good enough.
    name : str, default="the model"
        What the verdicts call the model.

    Returns
    -------
    DataFrame
        A row for each AU: the `frames` and `people` that show it, `kappa` with its 90% interval
        from `low` to `high`, any `starter_kappa` (0 for an AU that it lacks), and the `verdict`.

    Examples
    --------
    >>> from sklearn_aam.metrics import Predictions, judge_aus, make_report
    >>> y = pd.DataFrame({"AU04": [0, 3] * 12, "AU09": [0] * 23 + [2]})
    >>> judge_aus(make_report(y, Predictions(level=y), np.arange(24) // 4))["verdict"].tolist()
    ['the model is good enough', 'too few codes to tell']
    """
    if report.predictions.level is None:
        raise InputError("A verdict needs predicted levels.")
    targets, level = pair(_KAPPA, report.y, report.predictions.level)
    truth = np.where(np.isnan(level), np.nan, targets.values)
    samples, tail = resample(len(report.per_subject), 1000, 0.9, 0)
    total = Total(report.subjects, np.vstack([np.ones(samples.shape[1]), samples]), report.weights)
    levels = [level] if report.starter is None else [level, np.nan_to_num(report.starter.level)]
    top = np.inf if (truth > 1).any() else 1
    # Each AU's own kappa comes first, and then those of the samples.
    kappas = [measure(_KAPPA, truth, one.clip(max=top), total)[0] for one in levels]
    (low, high), (starter_low, starter_high), (least_gain, _) = (
        pd.DataFrame(values[:, 1:].T).quantile([tail, 1 - tail]).to_numpy()
        for values in (kappas[0], kappas[-1], kappas[0] - kappas[-1])
    )
    shown = pd.DataFrame(truth > 0, columns=report.y.columns)
    table = pd.DataFrame(
        {"frames": shown.sum(), "people": shown.groupby(total.subjects).any().sum()}
    )
    table = table.assign(kappa=kappas[0][:, 0], low=low, high=high)
    if has_starter := len(kappas) > 1:
        table["starter_kappa"] = kappas[1][:, 0]
    is_better = (least_gain > 0) & (table["kappa"] - kappas[-1][:, 0] >= _LEAST_GAIN)
    verdicts = {  # the first that holds is given
        _TOO_FEW: (table["frames"] < _LEAST_FRAMES) | (table["people"] < _LEAST_PEOPLE),
        f"{name} is better, but not good enough": is_better & (high < good),
        f"{name} is better": is_better,
        f"{'the starter' if has_starter else name} is good enough": starter_low >= good,
        f"{name} is good enough": low >= good,
        f"{'neither is' if has_starter else f'{name} is not'} good enough": (
            np.maximum(high, starter_high) < good
        ),
    }
    return table.assign(verdict=np.select(list(verdicts.values()), list(verdicts), _TOO_FEW))
