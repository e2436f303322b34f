"""`track` and `analyze`: the commands that apply a model to many files."""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from .._steps import split_model
from ..exceptions import FileError, InputError
from ..facs import match_trials
from ..fitting import AAMFitter
from ..frames import CLIP_COLUMNS, is_video, number_subjects
from ..io import read_frames
from ..io._names import Names, list_owners, split_name
from ..io.files import count, digest, list_some, natural_key
from ._common import (
    SHEET_OPTIONS,
    STARTER,
    check_neutral,
    list_baselines,
    load_trials,
    open_model,
    say,
)
from ._folder import Record, check_unused, open_folder, record_run, stamp
from ._inputs import is_sheet, is_still, list_inputs, split_arguments
from ._job import Job
from ._overview import write_overview

_SETTINGS = (  # the options that shape an input's results
    *("format", "box", "all_faces", "frame_rate", "subject"),
    *("per_side", "min_duration", "baseline", "neutral_until", "neutral_in"),
)
_STILLS_AT_ONCE = 128
_LONG = 1.5  # times one job's even share of the bytes; a longer video is shared by all jobs


def track(args: Namespace) -> int:
    """Write each input's landmarks."""
    name, inputs = split_arguments(args.inputs)
    if not isinstance(fitter := split_model(open_model(name))[0], AAMFitter):
        raise FileError(name, "does not start with an AAMFitter, so it cannot track.")
    return _run(fitter, name, inputs, args)


def analyze(args: Namespace) -> int:
    """Write each input's AUs, and the events, the trials and the report of all."""
    name, inputs = split_arguments(args.inputs)
    model = open_model(name, args.baseline)
    if not hasattr(split_model(model)[-1], "predict"):
        raise FileError(name, "predicts no AUs: use 'track', or train with --codes.")
    return _run(model, name, inputs, args)


def _run(model: Any, model_name: str, inputs: list[str], args: Namespace) -> int:
    subjects, failures = list_inputs(
        inputs, args.output.resolve(), bool(args.frame_rate), args.subject
    )
    sources = list(subjects)
    for source, reason in failures.items():
        say(f"error: {source}: {reason}")
    if not sources:
        return 1
    say(f"Found {_count_kinds(sources)}.")
    _check_options(model, sources, args)
    if args.subject is not None:
        people = number_subjects(list(subjects.values()))[1]
        say(f"  {count(len(people), 'subject')}: {list_some(people, 6)}")
    trials = _read_trials(args, subjects)
    if trials is not None:  # these options were the trials'
        vars(args).update(dict.fromkeys(SHEET_OPTIONS))
        args.frame_rate = None if all(map(is_video, sources)) else args.frame_rate
    said = {name: getattr(args, name) for name in SHEET_OPTIONS if getattr(args, name) is not None}
    for source in filter(is_sheet, sources[:1]):
        with suppress(FileError):  # it fails again in its turn
            read_frames(source, **said)
    settings = {"version": version("sklearn-aam"), "command": args.command}
    settings["model"] = STARTER if model_name == STARTER else str(digest(Path(model_name)))
    settings |= {f"--{o.replace('_', '-')}": getattr(args, o) for o in _SETTINGS if o in args}
    settings |= {f"--{o.replace('_', '-').removesuffix('s')}": said[o] for o in said}
    n_unread = len(failures)
    check_unused(args.output)
    with open_folder(args.output) as folder:
        folder.claim(settings, overwrite=args.overwrite)
        record_run(folder.path, args, model_name)
        waiting = [s for s in sources if not folder.is_finished(s, settings, overlay=args.overlay)]
        if args.subject is not None and list_baselines(model):  # a new clip changes the baseline
            earlier = (r for r in folder.list_inputs() if r.settings == settings)
            subjects = {
                r.source: r.clips[0]["subject"] for r in earlier if Path(r.source).exists()
            } | subjects
            changed = set(map(subjects.get, waiting))
            waiting = [source for source, subject in subjects.items() if subject in changed]
        records = _work(Job(model, folder.drafts, args, subjects), waiting)
        for record in tqdm(records, "Files", len(waiting), unit=" files", disable=None):
            record.settings = settings
            if record.error or not record.is_current(settings):
                failures[record.source] = record.error or "it changed while it was read."
                say(f"error: {record.source}: {failures[record.source]}")
                continue
            folder.add(record)
            for warning in record.warnings:
                say(f"warning: {record.source}: {warning}")
        if not folder.retire_inputs(settings):
            raise InputError(f"Every file failed, so {args.output} keeps its earlier results.")
        about = {"model": Path(model_name).name, "baselines": list_baselines(model)}
        overview = write_overview(folder, failures, trials, args, settings=settings, **about)
    n_inputs = len({*sources, *waiting}) + n_unread
    n_earlier = len(set(sources) - set(waiting))
    say(
        f"{count(n_inputs, 'file')}: {n_inputs - n_earlier - len(failures):,} done, {n_earlier:,} "
        f"already done, {len(failures):,} failed. See {args.output / overview}."
    )
    return 1 if failures else 0


