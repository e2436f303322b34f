"""`train` and `evaluate`: the commands that read a coded study."""

import warnings
from argparse import Namespace
from hashlib import sha256
from io import StringIO
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import model_selection
from ..datasets import load_study
from ..datasets._study import list_coders
from ..exceptions import FileError, InputError
from ..facs import describe_au, measure_agreement
from ..fitting import AAMFitter
from ..frames import get_annotations, get_times, has_landmark_columns, number_people
from ..io import show_reading, write_table
from ..metrics import Predictions, Report, judge_aus, make_report
from ..persistence import save
from ..pipelines import make_au_pipeline, predict_frames
from ..plotting import plot_confusion_matrix, plot_roc_curves
from ._common import (
    STARTER,
    check_neutral,
    check_output,
    get_options,
    list_baselines,
    mark_neutral,
    open_model,
    say,
)
from ._folder import Record, open_folder, record_run

_TABLES = ("summary", "per_au", "per_subject", "details", "verdicts", "agreement")
_CONTEXT = 2.0  # seconds around a picked frame, beyond which no frame changes its results
_PICTURE = "scores.pdf"  # a .png within the study would be read as one of its photographs
_OUTPUTS = [*(f"{table}.csv" for table in _TABLES), _PICTURE]
_LEGEND = (
    "kappa is the agreement of {} with the codes, from 0 (chance) to 1, and low to high its 90% "
    "interval.\nGood enough is 0.6 or more. A verdict needs 10 frames of 3 people that show the AU,"
    "\nand an interval that is clear of 0.6. To narrow an interval, code more people."
)


def train(args: Namespace) -> int:
    """Fit the complete system or, without codes, a fitter, and save it."""
    if args.baseline and not args.codes:
        raise InputError("--baseline is for AUs, so it needs --codes.")
    check_output(args.output, overwrite=args.overwrite)
    model = make_au_pipeline(args.baseline, pretrained=args.pretrained)
    check_neutral(model, args)
    X, y = _keep_picked(*load_coded_study(args), model)
    if args.codes:
        model.fit(X, _add_uncoded(y) if args.pretrained else y)
        if y.max(axis=None) <= 1:
            say("The codes have no grades, so the model gives presence only, and no PSPI.")
        model.trained_on_ = sorted(set(_fingerprint(X[y.notna().any(axis=1)]).to_numpy().ravel()))
    elif not has_landmark_columns(X) or np.isnan(get_annotations(X)).all():
        raise InputError("There is nothing to learn from: pass --codes or --landmarks.")
    else:
        model = AAMFitter(pretrained=args.pretrained).fit(X)
    save(model, args.output)
    say(f"Wrote {args.output}. It can reconstruct the faces that it was trained on.")
    return 0


def evaluate(args: Namespace) -> int:
    """Cross-validate the complete system by subject, or score a saved model."""
    if args.model and not args.pretrained:
        raise InputError("--model is not trained again: leave out --no-pretrained.")
    if args.output:
        _check_folder(args)
    if args.model:
        model = open_model(args.model, args.baseline)
    else:
        model = make_au_pipeline(args.baseline, pretrained=args.pretrained)
    check_neutral(model, args)
    X, y = _keep_picked(*load_coded_study(args), model)
    coders = _load_coders(args, y)
    if args.model:
        _warn_of_seen(args.model, model, X[y.notna().any(axis=1)])
        report = _score(predict_frames(model, X), y)
    elif "subject" not in X:
        raise InputError("Who is in which file? Pass --subject, or add a 'subject' column.")
    else:  # The jobs go to the clips within each fold, which holds one fold in memory at a time.
        report = model_selection.evaluate(model, X, y, cv=args.folds, n_jobs=1)
    name = {STARTER: "the starter", None: "the trained model"}.get(args.model, "the model")
    tables, text = _conclude(report, name, coders)
    if args.output:  # first, so that a closed pipe loses nothing
        with open_folder(args.output) as folder:
            _write(report, vars(report) | tables, folder.drafts)
            folder.add(Record("scores", _OUTPUTS))
            record_run(folder.path, args, args.model)
        say(f"Wrote the tables and {_PICTURE} to {args.output}.")
    print(report, text, sep="\n\n")
    return 0


