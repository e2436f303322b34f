"""A lab's loop: picking frames, checking the starter, and the report of a study."""

import re
import shutil
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import sklearn_aam as aam
from sklearn_aam import io
from sklearn_aam.cli import main
from sklearn_aam.cli._overview import _tell_cause

AUS = ["AU04", "AU12"]


@pytest.fixture(scope="module")
def picks(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "picks"
    options = ["--subject", "(.+?)_", "--aus", "4,12", "--frames", "80"]
    assert main(["pick", str(study / "videos"), "-o", str(folder), *options]) == 0
    return folder


@pytest.fixture
def coded(picks, study, tmp_path):
    """A copy of the picks, whose sheet a coder has filled in."""
    folder = shutil.copytree(picks, tmp_path / "picks")
    key = pd.read_csv(folder / "picked_frames.csv")
    tables = {path.stem: pd.read_csv(path) for path in (study / "codes").iterdir()}
    levels = [tables[row.image[:-4]].loc[row.frame, AUS] for row in key.itertuples()]
    key[AUS] = np.array(levels)
    sheet = key[["picture", *AUS]].rename(columns={"picture": "image"}).assign(coder="anna")
    sheet.to_csv(folder / "for_coder/codes.csv", index=False)
    return folder / "for_coder", key, sheet


def test_the_coder_sees_only_faces_in_random_order(picks):
    sheet, key = (
        pd.read_csv(picks / name) for name in ("for_coder/codes.csv", "picked_frames.csv")
    )
    assert sheet.columns.tolist() == ["image", *AUS, "coder"]
    assert sheet.drop(columns="image").isna().all(axis=None)
    pictures = io.read_frames(picks / "for_coder")
    assert [Path(image).name for image in pictures["image"]] == sheet["image"].tolist()
    assert key["subject"][:20].nunique() == 6
    assert aam.AAMFitter().fit_transform(pictures[:5])["fit_ok"].all()
    assert "sklearn-aam pick" in (picks / "runs.txt").read_text()


def test_a_sheet_is_read_back_onto_its_frames_in_any_order(coded, study, faces):
    folder, key, sheet = coded
    sheet[::-2].assign(image=sheet["image"].str[:-4]).to_csv(
        folder / "codes.csv", sep=";", index=False
    )
    X, y = aam.datasets.load_study(study / "videos", folder)
    assert y.count().tolist() == [40, 40]
    pd.testing.assert_frame_equal(
        y.dropna(), faces[1][AUS].loc[y.dropna().index], check_dtype=False
    )
    assert X["sample_weight"].sum() == pytest.approx(key["sample_weight"][::-2].sum())


def test_evaluate_weighs_the_picks_and_ends_in_verdicts(run, coded, study, tmp_path):
    folder, key, sheet = coded
    sheet[:30].assign(coder="ben", AU04=0).to_csv(folder / "ben.csv", index=False)
    options = ("--coder", "anna", "--model", "starter", "-o", tmp_path / "scores")
    status, text = run("evaluate", study / "videos", "--codes", folder, *options)
    X = io.read_frames(study / "videos")
    results = aam.predict_frames(aam.load_starter(), X.assign(name=[Path(i).name for i in X.image]))
    own = results.set_index(["name", "frame"]).loc[zip(key["image"], key["frame"], strict=True)]
    verdicts = pd.read_csv(tmp_path / "scores/verdicts.csv", index_col="AU")
    for au in AUS:
        options = {
            "labels": range(6),
            "weights": "quadratic",
            "sample_weight": key["sample_weight"],
        }
        expected = cohen_kappa_score(key[au], own[au], **options)
        assert verdicts["kappa"][au] == pytest.approx(expected, abs=0.02)
    assert verdicts["coders_kappa"].tolist() == pytest.approx([0, 1])
    assert status == 0
    assert re.search(r"[\d.]+ between the codes and the starter.*\n.* between anna and ben", text)
    assert re.search(f"AU12 lip corner puller .* {verdicts['verdict']['AU12']}\n", text)


def test_picks_are_never_replaced_nor_read_with_another_key(run, picks, coded, study, tmp_path):
    videos, (folder, _, sheet) = study / "videos", coded
    assert "may hold codes" in run("pick", videos, "-o", picks)[1]
    assert "lies in the study" in run("pick", videos, "-o", videos / "picks")[1]
    assert "still empty" in run("evaluate", videos, "--codes", picks / "for_coder")[1]
    sheet.to_csv(tmp_path / "stray.csv", index=False)
    assert (
        "folder that has picked_frames"
        in run("evaluate", videos, "--codes", tmp_path / "stray.csv")[1]
    )
    sheet.assign(image=sheet["image"].str[:-8] + "0000.jpg").to_csv(
        folder / "codes.csv", index=False
    )
    assert "row 2: 'image' is" in run("evaluate", videos, "--codes", folder)[1]


def test_a_persons_clips_share_a_baseline_even_across_runs(run, study, tmp_path):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(study / "videos/s00_clip0.mp4", folder / "a_task.mp4")
    shutil.copy(study / "videos/s01_clip0.mp4", folder / "b_task.mp4")
    options = ("-o", out := tmp_path / "out", "--subject", "(.+?)_", "--baseline", "median")
    assert run("analyze", folder, *options)[0] == 0
    shutil.copy(study / "videos/s02_clip0.mp4", late := folder / "a_late.mp4")
    (bad := folder / "a_bad.mp4").touch()
    assert "2 done, 0 already done, 1 failed" in run("analyze", late, bad, *options)[1]
    bad.unlink()
    X = io.read_frames(folder)
    X["subject"] = [Path(image).name[0] for image in X["image"]]
    expected = aam.predict_frames(aam.load_starter("median"), X)
    summary = pd.read_csv(out / "summary.csv").dropna(subset="table")
    assert summary["subject"].tolist() == ["a", "a", "b"]
    written = pd.concat(pd.read_csv(out / name) for name in summary["table"])
    np.testing.assert_allclose(written["AU04_expected"], expected["AU04_expected"], atol=1e-4)
    assert set(pd.read_csv(out / "events.csv")["subject"]) == {"a", "b"}
    assert len(re.findall("model: starter", (out / "runs.txt").read_text())) == 2


def test_a_file_of_rest_serves_its_person(run, faces, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, rows in {"a_Rest2": faces[0][:5], "a_forest": faces[0][20:30]}.items():
        io.write_video(rows["image"], rows["timestamp"], folder / f"{name}.mp4")
    options = ("--subject", "(.+?)_", "--baseline", "neutral", "--neutral-in", "rest")
    assert run("analyze", folder, "-o", tmp_path / "out", *options)[0] == 0
    tables = pd.read_csv(tmp_path / "out/summary.csv")["table"]
    assert [pd.read_csv(tmp_path / "out" / name)["neutral"].sum() for name in tables] == [5, 0]


def test_the_report_leads_from_what_is_missing_to_the_moment(run, faces, tmp_path):
    (folder := tmp_path / "in").mkdir()
    images = np.stack(faces[0]["image"][:60])
    io.write_video(images, np.arange(60) / 25, folder / "a_whole.mp4")
    images[40:] = 0
    io.write_video(images, np.arange(60) / 25, folder / "b_#lost.mp4")
    (sheet := tmp_path / "trials.csv").write_text("condition,onset,offset\nwarm,1,2\nhot,2.6,3.4\n")
    options = ("--trials", sheet, "--clock-offset", -1, "--trial-bins", 0.4, "--subject", "(.)_")
    out = tmp_path / "out"
    assert run("analyze", folder, "-o", out, "--overlay", *options)[0] == 0
    conditions = pd.read_csv(out / "conditions.csv").query("au == 'PSPI'")
    assert conditions["share_missing"].tolist() == pytest.approx([0, 0.5])
    assert pd.read_csv(out / "trial_bins.csv")["bin_end"].unique().tolist() == [0.4, 0.8, 1]
    page = unescape((out / "report.html").read_text("utf-8"))
    checks = page.partition("Files to check")[2].partition("<h2>")[0]
    assert "b_#lost.mp4" in checks
    assert "in 20 of 60 frames (33%)" in checks
    assert "a_whole" not in checks
    assert _tell_cause(472, 1, "Lost", "") == "Lost in 1 of 472 frames (under 1%)."
    assert "83.3% of 120 frames, in 2 files of 2 people" in page
    links = {(unquote(name), float(t)) for name, t in re.findall(r'href="(.+?)#t=(.+?)"', page)}
    assert {name for name, _ in links} == {
        f"overlays/{p.name}" for p in (out / "overlays").iterdir()
    }
    moments = [*pd.read_csv(out / "events.csv")[["onset", "apex"]].to_numpy().ravel(), 0]
    moments += pd.read_csv(out / "summary.csv").filter(like="peak_time").to_numpy().ravel().tolist()
    assert {round(t, 2) for _, t in links} == set(np.round(moments, 2))


def test_a_link_counts_from_the_start_of_the_overlay(run, faces, tmp_path):
    X = faces[0][:40]
    io.write_video(X["image"], X["timestamp"], video := tmp_path / "a.mp4")
    io.write_table(io.read_frames(video)[10:], sheet := tmp_path / "frames.csv")
    out = tmp_path / "out"
    assert run("analyze", sheet, "-o", out, "--overlay")[0] == 0
    apex = pd.read_csv(out / "events.csv")["apex"].max()
    assert f"#t={apex - 0.4 + 0.001:.3f}" in (out / "report.html").read_text("utf-8")