def _count_kinds(sources: list[str]) -> str:
    kinds = {"video": is_video, "photograph": is_still, "sheet": is_sheet}
    found = Counter(next((k for k in kinds if kinds[k](s)), "frame folder") for s in sources)
    return ", ".join(count(number, kind) for kind, number in found.items())


def _check_options(model: Any, sources: list[str], args: Namespace) -> None:
    """Refuse, before the work starts, an option that nothing would use or one that is lacking."""
    marks_rest = check_neutral(model, args)
    has_sheets, has_trials = any(map(is_sheet, sources)), args.trials is not None
    if "neutral" in list_baselines(model) and not (marks_rest or has_sheets):
        raise InputError("The model needs frames at rest: pass --neutral-until or --neutral-in.")
    if args.subject is not None and (has_sheets or args.all_faces):
        raise InputError("--subject is not for --all-faces, nor for sheets, which name their own.")
    if args.neutral_in and args.subject is None and not has_sheets:
        raise InputError("--neutral-in needs --subject, to tell whose rest each file shows.")
    takes_rate = has_trials or not all(is_video(s) or is_still(s) for s in sources)
    if args.frame_rate is not None and not takes_rate:
        raise InputError("--frame-rate is for folders of numbered images, sheets and trials.")
    if any(getattr(args, name) for name in SHEET_OPTIONS) and not (has_sheets or has_trials):
        raise InputError("--sheet, --column and the like are for a sheet of frames or trials.")
    of_trials = "time_unit", "trial_duration", "trial_bins", "clock_offset"
    if (given := [name for name in of_trials if getattr(args, name, None)]) and not has_trials:
        raise InputError(f"--{given[0].replace('_', '-')} needs --trials.")


def _read_trials(args: Namespace, sources: dict[str, str | None]) -> pd.DataFrame | None:
    """Read --trials, and check before the work starts that it fits the videos."""
    if args.trials is None:
        return None
    if args.trials.resolve().is_relative_to(args.output.resolve()):
        raise FileError(args.trials, "is an input within the output folder; choose another -o.")
    trials = load_trials(args.trials, args)
    if not (recordings := [source for source in sources if not is_still(source)]):
        raise InputError("--trials needs video, and the inputs are single pictures.")
    stem = args.trials.stem.removesuffix("_events")  # it may be named after a video or a person
    for key, name in ("image", stem), ("subject", stem.partition("_")[0]):
        owned = [source for source in recordings if split_name(name) in list_owners(source)]
        own = Names(recordings).find(name) if key == "image" else owned
        if trials.filter(CLIP_COLUMNS).columns.empty and 0 < len(own) < len(recordings):
            say(f"  But it is named after {name}, so only that recording has them.")
            trials = trials.assign(**{key: name})
    if not any(map(is_sheet, recordings)):  # a sheet's recordings are not known yet
        people = ["face"] if args.all_faces else []
        videos = pd.DataFrame({"image": recordings, "subject": map(sources.get, recordings)})
        match_trials(trials.drop(columns=people, errors="ignore"), videos.dropna(axis=1))
    return trials


def _work(job: Job, sources: list[str]) -> Iterator[Record]:
    """Share the inputs among the jobs, and yield their records as they come."""
    stills = [] if list_baselines(job.model) else list(filter(is_still, sources))
    sizes = {source: (found or [0])[0] for source, found in stamp(sources).items()}
    share = sum(sizes.values()) / effective_n_jobs(None)
    together = defaultdict(list)
    for source in sorted(set(sources) - set(stills), key=natural_key):
        together[job.subjects[source] if job.shares_baselines else source].append(source)
    groups = []
    for group in together.values():
        if sum(map(sizes.__getitem__, group)) > _LONG * share:
            yield from job.attempt(group, is_alone=True)
        else:
            groups.append(group)
    groups += [stills[n : n + _STILLS_AT_ONCE] for n in range(0, len(stills), _STILLS_AT_ONCE)]
    if groups:
        is_alone = effective_n_jobs(None) == 1
        parallel = Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)
        tasks = (delayed(job.attempt)(group, is_alone=is_alone) for group in groups)
        yield from chain.from_iterable(parallel(tasks))
