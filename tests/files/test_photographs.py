import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from sklearn_aam import datasets, io
from sklearn_aam.datasets import _photographs
from sklearn_aam.exceptions import FileError
from sklearn_aam.frames import get_landmarks


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Return a function that serves a folder on loopback, and gives its address and a stop."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stops = []

    def start(folder):
        server = HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stops.append(lambda: (server.shutdown(), server.server_close()))
        return f"http://127.0.0.1:{server.server_port}", stops[-1]

    yield start
    for stop in stops:
        stop()


@pytest.fixture
def mirror(tmp_path, write, monkeypatch):
    """A folder with two made-up people in the London Set's layout, and a registry to match."""
    folder = tmp_path / "mirror"
    for subject in ("001", "007"):
        write(folder / f"neutral_front/{subject}_03.jpg")
        write(folder / f"smiling_front/{subject}_08.jpg")
        points = "".join(f"{i}\t{i * i % 50}\n" for i in range(189))
        write(folder / f"neutral_front/{subject}_03.tem", f"189\n{points}0\n")
    hashes = {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.glob("*/*")
    }
    monkeypatch.setattr(_photographs, "_read_london_hashes", lambda: hashes)
    return folder


def test_fetching_caches_and_says_when_there_is_no_network(tmp_path, serve, mirror):
    url, stop = serve(mirror)
    fetch = partial(datasets.fetch_london, base_url=url, n_subjects=2, data_home=tmp_path / "home")
    X, y = fetch(scheme=68)
    assert X["subject"].tolist() == ["001", "007"] * 2
    assert y["AU12"].tolist() == [0, 0, 1, 1]
    assert np.isnan(get_landmarks(X, n_landmarks=68)).all(axis=(1, 2)).tolist() == [0, 0, 1, 1]
    stop()
    assert fetch(scheme=68)[0].equals(X)
    assert len(fetch(n_subjects=1)[0]) == 2
    with pytest.raises(FileError, match="network connection"):
        fetch(data_home=tmp_path / "empty")


def test_a_download_with_the_wrong_hash_is_discarded(tmp_path, serve, mirror):
    (mirror / "neutral_front/001_03.tem").write_text("tampered")
    with pytest.raises(FileError, match=r"001_03\.tem.*wrong SHA-256"):
        datasets.fetch_london(base_url=serve(mirror)[0], n_subjects=1, data_home=tmp_path / "home")
    assert not list((tmp_path / "home").rglob("*.tem"))


def test_the_shipped_hashes_are_those_of_the_real_files(tmp_path, serve, data_dir):
    url, _ = serve(data_dir / "london")
    X, _ = datasets.fetch_london(base_url=url, n_subjects=3, data_home=tmp_path)
    assert io.read_image(X["image"][5]).shape == (1350, 1350)


def test_imm(data_dir):
    X, y = datasets.load_imm(data_dir / "imm")
    assert X.groupby("subject")["condition"].agg(list).tolist() == [[1, 2, 3, 4, 5, 6]] * (
        len(X) // 6
    )
    np.testing.assert_array_equal(y["AU12"][:3], [0, 1, np.nan])
    np.testing.assert_allclose(get_landmarks(X)[0, 0], [0.35763609 * 640, 0.64077979 * 480])
