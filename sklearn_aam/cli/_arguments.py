"""The commands' arguments and help. This module imports nothing heavy."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from importlib.metadata import version
from math import isfinite
from pathlib import Path
from typing import Any


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    """Return the options. Inputs may stand on either side of them."""
    parser = _make_parser()
    args, others = parser.parse_known_args(argv)
    if others and ("inputs" not in args or any(name.startswith("-") for name in others)):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    if others:
        args.inputs += others
    for name in {"columns", "tasks", "tiers", "values"} & vars(args).keys():
        setattr(args, name, dict(getattr(args, name) or ()) or None)
    args.argv = list(sys.argv[1:] if argv is None else argv)
    return args


def _make_parser() -> ArgumentParser:
    """Return the parser. Each command names the `module` that runs it."""
    parser = ArgumentParser(
        prog="sklearn-aam",
        description="Facial landmarks and FACS action units (AUs) from images and video.",
        epilog="Start with 'sklearn-aam demo'. 'sklearn-aam COMMAND --help' lists the options.",
    )
    parser.add_argument("--version", action="version", version=version("sklearn-aam"))
    # The steps that commands share read these options, which not all commands have.
    parser.set_defaults(neutral_until=None, neutral_in=None, per_side=False, trials=None)
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, (module, add_arguments) in _COMMANDS.items():
        text = add_arguments.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        command.set_defaults(module=module)
        add_arguments(command)
        _add_running(command)
    return parser


def _add_demo(parser: ArgumentParser) -> None:
    """Rate a real face with the built-in starter model, and write a picture.

    It needs no data and no network.
    """
    _add_output(parser, "FIGURE", "the picture to write (default: sklearn-aam-demo.png)")


def _add_pick(parser: ArgumentParser) -> None:
    """Choose the frames to code, and write blind pictures and an empty sheet.

    Plan on 300 frames of at least 12 people. 'evaluate' and 'train' read the sheet back. The
    pictures show faces, so guard them.
    """
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="the videos or images, at any depth")
    add("-o", "--output", metavar="FOLDER", type=Path, required=True, help="a new folder")
    add("--frames", metavar="N", type=int, default=300, help="how many to pick (default: 300)")
    add("--aus", metavar="4,6,7", type=_split, help="the AUs to code (default: the starter's)")
    _add_subject(parser)


def _add_train(parser: ArgumentParser) -> None:
    """Adapt the starter to your AU codes or your landmarks.

    Without --codes the model finds landmarks only. A model can reconstruct the faces that it was
    trained on, so guard it like the recordings.
    """
    _add_output(parser, "MODEL", "the file to write", required=True)
    _add_study(parser, needs_codes=False)
    _add_system(parser)


def _add_evaluate(parser: ArgumentParser) -> None:
    """Measure how well AUs are predicted for unseen people.

    Each person is scored by a model that has seen neither their codes nor their landmarks. It ends
    in a verdict for each AU.
    """
    _add_output(parser, "FOLDER", "also write the tables and pictures here")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--folds", metavar="N", type=int, default=5, help="folds by subject (default: 5)")
    add("--model", help="instead, score 'starter' or a model that was trained on other people")
    _add_study(parser, needs_codes=True)
    _add_system(parser)


def _add_track(parser: ArgumentParser) -> None:
    """Write the landmarks of every frame of many files."""
    add = parser.add_argument
    parser.usage = "%(prog)s [MODEL] INPUT... -o FOLDER [options]"
    parser.epilog = (
        "A bad file is reported and makes the exit status 1, but does not stop the others. Run the "
        "same command again to carry on after an interruption or to add files."
    )
    add(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="videos, images, folders of them, or sheets that list frames. A MODEL from 'train' "
        "or sklearn_aam.save may come first; without one, the built-in starter is used",
    )
    _add_output(parser, "FOLDER", "a new folder, or that of a run to carry on", required=True)
    add(
        "--format",
        choices=["csv", "parquet", "openface"],
        default="csv",
        help="of the per-frame tables (default: csv)",
    )
    add("--overlay", action="store_true", help="also draw the results onto a copy of each input")
    _add_subject(parser)
    _add_units(parser)
    _add_sheet(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--all-faces", action="store_true", help="follow everyone (default: the main face)")
    add(
        "--box",
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        nargs=4,
        type=float,
        help="follow the face within these pixels of the first frame",
    )


def _add_analyze(parser: ArgumentParser) -> None:
    """Write per-frame AUs, events and an HTML report for many files."""
    _add_track(parser)
    add = parser.add_argument
    add("--per-side", action="store_true", help="also give the subject's left and right apart")
    add(
        "--min-duration",
        metavar="SECONDS",
        type=_seconds,
        default=0.0,
        help="leave out shorter events (default: 0)",
    )
    _add_baseline(parser)
    _add_trials(group := parser.add_argument_group("trials"))
    add = group.add_argument
    add(
        "--trial-before",
        metavar="SECONDS",
        type=_seconds,
        default=1.0,
        help="the time before each onset that a trial is compared with (default: 1)",
    )
    text = "also write trial_bins.csv, with each trial cut into bins of this length"
    add("--trial-bins", metavar="SECONDS", type=_seconds, help=text)


def _add_palsy(parser: ArgumentParser) -> None:
    """Compare the two sides of patients' faces, on a printable page each.

    The tasks are rest, brow raise, eye closure, tight eye closure, smile, show teeth, snarl and
    pucker. A file that cannot be measured makes the exit status 1, but does not stop the others.
    """
    add = parser.add_argument
    add(
        "visits",
        metavar="VISITS",
        type=Path,
        help="a folder with names such as P01/2026-03-14/smile.jpg or P01_visit2_smile.mp4, or a "
        "sheet with the columns patient, visit, task and file",
    )
    _add_output(parser, "REPORT", "the .html file to write", required=True)
    add("--table", metavar="CSV", type=Path, help="also write the measures as a table")
    add("--photographs", action="store_true", help="show the faces, with points to correct")
    add(
        "--corrections",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="corrected points, from a report or another tool; a report's are also found in VISITS",
    )
    add("--mirrored", action="store_true", help="the pictures are mirrored, as many selfies are")
    add(
        "--eye-distance",
        metavar="MM",
        type=float,
        help="between the outer eye corners, not the pupils (default: by the iris, or else 90)",
    )
    _add_naming(parser)
    _add_first_frame(parser)
    _add_sheet(parser)


def _add_inspect(parser: ArgumentParser) -> None:
    """Show how your sheets and folders are read, and do nothing else.

    The other commands begin with the same lines.
    """
    _add_study(parser, needs_codes=False, text="a folder of recordings, or any single sheet")
    _add_trials(parser.add_argument_group("trials"))
    group = parser.add_argument_group("a palsy clinic")
    group.add_argument("--visits", action="store_true", help="read FOLDER as 'palsy' does")
    _add_naming(group)


def _add_study(parser: ArgumentParser, *, needs_codes: bool, text: str = "") -> None:
    """Add the arguments of `datasets.load_study`."""
    parser.add_argument(
        "folder", metavar="FOLDER", help=text or "the videos or images, at any depth"
    )
    group = parser.add_argument_group("the study")
    add = group.add_argument
    add(
        "--codes",
        metavar="PATH",
        action="append",
        required=needs_codes,
        help="AU codes: a sheet, a coding tool's export, or a folder of them; may be repeated",
    )
    add(
        "--landmarks",
        metavar="PATH",
        action="append",
        help="annotated frames: a file or a folder; may be repeated (default: files in FOLDER)",
    )
    _add_subject(group)
    add("--sequences", action="store_true", help="each subfolder's images are a video's frames")
    add(
        "--pts-origin",
        type=int,
        choices=[0, 1],
        default=1,
        help="the number that your .pts files give the first pixel (default: 1)",
    )
    add(
        "--labels",
        choices=["auto", "intensity", "presence"],
        default="auto",
        help="'presence' also keeps actions that have no grade (default: auto)",
    )
    add("--coded", metavar="SHEET", help="the spans that were coded, if not whole recordings were")
    add(
        "--coder",
        metavar="NAME",
        action="append",
        help="whose codes to use where there are several; repeat it in order of preference",
    )
    add("--blanks", choices=["absent", "uncoded"], help="what an empty cell of levels means")
    _add_pairs(group, "tier", "NAME=AU", "the AU that a tier stands for; NAME= leaves it out")
    add("--aus", metavar="4,6,7", type=_split, help="the AUs to use (default: all that occur)")
    _add_sheet(group)
    add(
        "--unmatched",
        choices=["raise", "warn"],
        default="raise",
        help="whether codes or landmarks without a frame are an error (default: raise)",
    )
    _add_units(group)


def _add_subject(parser: Any) -> None:
    text = "finds the person in a path within the folder: '(.+?)_' takes 007 from 007_visit1.mp4"
    parser.add_argument("--subject", metavar="REGEX", help=text)


def _add_system(parser: ArgumentParser) -> None:
    _add_baseline(parser)
    parser.add_argument(
        "--no-pretrained",
        dest="pretrained",
        action="store_false",
        help="learn from your landmarks and codes alone, without the starter",
    )


def _add_sheet(parser: Any) -> None:
    add = parser.add_argument
    add("--sheet", metavar="NAME", help="the worksheet, if a workbook has several tables")
    text = (
        "what a column holds, as in 'Picture ID=image'; 'other' carries it along, HEADER= drops it"
    )
    _add_pairs(parser, "column", "HEADER=ROLE", text)
    text = "what your own code means, as in ja=yes; 999= makes it not coded"
    _add_pairs(parser, "value", "CODE=MEANING", text)
    text = "an empty or merged cell repeats the recording, subject, coder or visit above it"
    add("--fill-down", action="store_true", default=None, help=text)
    text = "of text that is not UTF-8, UTF-16 or Windows-1252, such as cp1250, cp932 or gbk"
    add("--encoding", metavar="NAME", help=text)


def _add_pairs(parser: Any, name: str, metavar: str, text: str) -> None:
    options = {"dest": f"{name}s", "type": _pair, "action": "append"}
    parser.add_argument(f"--{name}", metavar=metavar, help=f"{text}; may be repeated", **options)


def _add_units(parser: Any) -> None:
    add = parser.add_argument
    text = "frames a second of folders of numbered images, of time codes, or of trials in frames"
    add("--frame-rate", metavar="N", type=float, help=text)
    add("--time-unit", choices=["seconds", "milliseconds", "frames"], help="of a sheet's times")
    _add_first_frame(parser)


def _add_first_frame(parser: Any) -> None:
    parser.add_argument(
        "--first-frame",
        type=int,
        choices=[0, 1],
        help="the number that your files give a video's first frame, unless they have a frame 0",
    )


def _add_trials(parser: Any) -> None:
    add = parser.add_argument
    add("--trials", metavar="PATH", type=Path, help="onsets and conditions: a sheet, or a folder")
    text = "where the sheet gives no length; 'next' ends a trial at the next row"
    add("--trial-duration", metavar="SECONDS", type=_length, help=text)
    text = "the videos' time when the sheet's clock shows 0; it may be negative (default: 0)"
    add("--clock-offset", metavar="SECONDS", type=float, default=0.0, help=text)


def _add_naming(parser: Any) -> None:
    text = "how the folder's paths are made, such as '{visit}/{patient}_*_{task}'"
    parser.add_argument("--pattern", help=text)
    _add_pairs(parser, "task", "WORD=TASK", "your own word for a task, as in sourire=smile")


def _add_baseline(parser: Any) -> None:
    parser.add_argument(
        "--baseline",
        choices=["neutral", "median"],
        help="subtract each person's face at rest: their neutral frames, or their median",
    )
    parser.add_argument(
        "--neutral-until",
        metavar="SECONDS",
        type=_seconds,
        help="the face is at rest for this long at the start of every video",
    )
    text = "the face is at rest throughout files whose name has this word, as in P01_rest.mp4"
    parser.add_argument("--neutral-in", metavar="WORD", help=text)


def _add_output(parser: ArgumentParser, kind: str, text: str, *, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar=kind, type=Path, required=required, help=text)
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")


def _add_running(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    add = group.add_mutually_exclusive_group().add_argument
    add("-j", "--jobs", metavar="N", type=int, default=1, help="processes; -1 for all (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    group.add_argument("--traceback", action="store_true", help="show where an error arose")


def _length(text: str) -> float | str:
    return text if text == "next" else _seconds(text)


def _seconds(text: str) -> float:
    try:
        if isfinite(seconds := float(text)) and seconds >= 0:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected a number of seconds such as 0.5; got {text!r}")


def _split(text: str) -> list[int | str]:
    return [int(au) if au.isdecimal() else au for au in text.replace(",", " ").split()]


def _pair(text: str) -> tuple[str, str | None]:
    name, sign, meaning = text.rpartition("=")
    if not sign:
        raise ArgumentTypeError(f"expected a pair such as Smile=AU12; got {text!r}")
    return name, meaning or None


# Each command's module, and the function that adds its arguments; that one's docstring is its help.
_COMMANDS = {
    "demo": ("._demo", _add_demo),
    "inspect": ("._inspect", _add_inspect),
    "pick": ("._pick", _add_pick),
    "train": ("._study", _add_train),
    "evaluate": ("._study", _add_evaluate),
    "track": ("._batch", _add_track),
    "analyze": ("._batch", _add_analyze),
    "palsy": ("._palsy", _add_palsy),
}
