import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def draw_ordinal():
    """Return a function that draws `X, y` from a proportional-odds model with equal levels."""

    def draw(n_rows, n_features, n_levels=4, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, n_features))
        latent = X @ np.full(n_features, 2 / np.sqrt(n_features)) + rng.logistic(size=n_rows)
        return X, np.digitize(latent, np.quantile(latent, np.arange(1, n_levels) / n_levels))

    return draw


@pytest.fixture
def study():
    """Return `X, y, subjects` with uncoded labels, failed frames and a subject without AU12."""
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(6), 40)
    X = rng.normal(size=(len(subjects), 6))
    X[subjects == 0, 1] = -2
    latent = 2 * X[:, :3] + rng.normal(0, 0.5, (len(X), 3))
    y = pd.DataFrame(np.digitize(latent, [0.5, 1.5, 2.5]), columns=["AU04", "AU12", "AU25"])
    y = y.replace(3, 5).mask(rng.random(y.shape) < 0.1)
    X[::17] = np.nan
    return X, y, subjects
