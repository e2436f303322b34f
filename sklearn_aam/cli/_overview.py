"""The files that cover a whole batch: the summary, the events, the trials and the HTML report."""

import base64
import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np
import pandas as pd

from .. import facs, plotting
from .._au_names import PAIN_SCORES
from ..exceptions import InputError
from ..frames import REGIONS
from ..io import write_table
from ..io._names import Names
from ..io.files import natural_key
from ._folder import RUNS, TRIALS_PLOT, OutputFolder, Record
from ._summary import FAILED, name_clip, read_levels

SUMMARY = "summary.csv"
_FIRST_COLUMNS = ["file", "table", "subject", "sequence", "face", "frames", "seconds"]
REPORT = "report.html"
_MAX_EVENTS = 40  # of one AU in one clip
_NOTABLE = 0.1  # the share of a clip's frames from which missing results need checking
_REASONS = {  # by `fit_reason`; any other is shown as it is
    "no_face": "No face was found",
    "poor_fit": "The face was turned away, blurred or otherwise hard to follow",
    "out_of_view": "The face was partly outside the picture",
    "too_dark": "The picture was too dark",
    "covered": "The face was covered",
    "another_person": "Someone else was in view",
}


def write_overview(
    folder: OutputFolder,
    failures: dict[str, str],
    trials: pd.DataFrame | None,
    args: Namespace,
    **about: Any,
) -> str:
    """Gather every input that the folder has finished; return the name of the file to look at."""
    records = [record for record in folder.list_inputs() if record.source not in failures]
    records.sort(key=lambda record: natural_key(record.source))
    errors = [
        {"file": _as_text(file), "error": _as_text(failures[file])} for file in sorted(failures)
    ]
    summary = _gather_summary(records, errors)
    _add_table(folder, "summary", summary)
    if args.command == "track":
        folder.retire_overviews()
        return SUMMARY
    events = [pd.DataFrame({"file": r.source, **r.events}) for r in records if r.events]
    events = [part for part in events if len(part)] or events or [pd.DataFrame({"file": []})]
    _add_table(folder, "events", pd.concat(events))
    conditions = None
    try:
        if trials is not None:
            conditions = _write_trials(folder, records, trials, args)
    finally:  # a fault in the sheet of trials does not hold back the report
        _write_report(folder, records, summary, conditions, errors=errors, args=args, **about)
        folder.retire_overviews()
    return REPORT


def _add_table(folder: OutputFolder, name: str, table: pd.DataFrame) -> None:
    """Write a table, which keeps `sequence` only where that says more than `file`."""
    if "sequence" in table:
        table = table.assign(sequence=table["sequence"].mask(table["sequence"] == table["file"]))
        table = table if table["sequence"].notna().any() else table.drop(columns="sequence")
    write_table(table, folder.drafts / f"{name}.csv", overwrite=True)
    folder.add(Record(name, [f"{name}.csv"]))


def _gather_summary(records: list[Record], errors: list[dict[str, str]]) -> pd.DataFrame:
    clips = pd.DataFrame([{"file": r.source, **clip} for r in records for clip in r.clips])
    reasons = sorted(name for name in clips if name.startswith(FAILED))
    clips[reasons] = clips[reasons].fillna(0)
    first = [name for name in (*_FIRST_COLUMNS, "share_tracked", *reasons) if name in clips]
    parts = clips[[*first, *clips.columns.drop(first)]], pd.DataFrame(errors)
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


def _write_trials(
    folder: OutputFolder, records: list[Record], trials: pd.DataFrame, args: Namespace
) -> pd.DataFrame:
    """Write the tables and the plot of the trials, and return the table of conditions."""
    from matplotlib.figure import Figure  # slow to import

    if "image" in trials:  # only among all recordings can a path of another computer be told
        names = Names(record.source for record in records)
        found = trials["image"].map(names.find, na_action="ignore")
        trials = trials.assign(image=found.str[0].where(found.str.len() == 1, trials["image"]))
    lengths = {"trials": None}
    if args.trial_bins is not None:
        lengths["trial_bins"] = args.trial_bins
    tables, curves = defaultdict(list), []
    options = {"before": args.trial_before, "unmatched": "ignore"}
    for record in filter(attrgetter("levels"), records):
        results = read_levels(folder.path / record.levels)
        for name, bins in lengths.items():
            if len(table := facs.summarize_trials(results, trials, bins=bins, **options)):
                tables[name].append(table.assign(file=record.source)[["file", *table.columns]])
        if len(curve := facs.average_trials(results, trials, **options)):
            curves.append(curve)
    if not curves:
        raise InputError("No trial was scored: none lies in a recording where a face was tracked.")
    for name, parts in tables.items():
        _add_table(folder, name, pd.concat(parts))
    conditions = facs.summarize_conditions(pd.concat(tables["trials"]))
    _add_table(folder, "conditions", conditions)
    shown = pd.concat(curves)
    pain_first = sorted(shown["au"].unique(), key=lambda name: name not in PAIN_SCORES)
    figure = plotting.plot_trials(shown, pain_first, figure=Figure())
    figure.savefig(folder.drafts / TRIALS_PLOT, dpi=110)
    folder.add(Record("plot of trials", [TRIALS_PLOT]))
    return conditions


