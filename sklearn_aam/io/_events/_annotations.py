"""From the annotations of any coders' tool to the event table."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._au_names import BINARY_AUS
from ..._notation import GRADES, Code
from ...exceptions import FileError, InputError
from ...frames import reject_rows
from ...targets import LEVELS, au_name, au_number
from .._cells import MISSING, to_text
from ..files import StrPath
from . import _tiers

Tiers = Mapping[str, int | str | None]
NUMBERS = ["peak", "onset", "offset", "onset_frame", "offset_frame"]
COLUMNS = ["au", "side", *NUMBERS, "coder", "image", "sequence", "subject", "tier", "annotation"]
UNCODED = "_uncoded"  # marks a span in which an AU was not coded
_UNNAMED = "unnamed"
_SIGNATURES = ["participant", "observation", "_author", "_label"]  # the last two from tiers' names
_SCORE_WORDS = {"facs", "au", "aus", "action", "actionunit", "actionunits"}
_FACE_WORDS = {"face", "facial", "upper", "lower", "expression", "code", "codes"}
_FACE_WORDS |= {"brows", "eyes", "mouth"}
_SIDES = {"left", "right"}


class Annotation(NamedTuple):
    """One stretch of a tier, as the file has it."""

    row: int
    tier: str
    text: str  # several values are joined by "|"
    onset: float  # seconds
    offset: float
    about: dict[str, Any]  # other columns of the event table
    link: Hashable = None  # shared with the annotation that gives its grade; else the times are
    is_code: bool = False  # whether the file says that `tier` is an AU or a score


def make_events(path: StrPath, annotations: Iterable[Annotation], tiers: Tiers) -> pd.DataFrame:
    """Return a row for each action of each annotation, and one for an annotation without any."""
    by_tier: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in (annotations := list(annotations)):
        by_tier[annotation.tier].append(annotation)
    kinds = {}
    for name, members in by_tier.items():
        try:
            kinds[name] = _classify(name, members, tiers)
        except InputError as error:
            raise FileError(path, f"row {members[0].row}: {error}") from None
    details = _find_details(path, annotations, kinds)

    rows, index = [], []
    for one in annotations:
        if (kind := kinds[one.tier]) in ("grades", "sides"):
            continue
        row = {"onset": one.onset, "offset": one.offset, "tier": one.tier, "annotation": one.text}
        try:
            codes, signature = _read(one, kind, details.get(_get_link(one), ""), tiers)
        except InputError as error:
            where = "" if one.is_code else f", {one.tier!r}"
            raise FileError(path, f"row {one.row}{where}: {error}") from None
        row |= signature | {name: value for name, value in one.about.items() if to_text(value)}
        for code in codes:
            au, side = au_name(code.au), code.side or None
            rows.append(row | {"au": au, "side": side, "peak": code.intensity})
        rows += [] if codes else [row]
        index += [one.row] * max(len(codes), 1)
    events = _complete(pd.DataFrame(rows, index=index))
    _check_spans(path, events)
    _check_marks(path, events)
    return _tell_coders_apart(events).drop(columns=_SIGNATURES[2:], errors="ignore")


def check_events(events: pd.DataFrame) -> pd.DataFrame:
    """Return a user's table of events with all the columns of `make_events`, checked."""
    if not isinstance(events, pd.DataFrame) or "au" not in events:
        raise InputError("events must be a DataFrame with an 'au' column, as from io.read_events.")
    events = _complete(events if "peak" in events else events.rename(columns={"intensity": "peak"}))
    texts = events["au"].map(to_text)
    numbers = [au_number(f"AU{text}" if text[:1].isdigit() else text) for text in texts]
    reject_rows(events, pd.isna(numbers) & (texts != "").to_numpy(), "'au' must be like 'AU04'")
    reject_rows(events, ~events["peak"].fillna(0).isin(LEVELS).to_numpy(), "'peak' must be 0 to 5")
    events["au"] = [None if number is None else au_name(number) for number in numbers]
    _check_spans("events", events)
    return events[events["au"].notna()][COLUMNS]


