import re
import subprocess
import sys

import pandas as pd
import pytest

import sklearn_aam as aam
from sklearn_aam import io
from sklearn_aam.cli import main
from sklearn_aam.cli._errors import describe_error
from sklearn_aam.exceptions import InputError
from sklearn_aam.palsy._tasks import TASKS


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sklearn_aam", "analyze", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--scheduler ADDRESS" in done.stdout
    assert "argparse" in done.stderr
    assert not re.search(r"\| +(numpy|pandas|sklearn|joblib|matplotlib)$", done.stderr, re.M)


def test_the_help_of_palsy_names_every_task(capsys):
    with pytest.raises(SystemExit):
        main(["palsy", "--help"])
    *others, last = TASKS
    assert f"{', '.join(others)} and {last}." in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("advice", "option"),
    [
        ("choose one with coder=.", "choose one with --coder=."),
        ("pass blanks='absent' if", "pass --blanks='absent' if"),
        ("tiers={'A smile': 'AU12'} or tiers={'a': None}", "--tier 'A smile=AU12' or --tier a="),
        ("columns={'Picture ID': 'image'}", "--column 'Picture ID=image'"),
        ("in /data/subject=7/a.mp4", "in /data/subject=7/a.mp4"),
    ],
)
def test_advice_names_the_commands_options(advice, option):
    assert describe_error(InputError(advice)) == option


def test_evaluate_cross_validates_by_subject(run, study_arguments, tmp_path):
    status, text = run("evaluate", *study_arguments, "--folds", 2, "--aus", "4,12", "-o", tmp_path)
    assert status == 0
    assert "360 frames in 6 files" in text
    assert "6 subjects" in text
    assert pd.read_csv(tmp_path / "summary.csv", index_col="metric").loc["roc_auc", "pooled"] > 0.8
    assert pd.read_csv(tmp_path / "per_au.csv")["AU"].tolist() == ["AU04", "AU12"]
    assert (tmp_path / "scores.pdf").exists()


def test_evaluate_scores_a_saved_model_as_the_library_does(run, study, study_arguments, model):
    status, text = run("evaluate", *study_arguments, "--model", model)
    X, y = aam.datasets.load_study(study / "videos", study / "codes", subject="(.+?)_")
    predictions = aam.metrics.get_predictions(aam.load(model), X)
    assert status == 0
    assert "was trained on 6 of these 6 recordings" in text
    assert repr(aam.metrics.make_report(y, predictions, X["subject"])) in text


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Film,onset,duration\na,1,0.5", "1 image: a"),
        ("Film,patient,task\na.jpg,Ann,rest", "a.jpg is rest, in visit 1 of Ann"),
        ("Film,au,from,to\na,12,1.5,2", "'from' is onset, 'to' is offset"),
    ],
)
def test_inspect_shows_the_reading_of_any_sheet(run, tmp_path, text, line):
    (sheet := tmp_path / "a.csv").write_text(text)
    status, shown = run("inspect", sheet, "--column", "Film=image")
    assert (status, shown.count("'Film' is image"), line in shown) == (0, 1, True)


def test_inspect_asks_about_a_list_of_videos_what_analyze_would(run, study, tmp_path):
    (sheet := tmp_path / "a.csv").write_text(f"video,Bild\n{study}/videos/s00_clip0.mp4,0")
    status, shown = run("inspect", sheet)
    assert (status, "--column Bild=frame" in shown) == (1, True)
    assert "Found 1 frame in" in run("inspect", sheet, "--column", "Bild=frame")[1]


def test_inspect_shows_the_reading_of_a_study(run, study_arguments):
    assert "6 subjects (s00, s01" in run("inspect", *study_arguments)[1]


def test_without_codes_a_model_only_tracks(run, study, tmp_path):
    fitter, video = tmp_path / "fitter.skops", study / "videos" / "s00_clip0.mp4"
    assert run("train", study / "videos", "--landmarks", study / "codes", "-o", fitter)[0] == 0
    assert run("track", fitter, video, "-o", tmp_path / "a", "--format", "openface")[0] == 0
    assert io.read_frames(*(tmp_path / "a" / "frames").iterdir())["fit_ok"].sum() == 60
    assert run("analyze", fitter, video, "-o", tmp_path / "b") == (
        1,
        f"error: {fitter}: predicts no AUs: use 'track', or train with --codes.\n",
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nowhere -o new.skops", "nowhere: there is no such folder"),
        ("train videos -o new.skops", "nothing to learn from"),
        ("train videos --codes codes -o model.skops", "pass --overwrite"),
        ("train videos --codes codes -o codes/s00_clip0.csv --overwrite", "s00_clip0.csv"),
        ("train nowhere -o model.skops/new.skops", "new.skops: cannot be written"),
        ("train videos --baseline median -o new.skops", "needs --codes"),
        ("train videos --codes codes --first-frame 1 -o new.skops", "pass --unmatched='warn'"),
        ("evaluate videos --codes codes", "Pass --subject"),
        ("evaluate videos --codes codes -o codes --overwrite", "among the inputs"),
        ("analyze modle.skops videos -o out", "modle.skops: there is no such model"),
        ("analyze model videos -o out", "model: there is no such model"),
        ("analyze damaged.skops videos -o out", "damaged.skops: cannot be read as a saved model"),
        ("analyze videos model.skops -o out", "a model goes before the inputs"),
        ("analyze model.skops -o out", "name some to read"),
        ("analyze model.skops videos -o out --baseline median", "has its own baseline"),
        ("analyze videos -o out --trials codes/s00_clip0.csv", "no 'onset' column"),
        ("analyze videos -o out --neutral-until 1", "needs --baseline neutral"),
        ("analyze videos -o out --baseline neutral", "pass --neutral-until"),
        ("analyze videos -o out --frame-rate 25", "--frame-rate is for"),
        ("train videos --codes codes --neutral-until 1 -o new.skops", "needs --baseline neutral"),
        ("analyze model.skops nothing.mp4 -o out", "nothing.mp4: there is no such file"),
        ("analyze model.skops videos -o codes --overwrite", "is in use"),
        ("analyze model.skops videos -o . --overwrite", "input within the output folder"),
        ("demo -o model.skops --overwrite", "must end in .png"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, study, model, monkeypatch, command, message):
    monkeypatch.chdir(study)
    (study / "damaged.skops").write_bytes(model.read_bytes()[:2000])
    before = {path: path.stat().st_mtime_ns for path in study.rglob("*")}
    status, text = run(*command.split())
    assert status == 1
    assert text.splitlines()[-1].startswith("error: ")
    assert message in text.splitlines()[-1]
    assert {path: path.stat().st_mtime_ns for path in study.rglob("*")} == before


def test_a_sheets_encoding_can_be_named(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text("condition,onset,duration\nsoğuk,0.5,2", "cp1254")
    assert main(["inspect", str(path), "--encoding", "cp1254"]) == 0
    assert "soğuk" in capsys.readouterr().out