def load_coded_study(args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `X, y` as the options say."""
    X, y = load_study(**get_options(load_study, args))
    return mark_neutral(X, args), y


def _keep_picked(X: pd.DataFrame, y: pd.DataFrame, model: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Leave out the frames that have no bearing on picked ones, so that they are not tracked."""
    if "sample_weight" not in X:
        return X, y
    is_coded, times = y.notna().any(axis=1), pd.Series(get_times(X), X.index)
    if not is_coded.any():
        raise InputError("The sheet of picked pictures is still empty: no cell has a level.")
    marks = times.where(is_coded).groupby(X["image"])
    kept = is_coded | (times - marks.ffill() <= _CONTEXT) | (marks.bfill() - times <= _CONTEXT)
    if list_baselines(model):
        people = X.get("subject", X["image"])
        kept = people.isin(people[is_coded])
    return X[kept], y[kept]


def _add_uncoded(y: pd.DataFrame) -> pd.DataFrame:
    """Add empty columns for the starter's other AUs, so that the model keeps its estimates."""
    return y.reindex(columns=y.columns.union(open_model(STARTER)[-1].output_names_))


def _fingerprint(X: pd.DataFrame) -> pd.DataFrame:
    """Return a hash of each recording's name and size, and one of its subject's name."""
    names = X.filter(["image", "subject"]).drop_duplicates("image").astype(str)
    names["image"] = [f"{path.name} {path.stat().st_size}" for path in map(Path, names["image"])]
    return names.map(lambda name: sha256(name.casefold().encode()).hexdigest()[:16])


def _warn_of_seen(name: str, model: Any, X: pd.DataFrame) -> None:
    """Speak up if a saved model may have been trained on the people that it is scored on."""
    is_seen = _fingerprint(X).isin(getattr(model, "trained_on_", [])).any(axis=1)
    if is_seen.any():
        say(
            f"warning: {name} was trained on {is_seen.sum()} of these {len(is_seen)} recordings, "
            "or on subjects of the same names, so its scores are too high. Leave out --model to "
            "score each person by a model that has not seen them."
        )
    elif name != STARTER and not hasattr(model, "trained_on_"):
        say(f"warning: the scores are too high if {name} was trained on any of these people.")


def _check_folder(args: Namespace) -> None:
    """Refuse results among the inputs, where they would replace one or be read as one."""
    inputs = [Path(path).resolve() for path in (*args.codes, *(args.landmarks or []))]
    for name in _OUTPUTS:
        if any((args.output / name).resolve().is_relative_to(path) for path in inputs):
            raise FileError(args.output / name, "would lie among the inputs; choose another -o.")
        check_output(args.output / name, overwrite=args.overwrite)


def _score(results: pd.DataFrame, y: pd.DataFrame) -> Report:
    """Score the AUs that are both coded and predicted."""
    aus = y.columns.intersection(results.columns)
    if len(aus) == 0:
        raise InputError(f"The model predicts none of {', '.join(y.columns)}.")
    if len(aus) < y.shape[1]:
        say(f"warning: the model does not predict {', '.join(y.columns.difference(aus))}.")
    if "subject" not in results:
        say("warning: without --subject, the intervals take each file for another person.")
    people = results["subject"] if "subject" in results else number_people(results)
    predictions, weights = Predictions.from_table(results, aus), results.get("sample_weight")
    return make_report(y[aus], predictions, people, sample_weight=weights)


def _write(report: Report, tables: dict[str, Any], folder: Path) -> None:
    for name in _TABLES:
        table = tables[name].rename_axis("metric") if name == "summary" else tables[name]
        write_table(table, folder / f"{name}.csv", overwrite=True)
    figure = Figure((11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_roc_curves(report.y, report.predictions.score, sample_weight=report.weights, ax=left)
    plot_confusion_matrix(report.y, report.predictions.level, ax=right)
    right.set_title("The coded frames, each counted once", size="medium")
    figure.savefig(folder / _PICTURE)


def _load_coders(args: Namespace, y: pd.DataFrame) -> dict[str, Any]:
    """Return each coder's own labels, in the rows and columns of `y`."""
    labels = "intensity" if (y > 1).any(axis=None) else "presence"
    options: dict[str, Any] = get_options(load_study, args) | {"aus": list(y), "labels": labels}
    with show_reading(StringIO()), warnings.catch_warnings(action="ignore"):  # all has been said
        names = list_coders(**options) if args.coder else []
        del options["coder"]
        return {name: load_study(**options, coder=name)[1].loc[y.index] for name in names}


def _conclude(report: Report, name: str, coders: dict) -> tuple[dict[str, pd.DataFrame], str]:
    """Return the tables of verdicts and of agreement, and both in words."""
    models = {name: report.predictions}
    if report.starter:
        models["the starter"] = report.starter
    pairs = [(("the codes", report.y), (who, found.level)) for who, found in models.items()]
    pairs += combinations(((who, y[report.y.columns]) for who, y in coders.items()), 2)
    weights = pd.DataFrame({"sample_weight": report.weights}, report.y.index)
    found = (measure_agreement(dict(pair), weights) for pair in pairs)
    agreement = pd.concat(one.by_pair.assign(**one.by_au["weighted_kappa"]) for one in found)
    verdicts = judge_aus(report, name=name)
    if len(between := agreement[len(models) :].query("n_frames > 0")):
        verdicts.insert(len(verdicts.columns) - 1, "coders_kappa", between[report.y.columns].mean())
    lines = ["The FACS agreement index, from 0 to 1:"]
    for (first, second), index, n in agreement.query("n_frames > 0").iloc[:, :2].itertuples():
        lines.append(f"  {index:.2f} between {first} and {second}, in {n:,} frames with an action")
    figures = verdicts.drop(columns="verdict").rename(index=describe_au).rename_axis(None)
    header, *rows = figures.to_string(float_format="{:.2f}".format, na_rep="").splitlines()
    lines += ["", _LEGEND.format(name), "", f"{header}  verdict"]
    lines += map("  ".join, zip(rows, verdicts["verdict"], strict=True))
    return {"verdicts": verdicts, "agreement": agreement}, "\n".join(lines)
