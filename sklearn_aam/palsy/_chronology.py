"""What a visit's name looks like, and the order in time that such names tell."""

import re
from calendar import month_abbr
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from math import inf

_FIRST = r"pre(?:.?op)?|before|baseline|initial"
_LATER = r"(?:post(?:.?op)?|after)|(follow.?up)"
_LAST = "final"
_DAYS = {"day": 1, "week": 7, "wk": 7, "month": 30.4, "mo": 30.4, "year": 365, "yr": 365}
_PERIOD = "|".join(_DAYS)
_MONTH = rf"({'|'.join(month_abbr[1:])})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_ = "[-_. ]"
VISIT = re.compile(
    rf"(?<![^\W_])(?:\d{{4}}{_}\d\d?{_}\d\d?|\d\d?{_}\d\d?{_}\d{{4}}|\d\d?([-.])\d\d?\1\d\d"
    rf"|20\d\d[01]\d[0-3]\d|20\d\d-[01]\d|(?:\d\d?{_}*)?{_MONTH}{_}*(?:\d\d?,?{_})?\d{{4}}"
    rf"|(?:v|visit|session|{_PERIOD}){_}?\d+|\d+{_}?(?:{_PERIOD})s?"
    rf"|(?:{_FIRST}|{_LATER}|{_LAST})(?:{_}?\d+{_}?(?:{_PERIOD})s?|{_}?\d)?)(?![^\W_])",
    re.IGNORECASE,
)
_PLAIN_DATES = ["%Y %m %d", "%Y%m%d", "%Y %m", "%b %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d"]
_CONVENTIONS = [["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"], ["%y %m %d"]]


def list_calendars(names: Iterable[str]) -> list[dict[str, datetime]]:
    """Return the dates in some names, by each convention that reads as many as any does."""
    names = {part for name in names for part in [name, *(m[0] for m in VISIT.finditer(name))]}
    calendars = [
        {name: date for name in names for date in _parse_date(name, _PLAIN_DATES + formats)}
        for formats in _CONVENTIONS
    ]
    fitting = [own for own in calendars if len(own) == max(map(len, calendars))]
    return fitting[:1] if all("." in name for name in fitting[0]) else fitting  # dots: day first


def sort_visits(names: list[str], calendars: list[dict[str, datetime]]) -> list[str] | None:
    """Return one patient's visits from first to last, or None if their names leave a doubt."""
    orders = []
    for calendar in calendars:
        places = [_place(name, calendar) for name in names]
        scales, times = {scale for scale, _ in places} - {"ends"}, [time for _, time in places]
        if len(names) > 1 and (len(scales) > 1 or "" in scales or len(set(times)) < len(times)):
            return None
        orders.append([name for _, name in sorted(zip(times, names, strict=True))])
    return orders[0] if all(order == orders[0] for order in orders) else None


def are_dates(names: set[str]) -> bool:
    """Tell whether every name is a date, or holds one."""
    calendar = list_calendars(names)[0]
    return all(_place(name, calendar)[0] == "date" for name in names)


def _parse_date(name: str, formats: list[str]) -> Iterator[datetime]:
    text = " ".join(re.findall(r"\d+|[a-z]+", re.sub(f"(?i){_MONTH}", r"\1", name).lower()))
    for form in formats if len(text) > 5 else ():
        with suppress(ValueError):
            yield datetime.strptime(text, form)
            return


def _place(name: str, calendar: dict[str, datetime]) -> tuple[str, float]:
    """Return the scale on which a name counts, which is "" if there is none, and its value."""
    dates = [calendar[m[0]] for m in VISIT.finditer(name) if m[0] in calendar]
    if date := calendar.get(name, dates and dates[0]):
        return "date", date.toordinal()
    text, numbers = name.lower(), re.findall(r"\d+(?:\.\d+)?", name)
    if len(numbers) > 1:
        return "", 0
    number = float(numbers[0]) if numbers else 0
    if re.fullmatch(f"{_FIRST}|{_LAST}", text):
        return "ends", inf if text == _LAST else -inf
    if numbers and (period := re.search(_PERIOD, text)):
        return "days", number * _DAYS[period[0]] * (-1 if re.search(_FIRST, text) else 1)
    later = re.match(_LATER, text)
    unit = re.sub(r"[\d\W_]", "", text[later.end() :] if later else text)
    if later:
        return f"later {unit}", number + 1000 * bool(later[1])
    return (f"{unit}#" if numbers else ""), number