def _complete(events: pd.DataFrame) -> pd.DataFrame:
    events = events.reindex(columns=list(dict.fromkeys([*COLUMNS, *events])))
    return events.astype(dict.fromkeys(COLUMNS, object) | dict.fromkeys(NUMBERS, float))


def _classify(name: str, members: list[Annotation], tiers: Tiers) -> str:
    """Tell what a tier holds: one "au", "scores", the "grades" or "sides" of others, or "other"."""
    if name in tiers:
        return "other" if tiers[name] is None else "au" if _rename(name, tiers).codes else "scores"
    if members[0].is_code:
        return "au"
    if _tiers.REMARK_WORDS.intersection(re.split(r"[\W_]", name.lower())):
        return "other"
    if _tiers.read_tier(name).codes:
        return "au"
    words = set(_tiers.read_tier(name.rpartition(".")[2]).words)  # Datavyu's are `column.code`
    texts = [one.text for one in members if one.text]
    scores = [text for text in texts if _tiers.is_score(text)]
    is_plain = all(text.isdecimal() for text in scores)  # as trials are numbered too
    if words & _tiers.SIDE_WORDS and words <= _tiers.SIDE_WORDS | _SCORE_WORDS | _FACE_WORDS:
        return "sides"
    if words & _tiers.GRADE_WORDS and words <= _tiers.GRADE_WORDS | _SCORE_WORDS | _FACE_WORDS:
        return "grades"
    if scores and 2 * len(scores) >= len(texts) and (words & _FACE_WORDS or not is_plain):
        return "scores"
    if words & (_SCORE_WORDS - {"action"}) or {"action", "unit"} <= words or not name:
        return "scores"
    if texts and all(len(text) == 1 and text.upper() in GRADES for text in texts):
        raise InputError(
            f"{name!r} holds grades, but names no AU. Pass tiers={{{name!r}: 'AU12'}} or the like "
            f"to say which, or tiers={{{name!r}: None}} if it is none."
        )
    return "other"


def _rename(name: str, tiers: Tiers) -> _tiers.Tier:
    return _tiers.read_tier(str(tiers.get(name, name)))


def _get_link(one: Annotation) -> Hashable:
    return one.link or (one.about.get("image"), one.onset, one.offset)


def _find_details(
    path: StrPath, annotations: list[Annotation], kinds: dict[str, str]
) -> dict[Hashable, str]:
    """Return the text that tiers of grades and sides add to the annotations that they go with."""
    coded = {_get_link(one) for one in annotations if kinds[one.tier] in ("au", "scores")}
    details: dict[Hashable, str] = defaultdict(str)
    for one in annotations:
        if (kind := kinds[one.tier]) in ("grades", "sides") and one.text:
            if _get_link(one) not in coded:
                raise FileError(
                    path,
                    f"row {one.row}: {one.tier!r} is {one.text!r}, but no AU has the same begin "
                    f"and end. If it is not about AUs, pass tiers={{{one.tier!r}: None}}.",
                )
            text = _tiers.spell_side(one.text) if kind == "sides" else one.text
            details[_get_link(one)] += f"|{text}"
    return details


def _read(
    one: Annotation, kind: str, details: str, tiers: Tiers
) -> tuple[tuple[Code, ...], dict[str, Any]]:
    """Return an annotation's actions, and what its tier's name says of who coded them."""
    if kind == "other":
        return (), {}
    tier = _rename(one.tier, tiers)
    words = [word for word in tier.words if word not in _SCORE_WORDS | _FACE_WORDS | _SIDES]
    signature = {"coder": tier.coder, "_label" if kind == "au" else "_author": " ".join(words)}
    if kind == "scores":
        score, _, own_details = one.text.partition("|")
        if not score:
            raise InputError("it is empty; write the FACS score, or 0 for a neutral face.")
        side = " ".join(_SIDES.intersection(tier.words))
        return _tiers.read_codes(score, f"{own_details}|{side}{details}"), signature
    if one.is_code and one.tier not in tiers:
        return _tiers.read_codes(one.tier, one.text), {}
    if tier.grade and not one.text:
        return _tiers.qualify(tier.codes, tier.grade + details), {"coder": tier.coder}
    return _tiers.qualify(tier.codes, one.text + details), signature


