"""The starter's whole table on a few faces, so that no AU, side or landmark can move unseen.

After new weights, check the benchmarks and then run `python tests/test_starter_table.py`.
"""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.cbook import get_sample_data
from scipy.spatial.distance import pdist

from sklearn_aam import load_starter, predict_frames
from sklearn_aam._starter import FOLDER

PINNED = Path(__file__).with_suffix(".csv")
# From `make_faces`. They are stored because Pillow's versions draw a little differently.
DRAWN = sorted(Path(__file__).with_name("drawn_faces").glob("*.png"))
TOLERANCE = 0.25  # in pixels, degrees or the logarithm of a level: far more than rounding


def rate():
    images = [get_sample_data("grace_hopper.jpg", asfileobj=False), *DRAWN]
    results = predict_frames(load_starter(), pd.DataFrame({"image": images}), per_side=True)
    levels = np.log(results.filter(regex=r"^(AU\d+_(expected|right|left)|PSPI)$"))
    return results.filter(regex="^([xy]|head|gaze|iris)_").join(levels)


def test_the_table_is_as_pinned():
    pinned, table = pd.read_csv(PINNED, index_col=0).T, rate()
    assert table.columns.tolist() == pinned.columns.tolist()
    np.testing.assert_allclose(table, pinned, rtol=0, atol=TOLERANCE)


def test_any_swap_of_two_aus_or_sides_would_show():
    pinned = pd.read_csv(PINNED, index_col=0)
    sides = [pinned.filter(regex=f"^AU(?!45).*_{side}$", axis=0) for side in ("right", "left")]
    assert pdist(sides[0], "chebyshev").min() > 2 * TOLERANCE
    assert np.abs(sides[0].to_numpy() - sides[1].to_numpy()).max() > 2 * TOLERANCE


def test_the_weights_are_those_that_the_recipe_made():
    manifest = json.loads((FOLDER / "manifest.json").read_text())
    shipped = {path.name: sha256(path.read_bytes()).hexdigest() for path in FOLDER.glob("*.npz")}
    assert shipped == manifest["weights"]
    assert manifest["share"] == 1


if __name__ == "__main__":
    rate().T.to_csv(PINNED, float_format="%.2f")
