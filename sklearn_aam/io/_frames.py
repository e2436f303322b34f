"""Frame tables from videos, folders and sheets."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..frames import is_video
from .files import StrPath


def read_frames(path: StrPath) -> pd.DataFrame:
    """Return the frame table of a video."""
    from ._video import read_index

    assert is_video(path)
    timestamps = read_index(path).timestamps
    image = str(Path(path).absolute())
    return pd.DataFrame(
        {"image": image, "frame": np.arange(len(timestamps)), "timestamp": timestamps}
    )
