import os
import socket
from contextlib import contextmanager, suppress

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

import sklearn_aam as aam
from sklearn_aam.cluster import use_cluster
from sklearn_aam.exceptions import InputError

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"allowed_failures": 1},
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def losing_a_worker(client, marker):
    """The first worker to start a second task ends abruptly. Its nanny replaces it."""

    class Crash(distributed.WorkerPlugin):
        n_started = 0

        def transition(self, key, start, finish, **options):
            self.n_started += finish == "executing"
            if self.n_started == 2:
                with suppress(FileExistsError):
                    marker.touch(exist_ok=False)
                    os._exit(1)

    client.register_plugin(Crash(), name="crash")
    yield client.scheduler.address
    client.wait_for_workers(2)
    client.unregister_worker_plugin("crash")
    assert marker.exists(), "no worker was stopped"


@pytest.mark.filterwarnings("ignore:`apply_async` is deprecated")  # by joblib 1.5.0, to itself
def test_tracking_and_a_search_survive_the_loss_of_a_worker(client, study, model, tmp_path):
    X, y = aam.datasets.load_study(study / "videos", study / "codes", subject="(.+?)_")
    fitter = aam.load(model)[0]
    pipeline = make_pipeline(aam.SimilarityNormalizedShape(), aam.AUDetector(probability=False))
    search = GridSearchCV(pipeline, {"audetector__C": [0.1, 10]}, cv=LeaveOneGroupOut())
    tracked = fitter.transform(X)
    scores = search.fit(tracked, y, groups=X["subject"]).cv_results_["mean_test_score"]

    with losing_a_worker(client, tmp_path / "tracking") as address, use_cluster(address):
        pd.testing.assert_frame_equal(fitter.transform(X), tracked)
    with losing_a_worker(client, tmp_path / "search") as address, use_cluster(address):
        search.fit(tracked, y, groups=X["subject"])
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], scores)
    with joblib.parallel_config("dask", client=client):
        pd.testing.assert_frame_equal(fitter.transform(X), tracked)


def test_analyze_writes_the_same_tables_when_a_worker_is_lost(client, run, study, model, tmp_path):
    def analyze(name, *options):
        out = tmp_path / name
        assert run("analyze", model, study / "videos", "-o", out, *options)[0] == 0
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*.csv")}

    with losing_a_worker(client, tmp_path / "crashed") as address:
        assert analyze("cluster", "--scheduler", address) == analyze("serial")


def test_a_task_that_keeps_crashing_is_an_error(client):
    with use_cluster(client.scheduler.address), pytest.raises(distributed.KilledWorker):
        joblib.Parallel(timeout=60)([joblib.delayed(os._exit)(1)])


def test_an_absent_scheduler_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=address), use_cluster(address, timeout=0.2):
            pass
