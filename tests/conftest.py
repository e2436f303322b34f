import os
from pathlib import Path

import pytest
from hypothesis import settings

import sklearn_aam

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that docs/contributing.md describes."""
    folder = os.environ.get("SKLEARN_AAM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKLEARN_AAM_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def faces():
    """`X, y` of six drawn people with 60 frames each. Copy them before changing them."""
    return sklearn_aam.datasets.make_faces(n_subjects=6, n_frames=60, random_state=0)


@pytest.fixture(scope="session")
def au_system(faces):
    """`make_au_pipeline()` fitted on `faces`. Do not refit or change it."""
    return sklearn_aam.make_au_pipeline().fit(*faces)
