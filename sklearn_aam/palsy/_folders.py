"""The patient, visit and task that each path in a clinic's folder names."""

import os
import re
from pathlib import Path

import pandas as pd

from ..exceptions import FileError, InputError
from ..io._headers import Columns
from ..io.files import StrPath, check_folder, check_name, list_media, list_some, report
from ._chronology import VISIT
from ._tasks import ANY_TASK, REST, TASK_ADVICE, TASKS, find_task, translate_tasks

_FIELDS = ("patient", "visit", "task")
_SIDES = "l|r|lt|rt|left|right"
_COUNTER = re.compile(r"(?i)(?<![a-z])((img|dscn?|pxl|vid|mvi)[-_ ]?\d[\d_]*|copy)|\(\d+\)")
_CODE = re.compile(r"[^\W\d]+-?\d{4}[-_]\d\d")
MIRRORED = re.compile(r"(?i)mirror|flip|selfie|front.?cam")
_ADVICE = "Say what the parts of a path are, as in pattern='{patient}/{visit}/{task}'"


def read_folder(path: StrPath, pattern: str | None, tasks: Columns) -> pd.DataFrame:
    """Return `patient`, `visit`, `task` and `image` for each file that is named after a task."""
    root, regex, rows, others = check_folder(path), pattern and _compile(pattern), [], []
    for image in map(check_name, list_media(root)):
        name = translate_tasks(Path(image).relative_to(root).with_suffix("").as_posix(), tasks)
        if row := _match(regex, name) if regex else _split(name):
            rows.append(row | {"image": image})
        else:
            others.append(image)
    rule = f"named after a task ({', '.join(TASKS)}; {TASK_ADVICE})"
    rule += f" as in {pattern!r}" if pattern else ""
    if not rows:
        raise FileError(path, f"has no photograph or video {rule}. {_ADVICE}.")
    report(f"Files are left out, as they are not {rule}", others)
    table = pd.DataFrame(rows)
    marked = [image for image in table["image"] if MIRRORED.search(image, len(str(root)))]
    if marked and not (regex and len(marked) == len(table)):
        advice = "Use a sheet with a 'mirrored' column or, if all are, give pattern= and say so"
        raise FileError(marked[0], f"may be mirrored, which swaps the sides. {advice}.")
    if not regex:
        table["patient"] = _name_patients(table)
        _check_layout(path, table)
        n_groups = table["patient"].str.rpartition("/")[0].nunique()  # folders that hold patients
        table["patient"] = _shorten(table["patient"])
        are_sorted = bool(tasks) and 2 <= n_groups <= 3 and table["patient"].nunique() > n_groups
        people = table["patient"].drop_duplicates()
        if are_sorted or _may_hold_sides(people, is_foreign=bool(tasks)):
            advice = "Pass pattern='{patient}_{side}_{visit}_{task}' or the like"
            names = list_some(people)
            raise FileError(path, f"the names {names} may hold the palsy's side. {advice}.")
    elif "visit" in table:
        _check_visits(path, table)
    if regex and "patient" in table and "side" not in table:
        people = table["patient"].drop_duplicates()
        problem = "Patients' names may hold the palsy's side; if so, put {side} into pattern="
        report(problem, people if _may_hold_sides(people, is_foreign=False) else [])
    table = table.reindex(columns=[*_FIELDS, "image", *table.filter(["side"])], fill_value="")
    return table.replace({"patient": {"": root.name}, "visit": {"": "1"}})


def _check_visits(path: StrPath, table: pd.DataFrame) -> None:
    """Refuse a visit without a rest that is another one but for a word, which may be a task's."""
    resting = set(table["visit"][table["task"] == REST])
    for visit in table["visit"][~table["visit"].isin(resting)].unique():
        if (match := re.fullmatch(r"(.+)[\W_]([^\W\d_]+)", visit)) and match[1] in resting:
            advice = "give the task's whole name in tasks={'WORD': 'smile'}, or put * in pattern="
            raise FileError(path, f"{visit!r} may be the visit {match[1]!r}; {advice}.")


