"""What is measured in each task, and how much it says about the weak side."""

import json
from importlib.resources import files
from typing import Any, NamedTuple

from .._au_names import AU_REGIONS
from ..targets import au_number
from ._places import REGION_OF

NORMS = files(__package__) / "norms.json"
TYPICAL_EYE_DISTANCE_MM = 90.0  # between an adult's outer eye corners; the norms' unit
VISIT = ["patient", "visit"]


class Reading(NamedTuple):
    """One line of a patient's page."""

    name: str
    source: str  # one of `MEASURES`, or an AU
    sign: int = 0  # 1 or -1 for a change from rest; 0 for the value itself
    weight: float = 0  # in the verdict; positive if the weak side has less
    verb: str = ""  # for a change in words, as in "the right lid moves 2 mm more"

    @property
    def unit(self) -> str:
        """The unit of its values."""
        if self.source.startswith("AU"):
            return "level"
        return "degrees" if self.source.endswith("angle") else "mm"

    @property
    def region(self) -> str:
        """The part of the face that it measures."""
        return REGION_OF.get(self.source) or AU_REGIONS[au_number(self.source) or 0]

    @property
    def is_synkinesis(self) -> bool:
        """Whether the task should leave it still."""
        return self.name.endswith("(synkinesis)")


class Exercise(NamedTuple):
    """What a task shows."""

    region: str | None  # which it moves
    weight: float  # among the tasks of that region
    readings: tuple[Reading, ...]  # the first finds a video's greatest movement


# Only what points the same way in most patients has weight. A weak eye may be wider or narrower at
# rest, a healthy brow sinks in a snarl or as the eyes shut, and a pucker can push the lips to
# either side.
_BROW = Reading("brow height", "brow_height", weight=0.7)
_CORNER = Reading("mouth corner height", "mouth_corner_height", weight=1)
_PULL = Reading("corner to midline", "mouth_corner_offset", weight=0.5)
_IDLE_MOUTH = _CORNER._replace(weight=0.7), _PULL._replace(weight=0.3)  # synkinesis can reverse it
_UPPER_LIP = Reading("upper lip height", "upper_lip_height", weight=0.3)
_LOWER_LIP = Reading("lower lip height", "lower_lip_height")
_TEETH = Reading("dental show", "dental_show", weight=0.2)
_EXCURSION = Reading("commissure excursion", "mouth_corner_excursion")
_ANGLE = Reading("smile angle", "smile_angle")
_EYE_SYNKINESIS = Reading("eye narrowing (synkinesis)", "eye_opening", -1, verb="eye narrows")
_MOUTH_SYNKINESIS = Reading(
    "corner rise (synkinesis)", "mouth_corner_height", 1, verb="mouth corner rises"
)
LID_GAP = Reading("lid gap", "eye_opening", weight=-1, verb="lid gap is")
_CLOSURE = (
    Reading("lid movement", "eye_opening", -1, 0.3, "lid moves"),  # it mostly repeats the gap
    LID_GAP,
    Reading("AU43", "AU43", weight=0.3),
    *_IDLE_MOUTH,
    _MOUTH_SYNKINESIS,
)
EXERCISES = {
    "rest": Exercise(
        None,
        0,
        (
            _BROW,
            Reading("eye opening", "eye_opening"),
            Reading("margin-reflex distance 1", "margin_reflex_1"),
            Reading("margin-reflex distance 2", "margin_reflex_2"),
            *(_CORNER, _PULL, _EXCURSION, _ANGLE, _UPPER_LIP),
        ),
    ),
    "brow raise": Exercise(
        "brows",
        1,
        (
            Reading("brow rise", "brow_height", 1, 1, "brow rises"),
            _BROW._replace(weight=1),
            Reading("AU01", "AU01"),
            Reading("AU02", "AU02", weight=0.3),
            *_IDLE_MOUTH,
            _MOUTH_SYNKINESIS,
        ),
    ),
    "eye closure": Exercise("eyes", 1, _CLOSURE),
    "tight eye closure": Exercise("eyes", 0.5, _CLOSURE),
    "smile": Exercise(
        "mouth",
        1,
        (
            Reading("corner rise", "mouth_corner_height", 1, 1, "mouth corner rises"),
            Reading("corner excursion", "mouth_corner_excursion", 1, 0.4),
            Reading("angle gained", "smile_angle", 1),
            *(_CORNER, _PULL, _EXCURSION, _ANGLE, _TEETH, _UPPER_LIP, _LOWER_LIP),
            Reading("AU12", "AU12", weight=0.5),
            _BROW._replace(weight=0.3),
            _EYE_SYNKINESIS,
        ),
    ),
    "show teeth": Exercise(
        "mouth",
        0.7,
        (
            Reading("lips part", "dental_show", 1, 0.3, "lips part"),
            Reading("corner excursion", "mouth_corner_excursion", 1, 0.7),
            *(_CORNER, _PULL, _TEETH._replace(weight=0.4), _UPPER_LIP, _LOWER_LIP),
            _EYE_SYNKINESIS,
        ),
    ),
    "snarl": Exercise(
        "mouth",
        0.4,  # many healthy people snarl on one side
        (
            Reading("upper lip rise", "upper_lip_height", 1, 1, "upper lip rises"),
            *(_UPPER_LIP._replace(weight=0.7), _CORNER, _PULL),
            Reading("AU09", "AU09"),
            Reading("AU10", "AU10"),
        ),
    ),
    "pucker": Exercise(
        "mouth",
        0.1,  # the healthy side drags the weak corner inwards too
        (
            Reading("corner inwards", "mouth_corner_excursion", -1, 0.5, "corner moves in"),
            _CORNER,
            Reading("AU18", "AU18"),
            _BROW,
            _EYE_SYNKINESIS,
        ),
    ),
}
READINGS = {(task, r.name): r for task, exercise in EXERCISES.items() for r in exercise.readings}


def load_norms() -> dict[str, Any]:
    """Return the healthy ranges and thresholds that `python -m training.palsy_norms` wrote."""
    return json.loads(NORMS.read_text("utf-8"))
