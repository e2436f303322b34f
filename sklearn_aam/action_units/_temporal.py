"""What time adds to each frame's scores: steadiness, blinks, and averages to learn from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..facs._windows import REACH, Clock, average, hold

CLOSURE, BLINK = 43, 45


@dataclass(frozen=True, eq=False)
class TemporalFilter:
    """Windows over scores, which are log odds of presence with axes (frame, side, AU)."""

    aus: np.ndarray  # each output's number; 0 if it is no AU
    seconds: tuple[float, ...] = ()  # of the plain averages
    steady_seconds: float = 0.25
    tolerance: float = 2.0  # scores that differ by more are movement, and not noise
    blink_seconds: float = 0.5  # FACS counts a longer closure as AU43
    blink_margin: float = 2.0  # a blink may fall so far short of shut, as a frame can miss its apex
    bridged: tuple = (6, 7)  # in a blink, as a falling lid resembles a tightened one
    droop: float = 4.0  # how far below a shut eye's score a falling lid starts to mislead
    least_blink: float = 1e-6  # a probability, which keeps a blink's log odds finite

    @property
    def reach(self) -> float:
        """How many seconds away a frame can still count."""
        return max(REACH * max(self.steady_seconds, *self.seconds, 0), self.blink_seconds)

    def apply(
        self, scores: np.ndarray, clock: Clock, *, causal: bool, first: int = 0
    ) -> np.ndarray:
        """Return each frame's windows from `first` on, with axes (frame, side, window, AU).

        The first window is the steadied score. If there are averages, the frame's own score and
        each average follow, less the steadied score: so in a still, all but the first are 0.
        """
        options: dict = {"causal": causal, "first": first}
        steady = average(scores, clock, self.steady_seconds, tolerance=self.tolerance, **options)
        self._set_blinks_apart(steady, scores, clock, options)
        others = [average(scores, clock, width, **options) for width in self.seconds]
        others = [scores[first:], *others] if others else []
        return np.stack([steady, *(other - steady for other in others)], axis=2)

    def _set_blinks_apart(
        self, steady: np.ndarray, scores: np.ndarray, clock: Clock, options: dict
    ) -> None:
        """Give AU43 the closure that lasts and AU45 the rest, and bridge the blink in other AUs."""
        aus = self.aus.tolist()
        if CLOSURE not in aus and BLINK not in aus:
            return
        columns = [column for column, au in enumerate(aus) if au in (CLOSURE, BLINK)]
        bridged = [column for column, au in enumerate(aus) if au in self.bridged]
        lasting = hold(scores[..., columns + bridged], clock, self.blink_seconds, **options)
        own, held = scores[options["first"] :, :, columns], lasting[..., : len(columns)]
        brief = np.maximum(*(expit(own + m) - expit(held + m) for m in (0, self.blink_margin)))
        brief = logit(brief.clip(self.least_blink, 1 - self.least_blink))
        steady[..., columns] = np.where(self.aus[columns] == BLINK, brief, held)
        falling = np.fmax(expit(own + self.droop) * np.expm1(held - own) ** 2, 0)[..., :1]
        excess = (steady[..., bridged] - lasting[..., len(columns) :]).clip(min=0)
        steady[..., bridged] -= falling * excess