def _may_hold_sides(names: pd.Series, *, is_foreign: bool) -> bool:
    """Tell whether patients' names hold a side or a note, or end in one of two or three words.

    Such words are more likely surnames, unless patients share them or the tasks are foreign too.
    """
    words = names.str.extract(r"\d[\W_]+([^\W\d_]+)$", expand=False).str.lower()
    are_few = words.notna().all() and 2 <= words.nunique() <= 3
    are_ours = names.str.contains(rf"(?i)[\W_](?:{_SIDES})(?![^\W_])").all()
    are_ours |= names.str.contains(r"(?i)(?<![a-z])(?:left|right)(?![a-z])|[(\[][^\W\d]").any()
    return bool(are_ours or (are_few and (is_foreign or not words.is_unique)))


def _compile(pattern: str) -> re.Pattern:
    parts = re.split(r"\{(\w*)\}", re.sub(r"\.\w{2,4}$", "", pattern.replace("\\", "/")))
    if "task" not in (fields := parts[1::2]) or not set(fields) <= {*_FIELDS, "side"}:
        known = "{task}, and may have {patient}, {visit}, {side}, and * for other text"
        raise InputError(f"pattern needs {known}; got {pattern!r}.")
    regex = ""
    for number, part in enumerate(parts):
        if number % 2 == 0:
            regex += re.escape(part).replace(r"\*", "[^/]*?")
        elif part == "task":  # other text may fill the rest of its name, but no other field's
            before = "[^/]*?" * (parts[number - 1].endswith("/") or not regex)
            regex += f"{before}(?P<task>{ANY_TASK})" + "[^/]*" * (parts[number + 1 :] == [""])
        else:
            text = r"[^\W\d_]+|\d" if part == "side" else "[^/]+?"
            regex += f"(?P={part})" if part in parts[1:number:2] else f"(?P<{part}>{text})"
    return re.compile(regex, re.IGNORECASE)


def _match(regex: re.Pattern, name: str) -> dict[str, str] | None:
    if not (match := regex.fullmatch(name)):
        return None
    found = find_task(name.split("/")[name.count("/", 0, match.start("task"))])
    return found and match.groupdict() | {"task": found[0]}


def _split(name: str) -> dict | None:
    """Return the task, what looks like a visit, and the other words of the folders and the name."""
    *folders, stem = name.split("/")
    if (found := find_task(stem)) is None:
        return None
    texts = [*folders, _COUNTER.sub("", " ".join(found[1:]))]
    visits = [match[0] for text in texts for match in VISIT.finditer(text)]
    *owners, words = (re.sub(r"^[\W_]+|[\W_]+$", "", VISIT.sub("", text)) for text in texts)
    visit = " ".join({text.casefold(): text for text in visits}.values())
    return {
        "task": found[0],
        "visit": visit,
        "owners": "/".join(filter(None, owners)),
        "words": words,
        "code": next(filter(_CODE.fullmatch, folders[:-1]), None),
        "is_mixed": any(
            owner and VISIT.search(folder) for owner, folder in zip(owners, folders, strict=True)
        ),
    }


def _name_patients(table: pd.DataFrame) -> pd.Series:
    """Return each file's patient as a path: its folders, and any words that tell people apart."""
    names = table["owners"].copy()
    for owners, own in table.groupby("owners"):
        if (words := _tell_apart(own)).nunique() > 1 or not owners:
            names[own.index] = (f"{owners}/" + words).str.strip("/")
    return names