def _check_spans(path: StrPath, events: pd.DataFrame) -> None:
    """Refuse an event without a start and an end in order; a neutral face needs neither."""
    events = events[events["au"].notna() & (events["au"] != au_name(0))]
    events = events[(events["peak"] != 0) | events["onset"].notna()]  # less the empty tiers
    in_frames = events[["onset_frame", "offset_frame"]].notna().all(axis=1).to_numpy()
    spans = np.where(
        in_frames[:, None], events[["onset_frame", "offset_frame"]], events[["onset", "offset"]]
    )
    for bad, reason in [
        (np.isnan(spans[:, 0]), "'onset' is empty"),
        (np.isnan(spans[:, 1]), "'offset' is empty"),
        (~np.isfinite(spans).all(axis=1) | (spans[:, 0] < 0), "it is not within the recording"),
        (spans[:, 1] < spans[:, 0], "'offset' is before 'onset'"),
        (in_frames & (np.floor(spans) != spans).any(axis=1), "a frame number is not whole"),
    ]:
        if bad.any():
            raise FileError(path, f"row {events.index[bad.argmax()]}: {reason}.")


def _check_marks(path: StrPath, events: pd.DataFrame) -> None:
    """Refuse `NA` or a dash for a grade where it would pass for present: among grades it is NaN."""
    is_marked = events["annotation"].str.lower().isin(MISSING) & events["peak"].isna()
    is_marked &= events["au"].notna() & ~events["au"].isin(list(map(au_name, (0, *BINARY_AUS))))
    if is_marked.any() and not (events["peak"] > 0).any():
        text = events["annotation"][is_marked].iloc[0]
        reason = f"{text!r} is not an intensity; write 0 if the AU is absent, or nothing if present"
        raise FileError(path, f"row {is_marked.idxmax()}: {reason}.")


def _tell_coders_apart(events: pd.DataFrame) -> pd.DataFrame:
    """Fill in `coder` where a recording is coded twice over, or shows two people.

    The signs are several participants, observations or tiers of scores, and words in the names of
    AUs' tiers that do not just describe the AU, as in `AU12_mother` and `AU12_infant`.
    """
    coders = events["coder"].to_numpy(object, copy=True)
    table = events.reset_index(drop=True)
    table = table[table["au"].notna()]
    for _, own in table.groupby(["image", "sequence"], dropna=False, sort=False):
        names = own["coder"].map(to_text).astype(object)
        for column in own.columns.intersection(_SIGNATURES):
            for _, part in own[own[column].notna() | (column[0] != "_")].groupby(names):
                words = part[column].map(to_text)
                if words.nunique() > 1 and (column != "_label" or _are_signed(part)):
                    names[part.index] = (names + " " + words.replace("", _UNNAMED)).str.strip()
        if set(own["au"][names == ""]) & set(own["au"][names != ""]):
            names = names.replace("", _UNNAMED)
        coders[own.index] = names.mask(names == "")
    return events.assign(coder=coders)


def _are_signed(events: pd.DataFrame) -> bool:
    """Tell whether an AU's tiers have two labels, or a label is on two AUs' tiers."""
    pairs = events[["au", "_label"]].drop_duplicates()
    is_shared = pairs["_label"].duplicated() & (pairs["_label"] != "")
    return bool(pairs["au"].duplicated().any() or is_shared.any())
