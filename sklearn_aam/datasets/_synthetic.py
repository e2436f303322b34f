"""Clips of drawn faces with known landmarks and action units."""

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._parameters import check_count, check_option
from ..frames import with_landmarks
from ..targets import au_name
from ._head import AUS, get_ibug_landmarks, make_head, pose_head
from ._portrait import make_looks, paint

_FRAMES_PER_SECOND = 25
_N_NEUTRAL = 5
_WEAK_SHARE = 0.2
_SIDES = ("right", "left")
# Each AU alone, then pain and a smile.
_EXPRESSIONS = [*((au,) for au in AUS), (4, 6, 7, 9, 10), (6, 12, 25)]


def make_faces(
    n_subjects: int = 6,
    n_frames: int = 60,
    *,
    n_sequences: int = 1,
    image_size: int = 160,
    weak_side: str | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw clips of moving synthetic faces, with exact landmarks and action units.

    People differ in proportions, skin, hair and wrinkles. Heads turn, nod and tilt under a lamp
    that differs from clip to clip. The first five frames of a clip are at rest. The faces are for
    examples and tests: a score on them says nothing about real faces.

    Parameters
    ----------
    n_subjects : int, default=6
        The number of people.
    n_frames : int, default=60
        The length of each clip, at 25 frames a second. From 20 frames, every clip shows every AU.
    n_sequences : int, default=1
        The number of clips of each person.
    image_size : int, default=160
        The side of the square images in pixels. A face is a little over half as wide.
    weak_side : {"left", "right"}, optional
        The subject's side that moves a fifth as far as the other, the jaw aside. The labels are
        those of the strong side.
    random_state : int or RandomState, optional
        Fixes the people and their movements. Asking for more people keeps the earlier ones.

    Returns
    -------
    X : DataFrame of shape (n_subjects * n_sequences * n_frames, 142)
        A frame table: `image` (RGB arrays), `subject`, `sequence`, `frame`, `timestamp`, `neutral`
        and the 68 landmarks of the iBUG scheme.
    y : DataFrame of shape (len(X), 14)
        AUs 1, 2, 4, 6, 7, 9, 10, 12, 15, 17, 20, 25 and 26 at levels 0 to 5, and AU43 as 0 or 1.

    Examples
    --------
    >>> from sklearn_aam.datasets import make_faces
    >>> X, y = make_faces(n_subjects=2, n_frames=20, random_state=0)
    >>> X["image"][0].shape, y.shape
    ((160, 160, 3), (40, 14))
    """
    check_count(n_subjects, "n_subjects")
    check_count(n_frames, "n_frames")
    check_count(n_sequences, "n_sequences")
    check_count(image_size, "image_size", least=32, most=2048)
    check_option(weak_side, "weak_side", (None, *_SIDES))
    seed = check_random_state(random_state).randint(2**31)
    mobility = np.ones((2, len(AUS)))
    if weak_side:
        mobility[_SIDES.index(weak_side)] = np.where(np.equal(AUS, 26), 1, _WEAK_SHARE)

    images: list[np.ndarray] = []
    shapes, strengths = [], []
    for subject in range(n_subjects):
        rng = np.random.default_rng([seed, subject])
        # Steps of the golden ratio spread any few people from light skin to dark.
        head, looks = make_head(rng), make_looks(0.618034 * (seed + subject) % 1, rng)
        for _ in range(n_sequences):
            strengths.append(_make_actions(n_frames, rng))
            actions = strengths[-1][:, None] * mobility
            sway = _make_sway(n_frames, rng)
            unit = image_size * rng.uniform(0.35, 0.39)
            centre = image_size * ((0.5, 0.57) + 0.035 * sway[:, None, None, 3:])
            posed = pose_head(head, actions, sway[:, :3] * (7, 12, 7))
            curves = {name: centre + unit * points for name, points in posed.items()}
            shapes.append(get_ibug_landmarks(curves))
            images.extend(paint(curves, actions, looks, unit=unit, size=image_size, rng=rng))

    person, clip, frame = np.indices((n_subjects, n_sequences, n_frames)).reshape(3, -1)
    X = pd.DataFrame(
        {
            "image": pd.Series(images, dtype=object),
            "subject": [f"s{p:02}" for p in person],
            "sequence": [f"s{p:02}_clip{c}" for p, c in zip(person, clip, strict=True)],
            "frame": frame,
            "timestamp": frame / _FRAMES_PER_SECOND,
            "neutral": frame < _N_NEUTRAL,
        }
    )
    levels = np.rint(np.concatenate(strengths) * np.where(np.equal(AUS, 43), 1, 5))
    y = pd.DataFrame(levels, columns=[au_name(au) for au in AUS])
    return with_landmarks(X, np.concatenate(shapes)), y


def _make_actions(n_frames: int, rng: np.random.Generator) -> np.ndarray:
    """Return each AU's strength from 0 to 1: every expression rises and falls once in 4 s."""
    actions = np.zeros((n_frames, len(AUS)))
    n_moving = max(0, n_frames - _N_NEUTRAL)
    for span in np.array_split(np.arange(n_moving), max(1, round(n_moving / 100))):
        for expression in _EXPRESSIONS:
            length = int(min(rng.uniform(12, 24), len(span) * rng.uniform(0.2, 0.35)))
            frames = _N_NEUTRAL + span[rng.integers(len(span) - length + 1) :][:length]
            swell = np.minimum(1, 1.3 * np.sin(np.linspace(0, np.pi, length + 2)[1:-1]))
            for au in expression:
                course = swell**4 if au == 43 else swell * rng.uniform(0.35, 1.05)
                column = actions[:, AUS.index(au)]
                column[frames] = np.clip(course, column[frames], 1)
    lips, jaw = actions[:, AUS.index(25)], actions[:, AUS.index(26)]
    np.maximum(lips, 0.6 * jaw, out=lips)  # a dropped jaw parts the lips
    return actions


def _make_sway(n_frames: int, rng: np.random.Generator) -> np.ndarray:
    """Return five slow waves from -1 to 1: pitch, yaw, roll, x and y."""
    seconds = np.arange(n_frames)[:, None, None] / _FRAMES_PER_SECOND
    cycles = rng.uniform(0.1, 0.6, (5, 2)) * seconds + rng.uniform(size=(5, 2))
    return np.sin(2 * np.pi * cycles).mean(axis=-1)
