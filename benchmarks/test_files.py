"""Reading against its floor: the decoder, or the bytes of the files and NumPy's parser."""

import struct
import time
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pandas as pd
from PIL import Image

from sklearn_aam import datasets, io, load_starter, palsy, predict_frames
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
        (X, y), ours = timed(lambda: datasets.load_unbc(tmp_path))
        assert len(X) == N_UNBC
        assert (y["AU06"] == 3).sum() == 200 * 48  # every fifth frame of each clip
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

    counts = publish("files_decoding", measure)["Count"].tolist()
    assert counts == [4800, 4800, 4800, 5, 180]


def encode(path, pictures, size, pix_fmt="yuv420p", is_turned=False, pixel_shape=1):
    """Write pictures at a size; a turned video is stored on its side, as a phone does."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "superfast", "crf": "20"})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_shape)
        for pixels in pictures:
            stored = np.ascontiguousarray(np.rot90(pixels, is_turned))
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(stored).reformat(*size, pix_fmt))
            )
        container.mux(stream.encode())
    if is_turned:
        content = bytearray(path.read_bytes())
        struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
        path.write_bytes(content)
    return path


def read_speaker(data_dir, n_frames):
    sources = get_sources(io.read_frames(data_dir / "videos" / "grid_bbaf2n.mpg")[:n_frames])
    return [pixels for _, pixels in io.iter_images(sources, color=True)]


def test_large_video(tmp_path, data_dir, publish):
    """What a large video costs from file to AUs, beyond a small one, in decodings of it."""
    speaker, model = np.array(read_speaker(data_dir, 60)), load_starter()
    wide = np.pad(speaker, [(0, 0), (0, 0), (76, 76), (0, 0)], mode="edge")
    videos = {
        "HD": {"size": (1920, 1080)},
        "HD, 10 bits, turned": {"size": (1920, 1080), "pix_fmt": "yuv420p10le", "is_turned": True},
        "HDV, wide pixels": {"size": (1440, 1080), "pixel_shape": Fraction(4, 3)},
        "4K": {"size": (3840, 2160)},
        "4K, turned": {"size": (3840, 2160), "is_turned": True},
    }

    def analyze(path):
        path.touch()  # so that it is indexed again
        return predict_frames(model, io.read_frames(path))

    def decode(path):
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            return sum(1 for _ in container.decode(video=0))

    def seconds(work, path):
        start = time.process_time()
        work(path)
        return time.process_time() - start

    def measure():
        rows = []
        for name, settings in videos.items():
            is_turned = settings.get("is_turned", False)
            pictures = speaker[:, :, 80:242] if is_turned else wide
            pictures = pictures[:30] if name.startswith("4K") else pictures
            large = encode(tmp_path / "large.mp4", pictures, **settings)
            small = encode(tmp_path / "small.mp4", pictures, (640, 360), is_turned=is_turned)
            errors = np.subtract(
                *(analyze(v).filter(like="_expected") for v in (large, small))
            ).abs()
            jobs = [(analyze, large), (analyze, small), (decode, large), (decode, small)]
            ours, base, least, its = np.min([[seconds(*job) for job in jobs] for _ in range(2)], 0)
            row = {"Video": name, "Decodings": (ours - base) / (least - its)}
            rows.append(row | {"Mean change of level": errors.to_numpy().mean()})
        return rows

    assert (publish("files_large_video", measure)["Mean change of level"] < 0.1).all()


def test_pixels_that_are_not_square(tmp_path, data_dir, publish):
    """Palsy measures of a real speaker, as a share of those from square pixels."""
    pictures, model = read_speaker(data_dir, 10), load_starter()
    names = ["brow_height_left", "mouth_corner_height_left", "mouth_corner_excursion_left"]

    def measure_at(width):
        path = encode(
            tmp_path / f"{width}.mp4", pictures, (width, 576), pixel_shape=Fraction(720, width)
        )
        return palsy.measure_sides(predict_frames(model, io.read_frames(path)))[names].mean()

    def measure():
        square = measure_at(720)
        shapes = {"4:3 (HDV)": 540, "64:45 (wide PAL)": 506, "8:9 (NTSC)": 810}
        return [{"Pixels": name, **measure_at(width) / square} for name, width in shapes.items()]

    np.testing.assert_allclose(publish("files_square_pixels", measure)[names], 1, atol=0.03)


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
                (read, a), (_, b) = timed(mine, 2), timed(pandas, 2)
                assert job == "write_table" or read.equals(X)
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
