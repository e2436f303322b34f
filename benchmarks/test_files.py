"""Reading against its floor: the decoder, or the bytes of the files and NumPy's parser."""

import tracemalloc

import av
import numpy as np
import pandas as pd
from PIL import Image

from sklearn_aam import datasets, io
from sklearn_aam.frames import get_landmarks, get_sources, with_landmarks
from sklearn_aam.schemes import convert_landmarks

N_UNBC = 48_398


def write_unbc(root):
    """Write a synthetic tree of the archive's size, with empty images; return its text files."""
    face = convert_landmarks(get_landmarks(datasets.make_faces(1, 2, random_state=0)[0])[0], 66)
    points = "".join(f"   {x:.7e}   {y:.7e}\n" for x, y in face)
    action = "".join(f"   {value:.7e}" for value in (6, 3, 0, 0)) + "\n"
    paths = []
    for clip, frames in enumerate(np.array_split(range(N_UNBC), 200)):
        subject, sequence = f"{clip // 8:03d}-zz{clip // 8:03d}", f"zz{clip:03d}t1aaaff"
        for folder, suffix, at_rest, in_pain in [
            ("Images", ".png", "", ""),
            ("AAM_landmarks", "_aam.txt", points, points),
            ("Frame_Labels/FACS", "_facs.txt", "", action),
            ("Frame_Labels/PSPI", "_facs.txt", "   0.0000000e+00\n", "   3.0000000e+00\n"),
        ]:
            (parent := root / folder / subject / sequence).mkdir(parents=True)
            for n in range(1, len(frames) + 1):
                path = parent / f"{sequence}{n:03d}{suffix}"
                path.write_text(at_rest if n % 5 else in_pain)
                paths += [str(path)] * (folder != "Images")
    return paths


def test_unbc(tmp_path, publish, timed):
    paths = write_unbc(tmp_path)

    def floor():
        for path in paths:
            with open(path, "rb") as file:  # noqa: PTH123
                np.array(file.read().split(), dtype=float)

    def measure():
        (X, _), ours = timed(lambda: datasets.load_unbc(tmp_path))
        assert len(X) == N_UNBC
        _, least = timed(floor)
        tracemalloc.start()
        datasets.load_unbc(tmp_path)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        row = {"Frames": str(N_UNBC), "load_unbc (s)": ours, "Reading and parsing (s)": least}
        return [row | {"Ratio": ours / least, "Peak allocation (MB)": peak}]

    publish("files_unbc", measure)


def test_decoding(data_dir, publish, timed):
    video = data_dir / "talking_face" / "franck.mp4"
    frames = io.read_frames(video)
    photos = io.read_frames(data_dir / "imm")

    def read(*tables):
        return sum(1 for X in tables for _ in io.iter_images(get_sources(X)))

    def decode_video():
        with av.open(video) as container:
            container.streams.video[0].codec_context.thread_count = 1
            return sum(1 for _ in container.decode(video=0))

    def decode_photos():
        for path in photos["image"]:
            with Image.open(path) as image:
                image.draft("L", None)
                image.load()

    jobs = {
        "Every frame of a 360 x 288 video": (decode_video, [frames]),
        "The same rows, shuffled": (decode_video, [frames.sample(frac=1, random_state=0)]),
        "As 16 sequences": (
            decode_video,
            [part for _, part in frames.groupby(frames.index // 300)],
        ),
        "Every 1,000th frame": (decode_video, [frames[::1000]]),
        "640 x 480 JPEG photographs": (decode_photos, [photos]),
    }

    def measure():
        rows = []
        for name, (floor, tables) in jobs.items():
            (count, ours), (_, least) = timed(lambda t=tables: read(*t)), timed(floor)
            times = {"iter_images (s)": ours, "Decoding alone (s)": least, "Ratio": ours / least}
            rows.append({"Rows": name, "Count": count} | times)
        return rows

    publish("files_decoding", measure)


def test_sheets(tmp_path, publish, timed):
    def measure():
        rows, ours, theirs = [], tmp_path / "ours.csv", tmp_path / "theirs.csv"
        for n_rows in (3_000, 30_000):
            X = pd.DataFrame({"subject": "007", "sequence": "a", "frame": range(n_rows)})
            X = with_landmarks(X, np.random.default_rng(0).uniform(0, 640, (n_rows, 68, 2)))
            for job, mine, pandas in [
                (
                    "write_table",
                    lambda X=X: io.write_table(X, ours, overwrite=True),
                    lambda X=X: X.to_csv(theirs),
                ),
                (
                    "read_frames",
                    lambda: io.read_frames(ours),
                    lambda: pd.read_csv(ours),
                ),
            ]:
                a, b = timed(mine, 2)[1], timed(pandas, 2)[1]
                rows.append(
                    {
                        "Function": job,
                        "Rows": str(n_rows),
                        "Ours (s)": a,
                        "pandas (s)": b,
                        "Ratio": a / b,
                    }
                )
        return rows

    publish("files_sheets", measure)
