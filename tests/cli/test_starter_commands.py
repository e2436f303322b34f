"""The commands with no model, on real faces."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from skimage.data import astronaut

import sklearn_aam as aam
from sklearn_aam import io
from sklearn_aam.io import _video

PHOTOGRAPH = get_sample_data("grace_hopper.jpg", asfileobj=False)
N_FRAMES = 20


@pytest.fixture(scope="module")
def two_people(tmp_path_factory):
    """Grace Hopper on the left and, smaller and smiling, Eileen Collins on the right."""
    left = io.read_image(PHOTOGRAPH, color=True)[30:330, 110:410]
    picture = np.hstack([left, astronaut()[:300, 80:380]])
    path = tmp_path_factory.mktemp("two") / "two.mp4"
    io.write_video([picture] * N_FRAMES, np.arange(N_FRAMES) / 25, path)
    return path


def read_noses(out):
    return [pd.read_csv(out / name)["x_30"] for name in pd.read_csv(out / "summary.csv")["table"]]


def test_the_demo_rates_a_real_face_in_words(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, text = run("demo")
    row = aam.predict_frames(aam.load_starter(), io.read_frames(PHOTOGRAPH)).iloc[0]
    assert status == 0
    assert re.search(f"AU26 jaw drop +absent +{row['AU26_probability']:.0%}", text)
    assert io.read_image("sklearn-aam-demo.png").std() > 20


def test_the_main_face_is_followed_unless_a_box_chooses(run, two_people, tmp_path):
    status, text = run("analyze", two_people, "-o", tmp_path / "main")
    assert (status, f"warning: {two_people}" in text) == (0, True)
    assert "--all-faces" in text
    assert read_noses(tmp_path / "main")[0].between(100, 200).all()
    assert run("track", two_people, "-o", tmp_path / "box", "--box", 395, 80, 495, 180)[0] == 0
    assert read_noses(tmp_path / "box")[0].between(400, 500).all()


def test_each_still_with_other_faces_gets_its_own_warning(run, tmp_path):
    (photographs := tmp_path / "photographs").mkdir()
    face = io.read_image(PHOTOGRAPH, color=True)[30:330, 110:410]
    for name, n_faces in ("alone", 1), ("pair", 2), ("trio", 3):
        Image.fromarray(np.hstack([face] * n_faces)).save(photographs / f"{name}.png")
    text = run("track", photographs, "-o", tmp_path / "out")[1]
    assert re.findall(r"(\w+)\.png: there are other faces", text) == ["pair", "trio"]


def test_all_faces_come_from_one_decoding(run, two_people, tmp_path, monkeypatch):
    opened, decode = [], _video.iter_video

    def count_frames(*args, **options):
        for picture in decode(*args, **options):
            opened.append(None)
            yield picture

    monkeypatch.setattr(_video, "iter_video", count_frames)
    assert run("analyze", two_people, "-o", tmp_path, "--all-faces", "--overlay")[0] == 0
    assert len(opened) == N_FRAMES + 1  # the first frame also tells the overlay's size
    first, second = read_noses(tmp_path)
    assert first.between(100, 200).sum() == second.between(400, 500).sum() == N_FRAMES
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary[["face", "blinks"]].to_numpy().tolist() == [[0, 0], [1, 0]]
    assert summary["AU12_mean"].idxmax() == 1
    assert pd.read_csv(tmp_path / "events.csv").query("au == 'AU12'")["face"].iloc[-1] == 1
    assert len(io.read_frames(tmp_path / "overlays")) == N_FRAMES
    assert "two.mp4, face 1" in (tmp_path / "report.html").read_text("utf-8")


def test_someone_who_enters_after_the_rest_has_no_aus_and_spoils_none(run, two_people, tmp_path):
    pictures = [io.read_image(two_people, frame=0, color=True).copy() for _ in range(2)]
    pictures[0][:, 300:] = 0
    video = tmp_path / "late.mp4"
    io.write_video([pictures[0]] * 5 + [pictures[1]] * 15, np.arange(20) / 25, video)
    options = ("--all-faces", "--baseline", "neutral", "--neutral-until", 0.1)
    status, text = run("analyze", video, "-o", tmp_path / "out", *options)
    assert (status, "so it has no baseline" in text) == (0, True)
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert summary["share_tracked"].tolist() == [1, 1]
    assert summary.filter(regex="_mean").isna().mean(axis=1).tolist() == [0, 1]


def test_a_rest_that_ends_before_the_picture_starts_is_explained(run, tmp_path):
    video = Path(__file__).parents[1] / "files/cases/late_start.mp4"
    status, text = run(
        "analyze", video, "-o", tmp_path, "--baseline=neutral", "--neutral-until=0.4"
    )
    assert (status, "the picture starts at 0.8 s" in text) == (1, True)


def test_a_hidden_region_is_counted(run, tmp_path):
    starter, sheet, model = aam.load_starter(), tmp_path / "fits.csv", tmp_path / "aus.skops"
    io.write_table(
        starter[0].transform(io.read_frames(PHOTOGRAPH)).assign(mouth_hidden=True), sheet
    )
    aam.save(starter[1:], model)
    assert run("analyze", model, sheet, "-o", tmp_path / "out")[0] == 0
    row = pd.read_csv(tmp_path / "out" / "summary.csv").iloc[0]
    assert (row["mouth_hidden"], row["eyes_hidden"]) == (1, 0)
    assert row[["AU12_mean", "AU43_mean"]].isna().tolist() == [True, False]
    assert "The mouth could not be seen" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_model_is_known_under_any_name_and_before_the_options(run, model, study, tmp_path):
    shutil.copy(model, disguised := tmp_path / "model.json")
    assert run("track", disguised, "-o", tmp_path / "out", study / "videos/s00_clip0.mp4")[0] == 0
    assert (
        "another model" in run("track", study / "videos/s00_clip0.mp4", "-o", tmp_path / "out")[1]
    )


def test_videos_and_codes_are_enough(run, study, tmp_path):
    for sheet in sorted((study / "codes").iterdir())[:2]:
        io.write_table(pd.read_csv(sheet)[["frame", "AU12"]], tmp_path / "codes" / sheet.name)
        shutil.copy(study / "videos" / f"{sheet.stem}.mp4", tmp_path)
    arguments = (tmp_path, "--codes", tmp_path / "codes")
    assert run("train", *arguments, "-o", tmp_path / "own.skops")[0] == 0
    X, y = aam.datasets.load_study(tmp_path, tmp_path / "codes")
    own, known = (
        aam.predict_frames(m, X[:9]) for m in (aam.load(tmp_path / "own.skops"), aam.load_starter())
    )
    pd.testing.assert_frame_equal(
        own.filter(regex="AU04|AU45|PSPI"), known.filter(regex="AU04|AU45|PSPI"), atol=1e-3
    )
    for name, system in ("starter", aam.load_starter()), ("own.skops", None):
        model = name if system else tmp_path / name
        assert run("evaluate", *arguments, "--model", model, "-o", tmp_path / f".{name}")[0] == 0
        results = aam.predict_frames(system or aam.load(model), X)
        area = pd.read_csv(tmp_path / f".{name}" / "summary.csv", index_col="metric")["pooled"]
        assert area["roc_auc"] == pytest.approx(aam.metrics.roc_auc(y, results["AU12_probability"]))
