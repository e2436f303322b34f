"""Whole commands, each in a new process: wall time and peak memory."""

import os
import subprocess
import sys

import av
import pandas as pd
from shared_data import FRAMES_PER_SECOND, load_rendered, training_view

import sklearn_aam as aam
from sklearn_aam.frames import get_sources

# A process inherits its parent's peak memory, so a small one stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "sklearn_aam", *sys.argv[1:]], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*arguments, **environment):
    """Return the seconds and peak megabytes of one command, and its output."""
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    text = subprocess.check_output(command, env=os.environ | environment, text=True)
    seconds, peak = map(float, text.split()[-2:])
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": seconds, "peak MB": round(megabytes)}, text


def write_loop(clip, path, minutes):
    """Write a clip that plays forwards and backwards for a long time, by copying its packets."""
    images = [image for _, image in aam.io.iter_images(get_sources(clip), color=True)]
    once, n_frames = path.with_name("once.mp4"), 2 * len(images)
    times = [frame / FRAMES_PER_SECOND for frame in range(n_frames)]
    aam.io.write_video(images + images[::-1], times, once, overwrite=True)
    with av.open(once) as first, av.open(path, "w") as video:
        stream = video.add_stream_from_template(first.streams.video[0])
        for repeat in range(minutes * 60 * FRAMES_PER_SECOND // n_frames):
            with av.open(once) as source:
                for packet in filter(lambda packet: packet.size, source.demux()):
                    shift = round(repeat * n_frames / FRAMES_PER_SECOND / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    video.mux(packet)


def test_first_use(publish, tmp_path):
    def measure():
        demo, cache = ("demo", "-o", tmp_path / "demo.png", "--overwrite"), str(tmp_path / "numba")
        return [
            {"command": "--help", **run("--help")[0]},
            {"command": "demo, first use", **run(*demo, NUMBA_CACHE_DIR=cache)[0]},
            {"command": "demo, again", **run(*demo, NUMBA_CACHE_DIR=cache)[0]},
        ]

    publish("command_line_demo", measure)


def test_photographs(publish, data_dir, tmp_path):
    def measure():
        cost, text = run("demo", "--imm", data_dir / "imm", "-o", tmp_path / "demo.png")
        area = float(text.partition("ROC area ")[2].split()[0])
        return [{"command": "demo --imm", "ROC area": area, **cost}]

    assert publish("command_line_imm", measure)["ROC area"].item() >= 0.9


def test_long_video(publish, data_dir, tmp_path):
    X, y = load_rendered(data_dir, n_subjects=7)
    is_new, model = X["subject"] == X["subject"].iloc[-1], tmp_path / "model.skops"
    aam.save(aam.make_au_pipeline().fit(training_view(X[~is_new]), y[~is_new]), model)

    def measure():
        rows = []
        for minutes in 6, 60:
            video, out = tmp_path / f"{minutes}.mp4", tmp_path / f"out{minutes}"
            write_loop(X[X["sequence"] == X["sequence"].iloc[-1]], video, minutes)
            cost = run("analyze", model, video, "-o", out)[0]
            summary = pd.read_csv(out / "summary.csv").iloc[0]
            assert summary["share_tracked"] > 0.95
            frames = summary["frames"]
            rows.append(
                {
                    "minutes": minutes,
                    "frames": frames,
                    **cost,
                    "frames/s": round(frames / cost["seconds"]),
                }
            )
        return rows

    publish("command_line_analyze", measure)