def _write_report(
    folder: OutputFolder,
    records: list[Record],
    summary: pd.DataFrame,
    conditions: pd.DataFrame | None,
    **about: Any,
) -> None:
    """Write a page with no script, network link or face; `about` goes to its template."""
    shared = os.path.commonprefix(summary["file"].tolist())  # noqa: RUF071
    root = shared[: shared.rfind(os.sep) + 1]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: _as_text(value) if type(value) is str else value,
    )
    environment.filters |= {
        "number": lambda x, spec: "" if x is None or x != x else format(x, spec),
        "short": lambda path: path.removeprefix(root),
        "in_words": facs.describe_au,
        "top": facs.get_top,
        "embed": lambda name: _embed(folder.path / name),
        "link": _link,
        "events": _list_events,
    }
    outputs = [name.removesuffix("_mean") for name in summary if name.endswith("_mean")]
    page = environment.get_template("report.html.jinja").stream(
        root=root,
        records=records,
        summary=summary,
        checks=sorted(_list_checks(records), key=lambda check: -check[0]),
        aus=[name for name in outputs if name not in PAIN_SCORES],
        scores=[name for name in outputs if name in PAIN_SCORES],
        conditions=conditions,
        plot=TRIALS_PLOT,
        runs=(folder.path / RUNS).read_text("utf-8", "replace"),
        **about,
    )
    page.dump(str(folder.drafts / REPORT), "utf-8")
    folder.add(Record("report", [REPORT]))


def _as_text(name: str) -> str:
    """Replace the bytes of a file's name that are not text."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _list_checks(records: list[Record]) -> Iterator[tuple[float, Record, dict, list[str]]]:
    """Yield the clips that need checking, each with its share of doubtful frames and the causes."""
    for record in records:
        for number, clip in enumerate(record.clips):
            causes = sorted((cause for cause in _list_causes(clip) if cause[0]), reverse=True)
            total, warnings = clip["frames"], record.warnings * (number == 0)
            lines = [_tell_cause(total, *cause) for cause in causes]
            share = sum(cause[0] for cause in causes) / total
            if share >= _NOTABLE or warnings or clip["identity_doubtful"]:
                yield share, record, clip, lines + [text[0].upper() + text[1:] for text in warnings]


def _list_causes(clip: dict) -> Iterator[tuple[int, str, str]]:
    """Yield a number of frames, what was wrong with them, and what follows from that."""
    for reason in (name.removeprefix(FAILED) for name in clip if name.startswith(FAILED)):
        yield clip[FAILED + reason], _REASONS.get(reason, reason), ", which have no results"
    loss = ", which lack the AUs of that region" + " and PSPI" * ("PSPI_mean" in clip)
    for region in REGIONS:
        yield clip[f"{region}_hidden"], f"The {region} could not be seen", loss
    yield clip["identity_doubtful"], "The face may be someone else's", ""


def _tell_cause(total: int, n: int, what: str, loss: str) -> str:
    share = f"{n / total:.0%}" if n >= total / 100 else "under 1%"
    return f"{what} in {n:,} of {total:,} frames ({share}){loss}." if total > 1 else f"{what}."


def _link(seconds: float | None, record: Record, clip: dict) -> str:
    """Return the address of a moment in a clip's overlay; it is empty if there is none."""
    overlay, start = record.overlays.get(name_clip(clip), ("", np.inf))
    if seconds is None or not np.isfinite(seconds - start):
        return ""
    within = max(seconds - start, 0) + 0.001  # lest rounding show the frame before
    return f"{quote(os.fsencode(overlay))}#t={within:.3f}"


def _list_events(record: Record) -> Iterator[tuple[list[dict], int]]:
    """Yield the strongest events by clip and AU, in order of time, and how many are left out."""
    events = pd.DataFrame(record.events)
    keys = events.columns.intersection(["subject", "sequence", "face", "au"]).tolist()
    for _, own in events.groupby(keys, dropna=False):
        shown = own.sort_values(["peak", "duration"]).tail(_MAX_EVENTS).sort_index()
        yield shown.to_dict("records"), len(own) - len(shown)


def _embed(picture: Path) -> str:
    content = picture.read_bytes() if picture.exists() else b""
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
