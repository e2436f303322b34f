"""Whole commands, each in a new process: wall time and peak memory."""

import os
import subprocess
import sys
import time

import av
import numpy as np
import pandas as pd
import pytest

import sklearn_aam as aam
from sklearn_aam.cli import main
from sklearn_aam.frames import get_sources

# A process inherits its parent's peak memory, so a small one stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "sklearn_aam", *sys.argv[1:]], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
FRAMES_PER_SECOND, LOOP_FRAMES = 25, 50


def run(*arguments, **environment):
    """Return the seconds and peak megabytes of one command, and its output."""
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    text = subprocess.check_output(command, env=os.environ | environment, text=True)
    seconds, peak = map(float, text.split()[-2:])
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": seconds, "peak MB": round(megabytes)}, text


@pytest.fixture(scope="module")
def write_loop(data_dir, tmp_path_factory):
    """Return `write_loop(n_frames) -> path`: a real speaker, forwards and backwards, in H.264."""
    folder = tmp_path_factory.mktemp("loops")
    clip = aam.io.read_frames(min((data_dir / "videos").glob("grid_*")))[: LOOP_FRAMES // 2]
    images = [image for _, image in aam.io.iter_images(get_sources(clip), color=True)]
    times = np.arange(LOOP_FRAMES) / FRAMES_PER_SECOND
    aam.io.write_video(images + images[::-1], times, once := folder / "once.mp4")
    assert main(["analyze", str(once), "-o", str(folder / "compiled")]) == 0

    def write(n_frames):
        with av.open(once) as first, av.open(path := folder / f"{n_frames}.mp4", "w") as video:
            stream = video.add_stream_from_template(first.streams.video[0])
            for start in range(0, n_frames, LOOP_FRAMES):
                with av.open(once) as source:
                    for packet in filter(lambda packet: packet.size, source.demux()):
                        shift = round(start / FRAMES_PER_SECOND / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        video.mux(packet)
        return path

    return write


def analyze(video, out, *options):
    cost = run("analyze", video, "-o", out, *options)[0]
    summary = pd.read_csv(out / "summary.csv").iloc[0]
    return {"frames": summary["frames"], "tracked": summary["share_tracked"], **cost}


def test_first_result(publish, write_loop, tmp_path):
    def measure():
        demo, cache = ("demo", "-o", tmp_path / "demo.png", "--overwrite"), str(tmp_path / "numba")
        video = write_loop(10 * FRAMES_PER_SECOND)
        return [
            {"command": "--help", **run("--help")[0]},
            {"command": "demo, first use", **run(*demo, NUMBA_CACHE_DIR=cache)[0]},
            {"command": "demo, again", **run(*demo, NUMBA_CACHE_DIR=cache)[0]},
            {"command": "analyze, 10 s of video", **analyze(video, tmp_path / "a")},
            {"command": "with --overlay", **analyze(video, tmp_path / "b", "--overlay")},
        ]

    assert publish("command_line_start", measure)["tracked"].min() >= 0.99


def test_long_video(publish, write_loop, tmp_path):
    def measure():
        videos = {n_frames: write_loop(n_frames) for n_frames in (6_000, 60_000)}
        return [
            {"jobs": jobs, **analyze(videos[n], tmp_path / f"{n}-{jobs}", "--jobs", jobs)}
            for n, jobs in [(6_000, 1), (60_000, 1), (60_000, 2)]
        ]

    table = publish("command_line_analyze", measure)
    assert table["tracked"].min() >= 0.99
    assert table["peak MB"][1] - table["peak MB"][0] <= 40
    alone, shared = (next((tmp_path / f"60000-{n}" / "frames").iterdir()) for n in (1, 2))
    pd.testing.assert_frame_equal(pd.read_csv(alone), pd.read_csv(shared), atol=1e-6)


def test_an_overlay_needs_no_more_memory_for_a_longer_video(publish, write_loop, tmp_path):
    def measure():
        options = "--overlay", "--baseline", "neutral", "--neutral-until", 2
        return [analyze(write_loop(n), tmp_path / str(n), *options) for n in (1_000, 6_000)]

    assert publish("command_line_overlay", measure)["peak MB"].diff()[1] <= 80


def test_thousands_of_stills(publish, data_dir, tmp_path):
    files = [str(path) for path in sorted((data_dir / "fairface" / "tight").iterdir())[:2_000]]
    model, X = aam.load_starter(), pd.DataFrame({"image": files})
    aam.predict_frames(model, X[:8])

    def measure():
        start = time.perf_counter()
        fitted = aam.predict_frames(model, X)["fit_ok"].mean()
        middle = time.perf_counter()
        assert main(["analyze", *files, "-o", str(tmp_path)]) == 0
        end = time.perf_counter()
        tracked = pd.read_csv(tmp_path / "summary.csv")["share_tracked"].mean()
        return [
            {"way": "predict_frames", "fitted": fitted, "stills/s": len(X) / (middle - start)},
            {"way": "analyze", "fitted": tracked, "stills/s": len(X) / (end - middle)},
        ]

    assert publish("command_line_stills", measure)["fitted"].nunique() == 1