def _check_layout(path: StrPath, table: pd.DataFrame) -> None:
    """Refuse names that can be read in two ways."""
    names, is_rest = table["patient"], table["task"] == REST
    # Without a visit, the last folder or number may be either a visit or a person.
    unvisited = names[table["visit"] == ""].drop_duplicates()
    heads = unvisited.str.replace(r"/[^/]+$|(?<=\d)[-_ ]\d+$", "/", regex=True)
    unclear = unvisited[heads.duplicated(keep=False)].tolist()
    codes = unvisited.str.extract(r"(?:^|/)([^\W_]*\d)[-_ ][^/]+$", expand=False).dropna()
    if codes.nunique() > 1:  # as in `P01_basal` and `P01_3meses`, unless they share a prefix
        unclear = unclear or unvisited[codes.index][codes.duplicated(keep=False)].tolist()
    if names.nunique() == 1 and table["visit"].str.fullmatch(r"(?i)v\d+").all():
        unclear += table["visit"].unique().tolist()
    # The numbers of `001_smile` and `002_smile` may be people. They only count the files where a
    # visit has a named patient and a picture at rest.
    is_tied = (names != "") & is_rest.groupby([names, table["visit"]]).transform("any")
    for image, name, words in table[~is_tied][["image", "patient", "words"]].to_numpy():
        if re.search(r"\d", words) and not name.endswith(words):
            unclear.append(Path(image).name)
    # So may the rest of a visit's folder, as in `P01/control 2024-07-25`.
    mixed = names[table["is_mixed"]].drop_duplicates()
    if (parents := mixed.str.replace(r"[^/]+$", "", regex=True)).nunique() > 1:
        unclear += mixed[parents.duplicated(keep=False)].tolist()
    # So may `PF-2023-04/J0`, where a year and a month are a part of a code.
    unclear += table["code"].dropna().unique().tolist()
    if len(unclear) > 1:
        raise FileError(path, f"{list_some(unclear)} may be patients or visits. {_ADVICE}.")
    is_paired = is_rest.groupby([names, table["visit"]]).nunique().max() > 1
    if is_rest.nunique() > 1 and not is_paired and (names != table["owners"]).any():
        raise FileError(path, f"no task has a picture at rest with the same names. {_ADVICE}.")
    # The rest of a visit's folder, as of `Post-op 3 Monate/AB_rest`, may name no person.
    is_named = table["words"].isin(table["words"][names != table["owners"]]) & table["is_mixed"]
    is_named &= (table["words"] != "") & (names.groupby(table["words"]).transform("nunique") > 1)
    for words in table["words"][is_named]:
        raise FileError(path, f"{words!r} may be one patient in several folders. {_ADVICE}.")
    for name in (people := names.unique()):
        for longer in filter(re.compile(rf"(?i){re.escape(name)}[\W_]").match, people):
            raise FileError(path, f"{name!r} and {longer!r} may be one patient. {_ADVICE}.")


def _shorten(names: pd.Series) -> list[str]:
    """Return names for paths, without the folders that they all share."""
    parts = [name.split("/") for name in names]
    start = len(os.path.commonprefix([own[:-1] for own in parts]))  # noqa: RUF071
    n_last = len(os.path.commonprefix([own[:start:-1] for own in parts]))  # noqa: RUF071
    kept = slice(start, -n_last or None) if names.nunique() > 1 else slice(None)
    return [" ".join(dict.fromkeys(own[kept])) for own in parts]


def _tell_apart(files: pd.DataFrame) -> pd.Series:
    """Return the words that name a person in each of one folder's files.

    They are those of a picture at rest. Other words describe a task, or count the files.
    """
    words = files["words"]
    is_shared = files.groupby("words")["task"].transform("nunique") > 1
    words = words.mask(words.str.fullmatch(r"[\d\W_]*") & ~is_shared, "")
    resting = sorted(set(words[files["task"] == REST]), key=len, reverse=True)

    def find_name(text: str) -> str:
        starts = (name for name in resting if re.match(rf"(?i){re.escape(name)}(?![^\W_])", text))
        return next(starts, "" if resting == [""] else text)

    return words.map(find_name)
