"""Each sheet is read rightly, or refused with the option that mends it."""

import os
import re
import shutil
import sys
from ast import literal_eval
from datetime import time
from functools import partial
from io import StringIO

import numpy as np
import openpyxl
import pandas as pd
import pympi
import pytest

from sklearn_aam import facs, io, palsy
from sklearn_aam.cli._errors import describe_warning
from sklearn_aam.datasets import load_study
from sklearn_aam.exceptions import FileError, InputError

pytestmark = pytest.mark.filterwarnings("ignore:Recordings have frames without codes")
EVENTS = "video,au,onset,offset"
VIDEOS = pd.DataFrame({"image": ["/study/P01_heat.mp4", "/study/P02_heat.mp4"]})


@pytest.fixture(scope="module")
def study(tmp_path_factory, cases):
    """`a.mp4` and `b.mp4`, of 100 frames at 25 a second."""
    folder = tmp_path_factory.mktemp("study")
    for name in "a.mp4", "b.mp4":
        shutil.copy(cases / name, folder)
    return folder


@pytest.fixture
def load(study, tmp_path, write):
    return lambda text, **options: load_study(study, write(tmp_path / "a.csv", text), **options)


@pytest.fixture
def trials(tmp_path, write):
    return lambda text, **options: io.read_trials(write(tmp_path / "t.csv", text), **options)


def active(y, au="AU12"):
    """Return the first and the last row in which an AU is present."""
    return y.index[y[au] > 0][[0, -1]].tolist()


def paste(function, *args, **options):
    """Return the first `columns` that a refusal offers."""
    with pytest.raises(InputError) as refusal:
        function(*args, **options)
    return literal_eval(re.search(r"columns=(\{.*?(?:'|None)\})", str(refusal.value))[1])


def test_the_reading_is_shown_once_for_sheets_that_are_alike(study, tmp_path, write):
    for name in "ab":
        write(tmp_path / f"{name}.csv", "Rater,AU,First frame,Last frame,Note\nann,12C,26,50,x")
    with io.show_reading(shown := StringIO()):
        load_study(study, tmp_path, first_frame=1, subject=r"(\w)\.")
    for line in [
        "'Rater' is coder, 'AU' is au, 'First frame' is onset_frame, 'Last frame' is offset_frame",
        "Not used: 'Note'",
        "Times are in frames",
        "Coders: ann.",
        "is AU12 in frames 26 to 50 of",
        "2 subjects (a, b)",
        "count from 1",
        "AU12 is present in 50 of 200 coded frames, up to level 3",
    ]:
        assert shown.getvalue().count(line) == 1


def test_the_user_can_say_which_column_is_which(tmp_path, write):
    write(tmp_path / "17.png")
    sheet = write(tmp_path / "c.csv", "Picture ID,Displayer ID,FACS,Intensity (0-1)\n17,4,12C,0.4")
    columns = {"picture id": "image", "Displayer ID": "participant", "Intensity (0-1)": None}
    X, y = load_study(tmp_path, sheet, columns=columns)
    assert (X["subject"].item(), y["AU12"].item(), list(X)) == ("4", 3, ["image", "subject"])
    with pytest.raises(FileError, match="no column 'Picture'"):
        load_study(tmp_path, sheet, columns={"Picture": "image"})
    with pytest.raises(FileError, match="names no role"):
        load_study(tmp_path, sheet, columns={"Picture ID": "imgae"})


def test_a_sheet_without_one_known_header_can_be_named(load):
    text = "Studie 1\nDatei;Code;Anfang;Ende\na;12;1,0;1,99"
    with pytest.raises(FileError, match="Datei, Code, Anfang, Ende"):
        load(text)
    columns = {"Datei": "video", "Code": "au", "Anfang": "onset", "Ende": "offset"}
    assert active(load(text, columns=columns)[1]) == [25, 49]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{EVENTS},Initials\na,12,1.0,1.5,AB\na,12,1.6,3,CD", {"Initials": "coder"}),
        (f"{EVENTS},Pass\n" + "a,12C,1,2,1\na,12C,1,2.1,2\na,4C,1,2,1", {"Pass": "coder"}),
        ("video,frame,AU12,Who\na,0,1,AB\na,0,0,CD", {"Who": "coder"}),
        (f"{EVENTS},Magnitude\na,12,1.0,1.5,marked", {"Magnitude": "intensity"}),
        (f"{EVENTS},Stärke\na,12,1.0,1.5,3\na,4,1,2,2", {"Stärke": "intensity"}),
        ("video,frame,au,Stärke\na,0,12,3\na,0,4,0", {"Stärke": "intensity"}),
        ("Movie,au,onset,offset\na,12,1,1.5\nb,12,2,2.5", {"Movie": "image"}),
    ],
)
def test_a_column_that_could_change_the_labels_must_be_assigned(load, text, expected):
    assert paste(load, text) == expected


def test_a_doubted_column_can_be_assigned_or_carried_along(load):
    text = f"{EVENTS},Initials\na,12,1.0,1.5,AB\na,12,1.6,3,CD"
    assert active(load(text, columns={"Initials": "coder"}, coder="AB")[1]) == [25, 37]
    X, y = load(text, columns={"Initials": "other"})
    assert (active(y), X["Initials"].nunique()) == ([25, 74], 2)


def test_ratings_and_remarks_pass_through(load):
    X, _ = load(f"{EVENTS},pain,Comment,Gloss\na,12C,1,1.5,7,ok,a very faint one\na,4B,2,3,2,hm,")
    assert X[["pain", "Comment", "Gloss"]].count().tolist() == [38, 38, 13]


def test_a_column_that_names_the_people_must_be_assigned(tmp_path, write):
    names = ["P1_a", "P1_b", "P2_a"]
    for name in names:
        write(tmp_path / f"{name}.png")
    sheet = write(
        tmp_path / "c.csv", "image,ppt,facs\n" + "".join(f"{n},{n[:2]},0\n" for n in names)
    )
    assert paste(load_study, tmp_path, sheet, aus=[4]) == {"ppt": "subject"}


@pytest.mark.parametrize(
    ("rows", "index"),
    [
        ("a,12,1,2.5,x\na,12,1,2.5,y\na,4,0.5,3.5,x\nb,12,1,2.5,x\nb,12,1,2.5,y", 0.56),
        ("a,12,1,2,x\na,4,1,2.5,x\na,12,1,2,y\na,6,1,2.5,y", 0.33),
    ],
)
def test_an_au_that_one_coder_alone_marks_is_a_disagreement(load, rows, index):
    codes = {name: load(f"{EVENTS},coder\n{rows}", coder=name)[1] for name in "xy"}
    found = facs.measure_agreement(codes).by_pair["agreement_index"].item()
    assert found == pytest.approx(index, abs=0.005)
    with pytest.raises(InputError, match="'x' has AU04, which 'y' lacks"):
        facs.measure_agreement({"x": codes["x"], "y": codes["y"].drop(columns="AU04")})


@pytest.mark.parametrize(
    "text",
    [
        "AU12_mother,,1.0,2.0,C\nAU12_infant,,2.4,3.0,B",
        "mother,,1.0,2.0,12C\ninfant,,2.4,3.0,4B",
        "column,ordinal,onset,offset,au\nface,1,1000,2000,12\nface_rel,1,2400,3000,12",
    ],
)
def test_tiers_of_two_people_are_kept_apart_without_an_overlap(load, text):
    with pytest.raises(InputError, match="choose one with coder=") as refusal:
        load(text)
    first = literal_eval(re.search(r"\[.*\]", str(refusal.value))[0])[0]
    assert active(load(text, coder=first)[1]) == [25, 49]


def test_an_au_is_not_coded_where_its_file_is_missing(study, tmp_path, write):
    write(tmp_path / "lower.csv", f"{EVENTS}\na,12,1.2,2.5\nb,12,1.2,2.5")
    write(tmp_path / "upper.csv", f"{EVENTS}\na,4,1.0,1.5")
    assert load_study(study, tmp_path)[1].count().to_dict() == {"AU04": 100, "AU12": 200}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("From,To", "1.0,1.99"),
        ("Onset,Length", "1.0,0.99"),
        ("Start (ms),Duration (s)", "1000,0.99"),
        ("Start time,End time", "0:01,0:01.99"),
    ],
)
@pytest.mark.parametrize("name", ["7", r"C:\lab\videos\007.MP4"])
def test_events_and_trials_share_one_grammar(cases, tmp_path, write, header, row, name):
    for video in "007.mp4", "008.mp4":
        shutil.copy(cases / "a.mp4", tmp_path / video)
    sheet = write(tmp_path / "c.csv", f"video,au,{header}\n{name},12,{row}")
    X, y = load_study(tmp_path, sheet)
    assert active(y) == [25, 49]
    trials = io.read_trials(sheet, columns={"au": None})
    with pytest.warns(UserWarning, match="008.mp4' has no trials"):
        table = facs.summarize_trials(X.join(y), trials)
    assert table[["onset", "offset", "mean"]].iloc[0].tolist() == pytest.approx([1, 1.99, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("au,onset,offset\n12,1500,2500", "whole numbers"),
        ("au,onset_ms,duration\n12,1000,1.5", "different units"),
        ("au,onset_ms,duration\n12,1500,500", "different units"),
        ("au;Onset (ms);Offset (ms)\n12;1.500;2.500", "row 2.*ambiguous"),
    ],
)
def test_a_doubtful_unit_is_refused_for_events_and_trials(load, trials, text, cause):
    for read in load, trials:
        with pytest.raises(FileError, match=cause):
            read(text)


def test_the_unit_of_trials_can_be_given(trials):
    spans = [
        trials("onset,offset\n1500,2500", time_unit="milliseconds"),
        trials("onset_ms,duration\n1500,1", time_unit="seconds"),
        trials("first frame,last frame\n31,50", frame_rate=20, first_frame=1),
    ]
    spans.append(trials("t0,onset_ms,offset_ms\n9000,10500,11500", columns={"t0": "origin"}))
    assert pd.concat(spans)[["onset", "offset"]].to_numpy().tolist() == [[1.5, 2.5]] * 4


def test_frames_that_start_at_one_need_their_first_number(study, load, tmp_path, write):
    text = f"video,frame,AU12\n{study}/a.mp4,1,0\n{study}/a.mp4,2,3"
    for read in load, lambda text: io.read_frames(write(tmp_path / "b.csv", text)):
        with pytest.raises(FileError, match="first_frame=1"):
            read(text)
    assert [active(load(text, first_frame=n)[1])[0] for n in (0, 1)] == [2, 1]
    assert io.read_frames(tmp_path / "b.csv", first_frame=1)["frame"].tolist() == [0, 1]


def test_frames_without_a_zero_need_their_first_number_unless_their_times_tell(load):
    header = "au,onset_frame,offset_frame,onset,offset"
    for text in "au,onset_frame,offset_frame\n12,46,58", f"{header}\n12,46,58,1.8,2.32":
        with pytest.raises(FileError, match="no frame 0"):
            load(text)
        assert active(load(text, first_frame=1)[1]) == [45, 57]
    assert active(load(f"{header}\n12,45,57,1.8,2.32")[1]) == [45, 57]


def test_one_refusal_asks_for_all_that_is_in_doubt(load):
    text = "Tape,Rater,AU,First frame,Last frame,Stärke,VP\na,x,12,26,50,3,P1\na,y,12,26,60,2,P1"
    with pytest.raises(FileError) as refusal:
        load(text)
    for advice in "'Tape': 'image'", "'Stärke': 'intensity'", "first_frame=", "coder=", "'VP' (P1)":
        assert advice in str(refusal.value)
    columns = {"Tape": "image", "Stärke": "intensity"}
    assert active(load(text, columns=columns, first_frame=1, coder="x")[1]) == [25, 49]


@pytest.mark.parametrize(
    ("cells", "values", "expected"),
    [
        (["0", "999", "3"], {"999": None}, [0, np.nan, 3]),
        (["0", "nc", "C"], {"NC": None}, [0, np.nan, 3]),
        (["nein", "?", "ja"], {"nein": "no", "ja": "yes", "?": None}, [0, np.nan, 1]),
        (["1", "2.0", "2"], {2: "yes", 1: "no"}, [0, 1, 1]),
    ],
)
def test_a_labs_own_codes_can_be_explained(load, cells, values, expected):
    text = "frame,AU12\n" + "".join(f"{frame},{cell}\n" for frame, cell in enumerate(cells))
    with pytest.raises(InputError, match="values="):
        load(text)
    np.testing.assert_array_equal(load(text, values=values)[1]["AU12"][:3], expected)


def test_merged_cells_can_be_filled_down(study, load, trials, tmp_path, write):
    text = "video,subject,au,onset,offset\nb,P2,4,1,1.5\n,,12,1,1.99\na,P1,0,0,0.5"
    listed = write(tmp_path / "list.csv", f"video,subject\n{study}/a.mp4,P1\n{study}/b.mp4,")
    coded = "video,subject,frame,AU12\na,P1,0,3\nb,,0,0"
    for read, source in (load, text), (trials, text), (io.read_frames, listed), (load, coded):
        with pytest.raises(InputError, match="fill_down=True"):
            read(source)
    assert active(load(text, fill_down=True)[1]) == [125, 149]
    assert trials(text, fill_down=True)["subject"].tolist() == ["P2", "P2", "P1"]
    assert set(io.read_frames(listed, fill_down=True)["subject"]) == {"P1"}


def test_time_codes_need_their_rate(load, trials):
    text = "au,start,end\n12,00:00:01:05,00:00:02:00"
    with pytest.raises(FileError, match="frame_rate="):
        load(text)
    assert active(load(text, frame_rate=25)[1]) == [30, 49]
    table = trials("start,end\n00:01:00;02,00:10:00;00", frame_rate=30_000 / 1001)
    assert table.iloc[0].tolist() == pytest.approx([60.06, 599.9994])


def test_a_named_column_keeps_the_unit_in_its_header(trials):
    text = "Anfang (ms),Ende (ms),On,Off\n404.5,904.5,404.5,904.5"
    table = trials(text, columns={"Anfang (ms)": "onset", "Ende (ms)": "offset"})
    assert table[["onset", "offset"]].iloc[0].tolist() == [0.4045, 0.9045]
    with pytest.raises(FileError, match="time_unit="):
        trials(text, columns={"On": "onset", "Off": "offset"})


def test_a_worksheet_for_each_recording(study, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["AU", "Meaning"])
    for name, row in ("a", ["4B", 0.2, 0.4]), ("b", ["12C", 1, 1.99]):
        book.create_sheet(name).append(["FACS", "Onset", "Offset"])
        book[name].append(row)
    book.save(path := tmp_path / "codes.xlsx")
    assert paste(load_study, study, path) == {"worksheet": "subject"}
    with pytest.warns(UserWarning, match="left out.*Sheet"):
        y = load_study(study, path, columns={"worksheet": "image"})[1]
    assert (active(y, "AU04"), active(y)) == ([5, 9], [125, 149])


def test_a_sheet_without_a_header_keeps_its_first_row(load, trials):
    text = "0,2\t1,4\tlabel\n1,6\t2,6\thot"
    with pytest.raises(FileError, match="'#1'"):
        trials(text.replace("label", "warm"))
    table = trials(text, columns={"#1": "onset", "#2": "offset", "#3": "condition"})
    assert table.to_numpy().tolist() == [["label", 0.2, 1.4], ["hot", 1.6, 2.6]]
    assert active(load("0,2\n1,3\n2,0", columns={"#1": "frame", "#2": "AU12"})[1]) == [0, 1]


def test_another_layout_is_named_and_can_be_passed_as_a_dataframe(study, load):
    for text in "AU,a.mp4,b.mp4\nAU4,0,2", "video,frame,ann,ben\n,,AU4,AU4\na,0,1,2":
        with pytest.raises(InputError, match="DataFrame"):
            load(text)
    wide = pd.DataFrame({"video": ["b"], "au": [12], "onset": [1.0], "offset": [1.99]})
    assert active(load_study(study, wide)[1]) == [125, 149]
    assert io.read_events(wide)["au"].item() == "AU12"
    assert io.read_trials(wide)["offset"].item() == 1.99
    files = pd.DataFrame({"Patient": [7], "task": "rest", "file": study / "a.mp4"})
    assert len(io.read_frames(files)) == 100
    assert palsy.read_visits(files)["patient"].item() == "7"


def test_a_folder_of_bids_events_gives_each_run_its_own(tmp_path, write):
    write(tmp_path / "participants.tsv", "participant_id\nsub-01")
    for run in 1, 2:
        write(tmp_path / f"beh/sub-01_run-{run}_events.tsv", f"onset\tduration\n{run}\t1")
    videos = pd.DataFrame({"image": [f"/s/sub-01_run-{run}_video.mp4" for run in (2, 1)]})
    table = io.read_trials(tmp_path)
    assert [table["onset"].iloc[own].item() for own in facs.match_trials(table, videos)] == [2, 1]
    frames = pd.DataFrame({"frame": range(4), "timestamp": range(4), "AU12": [0, 1, 2, 0]})
    summary = facs.summarize_trials(videos.merge(frames, how="cross"), table)
    assert sorted(summary["mean"]) == [1, 2]


def test_one_frame_at_level_one_is_in_doubt_but_not_in_the_readmes_two_rows(load):
    text = "frame,AU04,AU12\n0,0,3\n1,1,3"
    assert load(text)[1].max().tolist() == [1, 3]
    with pytest.raises(InputError, match="AU04 is only 0 or 1"):
        load(f"{text}\n2,0,0")


def test_a_column_named_like_an_au_is_never_lost_or_taken_against_the_users_word(load):
    text = "frame,AU4_ann,AU4_ben,AU12\n0,2,3,4"
    assert paste(load, text) == {"AU4_ann": "AU04"}
    y = load(text, columns={"AU4_ann": "AU04", "AU4_ben": None, "AU12": "other"})[1]
    assert y.iloc[0].to_dict() == {"AU04": 2}


def test_a_total_under_ticks_is_named(load):
    with pytest.raises(FileError, match=r"row 4.*'2', which mixes ticks.*delete a row"):
        load("frame,AU 12 smile\n0,x\n1,x\n,2")


def test_a_stimulus_file_is_not_taken_for_the_condition_beside_a_category(trials):
    text = "Stimulus,Category,onset,offset\na.png,sad,0,1\nb.png,glad,1,2\nc.png,sad,2,3"
    assert paste(trials, text) == {"Category": "condition"}
    assert paste(trials, "video,Part,onset,offset\na,x,0,1\na,y,1,2\nb,x,0,1") == {
        "Part": "condition"
    }


def test_a_visits_name_never_makes_a_second_patient(tmp_path):
    for visit in "preop", "postop6m":
        (tmp_path / f"P3_{visit}_rest.jpg").touch()
    with pytest.raises(FileError, match=r"may be one patient.*pattern="):
        palsy.read_visits(tmp_path)
    assert set(palsy.read_visits(tmp_path, pattern="{patient}_{visit}_{task}")["patient"]) == {"P3"}


def test_one_video_is_not_measured_whole_for_each_of_its_tasks():
    table = pd.DataFrame({"patient": "P1", "task": ["rest", "smile"], "file": "/exam.mp4"})
    with pytest.raises(FileError, match="its 'start' and 'end'"):
        palsy.read_visits(table)


def test_an_experiments_clock_is_not_taken_for_the_videos(trials):
    text = "Cam.OnsetTime,onset_ms,duration_ms\n1800,2000,500\n1800,3000,500"
    assert (columns := paste(trials, text)) == {"Cam.OnsetTime": "origin"}
    assert trials(text, columns=columns)["onset"].tolist() == pytest.approx([0.2, 1.2])


def test_an_origin_may_be_written_once_in_each_persons_log(tmp_path, write):
    for person, origin in ("P01", 30), ("P02", 20):
        text = f"participant,origin,onset,duration\n{person},{origin},,\n{person},,31.5,1"
        write(tmp_path / f"{person}_log.csv", text)
    table = io.read_trials(tmp_path)
    assert [table["onset"].iloc[own].item() for own in facs.match_trials(table, VIDEOS)] == [
        1.5,
        11.5,
    ]


def test_a_subject_names_their_only_recording(tmp_path, write):
    for name in "P1_smile", "P2_smile":
        write(tmp_path / f"{name}.png")
    codes = write(tmp_path / "c.csv", "subject,facs\nP2,12C\nP1,0")
    assert load_study(tmp_path, codes)[1]["AU12"].tolist() == [0, 3]
    write(tmp_path / "P2_rest.png")
    with pytest.raises(FileError, match="could be any of"):
        load_study(tmp_path, codes)


def test_a_logs_word_for_everyone_is_nobodys_name(load):
    rows = "a,Participant,AU12,1,2\nb,Participant,AU12,1,2"
    assert "subject" not in load(f"Observation,Subject,Behavior,Start (s),Stop (s)\n{rows}")[0]


def test_a_pattern_does_not_hide_a_reversed_picture(tmp_path):
    for name in "P1_rest.jpg", "P2_rest_mirrored.jpg":
        (tmp_path / name).touch()
    with pytest.raises(FileError, match=r"P2_rest.*may be mirrored"):
        palsy.read_visits(tmp_path, pattern="{patient}_{task}")


def test_a_task_that_is_not_measured_can_be_left_out():
    table = pd.DataFrame({"patient": "P1", "task": ["rest", "puff"], "file": ["/a.png", "/b.png"]})
    assert palsy.read_visits(table, tasks={"puff": None})["task"].tolist() == ["rest"]


def test_a_command_words_the_advice_as_its_options():
    advice = "pass values={'n.d.': None}, values={'si': 'no way'} or fill_down=True"
    assert describe_warning(advice) == "pass --value n.d.=, --value 'si=no way' or --fill-down"


def test_ticks_are_presence_and_never_a_level(load):
    text = "frame,Cheek raiser (AU6),AU12\n0,x,{}\n1,,{}"
    y = load(text.format("yes", "no"), blanks="absent")[1]
    assert y[:2].to_numpy().tolist() == [[1, 1], [0, 0]]
    with pytest.warns(UserWarning, match="without an intensity"):
        y = load(text.format(3, 0), blanks="absent")[1]
    np.testing.assert_array_equal(y[:2], [[np.nan, 3], [0, 0]])


def test_a_list_of_frames_finds_its_files_by_the_same_names(tmp_path, write):
    images = [str(write(tmp_path / name)) for name in ("raw/007.png", "raw/b.png")]
    sheet = write(tmp_path / "a.csv", "file\n7\nD:\\old\\B.PNG")
    assert io.read_frames(sheet)["image"].tolist() == images


def test_a_word_that_is_no_grade_is_never_a_level(load):
    assert load(f"{EVENTS},intensity\na,12,1,2.5,none")[1]["AU12"].max() == 0
    for mark in "-", "NA", "?", "-1":
        with pytest.raises(FileError, match=r"row 2.*not an intensity"):
            load(f"{EVENTS},intensity\na,12,1,2.5,{mark}")
    with pytest.raises(FileError, match="'NA' is not an intensity"):
        load("AU12,,1.0,2.0,NA")
    with pytest.warns(UserWarning, match="without an intensity"):
        y = load(f"{EVENTS},intensity\na,12,1,2.5,-\na,45,1,2.5,-\na,4,1,2.5,C")[1]
    np.testing.assert_array_equal(y.iloc[30], [3, np.nan, 1])


def test_numbers_on_another_scale_are_refused(load):
    def sheet(rows):
        return "frame,AU4,AU12\n" + "".join(f"{n},{rows[n % 2]}\n" for n in range(100))

    with pytest.raises(InputError, match="1 may mean absent"):
        load(sheet(["1,2", "2,1"]))
    with pytest.raises(InputError, match="AU04 is only 0 or 1 beside graded"):
        load(mixed := sheet(["1,3", "0,0"]))
    assert load(mixed, labels="presence")[1].max().tolist() == [1, 1]
    assert load(mixed, labels="intensity")[1].max().tolist() == [1, 3]


def test_only_the_coded_spans_count(load, tmp_path, write):
    spans = write(tmp_path / "spans.csv", "video,onset,offset\na,0.4,2.2\nb,0,1.0")
    y = load(f"{EVENTS}\na,12,1,1.99\nb,0,,", coded=spans)[1]
    assert y["AU12"].value_counts().to_dict() == {0: 45, 1: 25}
    y = load(f"{EVENTS}\na,12,1,1.99\na,0,0.4,2.2", blanks="uncoded")[1]
    assert y["AU12"].value_counts().to_dict() == {0: 20, 1: 25}


@pytest.mark.parametrize(
    ("rows", "role"),
    [
        ("P01,1,0.5\nP02,1.5,0.5", "subject"),
        ("P01_heat.mp4,1,0.5\nP02_heat.mp4,1.5,0.5", "image"),
        ("1,1,0.5\n1,3,0.5\n2,2,0.5\n2,4,0.5", "subject"),
        ("P01,1,0.5\nP02,1,0.5", "subject"),
    ],
)
def test_trials_of_several_people_are_never_given_to_everyone(trials, rows, role):
    def match(**options):
        return facs.match_trials(trials(f"pid,onset,duration\n{rows}", **options), VIDEOS)

    assert paste(match) == {"pid": role}
    first, second = match(columns={"pid": role})
    assert [*first, *second] == list(range(rows.count("\n") + 1))


def test_bids_events(tmp_path, write):
    text = "onset,duration,trial_type,0,1\n-0.5,0,1,a,b\n2,n/a,n/a,a,b\n300,120,2,a,b"
    path = write(tmp_path / "sub-01_events.tsv", text.replace(",", "\t"))
    with pytest.raises(FileError, match=r"row 2.*duration="):
        io.read_trials(path)
    table = io.read_trials(path, duration=1)[["condition", "onset", "offset"]]
    assert table.to_numpy().tolist() == [["1", -0.5, 0.5], ["n/a", 2, 3], ["2", 300, 420]]


def test_psychopys_log(trials):
    text = (
        "condition,hi.started,pic.started,pic.stopped,participant,\n,0.1,,,P01,\nhot,,1.5,2.3,P01,"
    )
    with pytest.raises(FileError, match=r"no 'onset' column.*'pic\.started'"):
        trials(text)
    table = trials(text, columns={"pic.started": "onset", "pic.stopped": "offset"})
    assert table[["subject", "onset", "offset"]].to_numpy().tolist() == [["P01", 1.5, 2.3]]


MEDIA = (
    '"#file:///d/{}.mp4 -- offset: {}, duration: 00:00:04.000 / 4.000 / 4000, ms per sample: 40"\n'
)


def test_elans_media_header_gives_the_video_and_its_offset(load):
    line = "\nAU12\t\t1.0\t2.0\tC [a1]"
    assert active(load(MEDIA.format("b", 0) + line)[1]) == [125, 149]
    with pytest.warns(UserWarning, match="without adding the offset"):
        assert active(load(MEDIA.format("room", 0) + MEDIA.format("a", 1000) + line)[1]) == [50, 74]


@pytest.mark.parametrize(
    "header",
    [
        "Tempo inicial - ss.mseg\tTempo final - ss.mseg",
        "開始時間 - 秒.ミリ秒\t終了時間 - 秒.ミリ秒",
    ],
)
def test_elans_translated_headers(load, header):
    assert active(load(f"{header}\tAU12\n1.0\t2.0\tC")[1]) == [25, 49]


def test_an_eaf_is_on_the_clock_of_the_studys_camera_and_keeps_an_empty_tier(study, tmp_path):
    eaf = pympi.Eaf()
    eaf.add_linked_file("file:///x/room.mp4", mimetype="video/mp4")
    eaf.add_linked_file("file:///x/a.mp4", mimetype="video/mp4", time_origin=1000)
    for tier in "AU04", "AU12":
        eaf.add_tier(tier)
    eaf.add_annotation("AU12", 1000, 2000, "C")
    eaf.to_file(path := tmp_path / "coded.eaf")
    y = load_study(study, path)[1]
    assert (active(y), y["AU04"][:100].tolist()) == ([50, 74], [0] * 100)


def test_boris_7_times_run_across_its_videos(load):
    header = "Observation id,Media file,Total length,Behavior,Start (s),Stop (s)\n"
    y = load(f"{header}o,a.mp4,8,AU4,0.4,0.8\no,b.mp4,8,AU12,5,6")[1]
    assert (active(y, "AU04"), active(y)) == ([10, 19], [125, 149])
    with pytest.raises(FileError, match="BORIS 8"):
        load(f"{header}o,b.mp4,7,AU12,3.2,3.6")


def test_a_project_of_datavyu_is_named(load):
    with pytest.raises(FileError, match="Datavyu saved"):
        load("#4\nAU12 (MATRIX,true,)-intensity|NOMINAL\n00:00:01:000,00:00:02:000,(C)\n")


def test_openfaces_rows_get_their_videos_times(tmp_path, write, write_video):
    write_video(tmp_path / "a.mp4", 3, pts=[0, 1, 10])
    rows = "".join(f"{n + 1},0,{n / 5},0.9,1,0\n" for n in range(3))
    sheet = write(tmp_path / "a.csv", f"frame,face_id,timestamp,confidence,success,AU12_r\n{rows}")
    assert io.read_frames(sheet)["timestamp"].tolist() == pytest.approx([0, 0.04, 0.4])


def test_py_feats_two_neutrals_are_emotions(tmp_path, write):
    text = "FaceRectX,FaceScore,AU12,Neutral,_neutral,input\n10,0.9,0.8,0.2,0.0,a.png"
    X = io.read_frames(write(tmp_path / "a.csv", text))
    assert (X["AU12_probability"].item(), "neutral" in X) == (0.8, False)


def test_label_studios_upload_finds_a_name_with_a_blank(tmp_path, write):
    image = write(tmp_path / "my face.jpg")
    point = '{"original_width": 40, "original_height": 30, "value": {"x": 50, "y": 50}}'
    data = '{"img": "/data/upload/1/0a1b2c3d-my_face.jpg"}'
    path = write(
        tmp_path / "a.json", f'[{{"data": {data}, "annotations": [{{"result": [{point}]}}]}}]'
    )
    assert io.read_frames(path)["image"].item() == str(image)
    assert load_study(tmp_path, landmarks=path)[0]["x_0"].notna().all()


def test_a_video_that_is_listed_twice_needs_its_frames(study, tmp_path, write):
    sheet = write(tmp_path / "a.csv", f"video,Bild\n{study}/a.mp4,3\n{study}/a.mp4,9")
    with pytest.raises(FileError, match=r"row 3.*'frame'"):
        io.read_frames(sheet, columns={"Bild": "other"})
    X = io.read_frames(sheet, columns={"Bild": "frame"}, first_frame=0)
    assert X["frame"].tolist() == [3, 9]


def test_a_folders_recordings_are_read_or_named(tmp_path, write, write_video):
    write_video(tmp_path / "a.vob", 3, codec="mpeg2video").rename(tmp_path / "a.MOD")
    for name in "b.asf", "c.HIF":
        write(tmp_path / name, "")
    with pytest.warns(UserWarning, match=r"left out.*b\.asf"):
        assert len(io.read_frames(tmp_path)) == 3 + 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_a_name_that_is_not_text_is_named(tmp_path, write):
    write(tmp_path / os.fsdecode(b"Zo\xeb.png"))
    with pytest.raises(FileError, match=r"Zo.\.png: its name is not in UTF-8"):
        io.read_frames(tmp_path)


def test_one_bids_file_is_about_its_own_recording(tmp_path, write):
    path = write(tmp_path / "sub-01_run-2_events.tsv", "onset\tduration\n0.5\t1")
    videos = pd.DataFrame({"image": [f"/study/sub-01_run-{run}_video.mp4" for run in (1, 2)]})
    found = facs.match_trials(io.read_trials(path), videos, unmatched="ignore")
    assert [own.tolist() for own in found] == [[], [0]]


def test_a_few_trials_may_each_have_a_condition_of_their_own(trials):
    text = "participant,emotion,onset,offset\n14,happy,0.8,1.6\n14,angry,2.4,3.2"
    assert trials(text, columns=paste(trials, text))["condition"].tolist() == ["happy", "angry"]


def test_times_on_a_computers_clock_need_the_recordings_start(trials):
    text = "onset_s,duration_s\n1715000001.0,1\n1715000002.75,1"
    with pytest.raises(FileError, match=r"row 2.*'origin'.*clock_offset="):
        trials(text)
    assert trials(text, clock_offset=-1715000000.25)["onset"].tolist() == [0.75, 2.5]


def test_a_refusal_names_the_column_that_a_sheet_lacks(trials, load):
    with pytest.raises(FileError, match=r"'session'.*'\{subject\}_\{session\}': 'image'"):
        trials("subject,session,onset,offset\nS1,day1,0.4,1.6\nS1,day1,2,3.2\nS1,day2,0.8,2")
    with pytest.raises(FileError, match=r"'timestamp'.*an 'onset' and a 'duration'"):
        load("video,Second,AU12\na,0,0\na,1,2")
    text = "video,Second,AU12,duration\na,0,0,1\na,1,2,1"
    assert active(load(text, columns={"Second": "onset"}, time_unit="seconds")[1]) == [25, 49]


@pytest.mark.filterwarnings("ignore:Recordings have frames without codes")
@pytest.mark.parametrize(
    ("header", "times"),
    [("Time (s)", (0, 1.21)), ("When", ("0:00", "0:01.2")), ("t_ms", (0, 1210))],
)
def test_codes_may_give_their_frames_by_their_times(load, header, times):
    text = "video,{},AU12\na,{},0\na,{},3".format(header, *times)
    y = load(text, columns={header: "timestamp"})[1]
    assert y["AU12"].dropna().to_dict() == {0: 0, 30: 3}
    with pytest.raises(InputError, match="for seconds 0 to 4000"):
        load("video,timestamp,AU12\na,0,0\na,4000,3")
    with pytest.raises(FileError, match=r"'who'.*'coder'"):
        load("video,timestamp,AU12,who\na,0,0,AB\na,0,2,CD\na,1,2,AB\na,1,2,CD")


def test_a_code_for_missing_is_found_however_many_zeros_follow_it(tmp_path, write):
    path = write(tmp_path / "spss.csv", "image,AU04\na.jpg,2.00\nb.jpg,-99.00\nc.jpg,-99")
    for code in "-99", "-99.00", -99:
        levels = io.read_sheet(path, values={code: None})["AU04"]
        np.testing.assert_array_equal(levels, [2, np.nan, np.nan])


def test_minutes_and_seconds_that_excel_took_for_hours_and_minutes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["onset", "offset"])
    book.active.append([time(0, 15), time(1, 5)])
    book.active.append([time(0, 1, 10), time(1, 0)])
    for cell in book.active[2]:
        cell.number_format = "h:mm"
    book.save(tmp_path / "log.xlsx")
    trials = io.read_trials(tmp_path / "log.xlsx")
    assert trials[["onset", "offset"]].to_numpy().tolist() == [[15, 65], [70, 3600]]


def test_a_list_may_give_its_frames_by_their_times(study, tmp_path, write):
    rows = "".join(f"{study}/a.mp4,{time}\n" for time in ("0:00", "0:01.2", "0:02.83"))
    path, columns = write(tmp_path / "a.csv", f"video,When\n{rows}"), {"When": "timestamp"}
    with pytest.raises(FileError, match="'timestamp' for seconds"):
        io.read_frames(path, columns={"When": None})
    assert paste(io.read_frames, path) == columns
    X = io.read_frames(path, columns=columns)
    assert X["frame"].tolist() == [0, 30, 70]
    np.testing.assert_allclose(X["timestamp"], [0, 1.2, 2.8])
    with pytest.raises(FileError, match=r"row 2.*within the video"):
        io.read_frames(write(path, f"video,When\n{study}/a.mp4,4.5"), columns=columns)


def test_a_bare_list_of_names_may_hold_blanks(tmp_path, write):
    image = write(tmp_path / "set A/face 2.png")
    path = write(tmp_path / "chosen.txt", "set A\\face 2.png\r\n")
    assert io.read_frames(path, columns={"#1": "image"})["image"].tolist() == [str(image)]


def test_visits_that_are_listed_newest_first_are_not_taken_in_that_order(tmp_path, write):
    rows = "A,Discharge,3/18/24,smile,c.jpg\nA,Follow-up,1/8/24,smile,b.jpg\n"
    rows += "A,Initial,11/6/23,smile,a.jpg"
    path = write(tmp_path / "visits.csv", f"patient,visit,Seen on,task,file\n{rows}")
    visits = palsy.read_visits(path, columns=paste(palsy.read_visits, path))
    assert visits["visit"].tolist() == ["Initial", "Follow-up", "Discharge"]
    with pytest.warns(UserWarning, match="no clear order"):
        assert not palsy.read_visits(path, columns={"Seen on": None})["in_order"].any()


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("yes", "no")])
def test_an_action_that_is_listed_as_absent_is_never_present(load, yes, no):
    text = f"video,frame,AU,Present,female\na,0,4,{yes},{yes}\na,0,12,{no},{yes}\nb,0,4,{no},{no}"
    assert (columns := paste(load, text)) == {"Present": "intensity"}
    assert load(text, columns=columns)[1].iloc[0].to_dict() == {"AU04": 1, "AU12": 0}


@pytest.mark.parametrize(("header", "cell"), [("Additional AUs", "6"), ("Upper face", "6B+7A")])
def test_a_second_column_of_scores_is_never_dropped(load, header, cell):
    for text in f"onset,offset,facs,{header}\n1,1.99,12C,", f"frame,facs,{header}\n0,12C,":
        assert "AU06" in load(text + cell, columns=paste(load, text + cell), labels="presence")[1]
        assert list(load(text + cell, columns={header: "other"})[1]) == ["AU12"]


def test_a_column_that_marks_rows_to_leave_out_is_named(load):
    with pytest.warns(UserWarning, match=r"all rows are read \(1\): Exclude"):
        load(f"{EVENTS},Exclude\na,12,1,1.99,\na,25,2.4,2.8,yes")


def test_an_events_count_of_an_au_is_not_its_level(load):
    text = "Start (s),End (s),AU4 count,AU4 int\n1,2,1,3"
    assert paste(load, text) == {"AU4 count": "AU04"}
    assert load(text, columns={"AU4 count": None, "AU4 int": "AU04"})[1]["AU04"].max() == 3


@pytest.mark.parametrize("unit", ["min", "min.sec", "mm.ss"])
def test_minutes_are_never_taken_for_seconds(trials, unit):
    header = f"Start ({unit}),End ({unit})"
    columns = dict(zip(header.split(","), ["onset", "offset"], strict=True))
    with pytest.raises(FileError, match=r"row 2.*'1\.15', which is not in seconds"):
        trials(f"{header}\n0,1.15", columns=columns)
    assert trials(f"{header}\n0,1:15", columns=columns)["offset"].item() == 75


def test_an_offset_that_is_a_delay_does_not_end_a_trial(trials):
    text = "onset,duration,offset\n0.5,2,1.2\n1.0,2,1.2"
    assert trials(text, columns=paste(trials, text))["offset"].tolist() == [2.5, 3]
    assert trials("onset,duration,offset\n0.5,2,2.517")["offset"].item() == 2.517


def test_the_side_of_something_else_is_not_the_palsys():
    table = pd.DataFrame({"patient": ["P1"], "task": "rest", "file": "/a.png"})
    with pytest.raises(FileError, match="may be the side of the palsy"):
        palsy.read_visits(table.assign(**{"Side of graft": "R"}))
    assert palsy.read_visits(table.assign(**{"Side of palsy": "R"}))["side"].item() == "right"


def test_two_coders_files_are_not_merged_where_one_marks_more(study, tmp_path, write):
    write(tmp_path / "anna/a.csv", text := "au,onset,offset\n12,1.0,1.99")
    write(tmp_path / "ben/a.csv", f"{text}\n4,2.4,2.8")
    with pytest.raises(FileError, match="two coders' files"):
        load_study(study, [tmp_path / "anna", tmp_path / "ben"])


def test_an_accent_is_the_same_however_it_is_encoded(trials):
    text = "condition,onset,offset\nneutr\u00e9,0,1\nneutre\u0301,1,2"
    assert set(trials(text)["condition"]) == {"neutr\u00e9"}


def test_datavyus_thousands_are_not_taken_for_milliseconds(load):
    with pytest.raises(FileError, match="too short for milliseconds"):
        load("column;ordinal;onset;offset;au\nface;1;1.000;2.000;12")


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[("frames", "5; 35"), ("Bilder", "5; 35; 55"), ("first_frame", "10"), ("Start", "0:01")],
        *[("Bild", 3), ("Bilder", "10-20"), ("Zeit", "1,5"), ("t", 1200), ("Moment", "1.5 s")],
        *[("pain_time", 3), ("Trial start", 2), ("Counter", 7), ("timepoint_s", 1.5)],
        *[("Picture", 3), ("pain apex", 3), ("worst_pain_s", 3), ("Passage", 3)],
    ],
)
def test_a_video_is_not_read_whole_beside_a_choice_of_frames(study, header, cell):
    table = pd.DataFrame({"video": [study / "a.mp4"], header: cell})
    with pytest.raises(FileError, match=f"{header!r}.* may choose frames"):
        io.read_frames(table)
    assert len(io.read_frames(table, columns={header: "other"})) == 100


def test_a_chosen_frame_is_read_and_facts_about_a_video_pass(study):
    facts = ["n_frames", "Frame rate", "timepoint", "reaction_time", "rating", "pain", "RT (ms)"]
    facts += ["VAS score", "Trial", "Session", "group", "sex", "diagnosis", "duration", "fps"]
    table = pd.DataFrame({"video": [study / "a.mp4"], **dict.fromkeys(facts, 3), "age": "20-30"})
    table = table.assign(Nummer=52017, Tag="14.03.2024", Ort="room 2", Valenz=-2)
    assert len(io.read_frames(table)) == 100
    table["Peak frame"] = 60
    X = io.read_frames(table, columns=paste(io.read_frames, table), first_frame=0)
    assert X["frame"].tolist() == [60]


@pytest.mark.parametrize("header", ["Side (1=right, 2=left)", "paretic_side"])
def test_a_side_in_numbers_is_not_dropped(header):
    table = pd.DataFrame({"patient": ["P1"], "task": "rest", "file": "/a.png", header: 2})
    columns = paste(palsy.read_visits, table)
    assert palsy.read_visits(table, columns=columns, values={2: "left"})["side"].item() == "left"


def test_a_note_in_a_header_does_not_hide_its_role(trials):
    text = "onset,duration,Condition (1=hot),Rating (0-10)\n0.5,1,1,7\n2.5,1,2,3"
    assert trials(text, columns=paste(trials, text))["condition"].tolist() == [1, 2]


def test_a_recordings_start_may_be_a_time_of_day(trials):
    text = "Recording start,onset,duration\n14:30:00,{0}02.5,1\n14:30:00,{0}04.5,1"
    columns = paste(trials, text.format("14:30:"))
    for table in trials(text.format("14:30:"), columns=columns), trials(text.format("")):
        assert table["onset"].tolist() == [2.5, 4.5]


def test_a_header_may_be_repeated_above_each_block(load):
    y = load("video,frame,AU12\na,0,3\n\nvideo,frame,AU12\nb,0,2")[1]
    assert y["AU12"].dropna().to_dict() == {0: 3, 100: 2}


def test_a_row_of_scores_is_not_taken_for_the_header(load):
    with pytest.raises(FileError, match="its widest has Filmato, Fotogramma, Codifica"):
        load("Filmato;Fotogramma;Codifica\na.mp4;0;AU4C + AU6B")


def test_a_column_that_is_taken_for_the_recordings_can_be_replaced(load):
    text = "Film,Image,AU12\na,0,3\nb,1,2"
    assert paste(load, text) == {"HEADER": "image"}
    y = load(text, columns={"Film": "image", "Image": "frame"})[1]
    assert y["AU12"].dropna().to_dict() == {0: 3, 101: 2}


def test_a_sheets_name_may_end_in_what_it_holds(study, tmp_path, write):
    for name, level in ("a_FACS", 3), ("b codes", 2):
        write(tmp_path / f"{name}.csv", f"frame,AU12\n0,{level}")
    assert load_study(study, tmp_path)[1]["AU12"].dropna().to_dict() == {0: 3, 100: 2}


def test_a_condition_may_name_each_persons_video(study, tmp_path, write):
    for person in "P01", "P02":
        (tmp_path / person).mkdir()
        shutil.copy(study / "a.mp4", tmp_path / person / "heat.mp4")
    codes = write(tmp_path / "c.csv", "Subject,Condition,Frame,AU12\nP01,heat,0,3\nP02,heat,0,2")
    y = load_study(tmp_path, codes, columns=paste(load_study, tmp_path, codes))[1]
    assert y["AU12"].dropna().to_dict() == {0: 3, 100: 2}


def test_a_column_for_each_task_is_stacked():
    table = pd.DataFrame({"patient": ["P1", "P2"], "rest": ["1.jpg", "3.jpg"], "age": 50})
    table["smile"] = ["2.jpg", None]
    with pytest.raises(FileError, match=re.escape("columns={'{task}': 'image'}")):
        palsy.read_visits(table)
    visits = palsy.read_visits(table, columns={"{task}": "image"})
    found = visits["patient"] + " " + visits["task"] + " " + visits["image"].str[-5:]
    assert found.tolist() == ["P1 rest 1.jpg", "P1 smile 2.jpg", "P2 rest 3.jpg"]
    table = table.rename(columns={"rest": "V2_rest", "smile": "V1_smile"})
    visits = palsy.read_visits(table, columns={"{visit}_{task}": "image"})
    assert visits["visit"].tolist() == ["V1", "V2", "V2"]


def test_a_folder_that_all_patients_have_names_nobody_and_no_file(tmp_path, write):
    for patient in "P01", "P02":
        write(tmp_path / patient / "Visit 1/Photos/rest.jpg", "")
    assert palsy.read_visits(tmp_path)["patient"].tolist() == ["P01", "P02"]
    with pytest.warns(UserWarning, match=r"fit several files.*rest\.jpg"):
        palsy.read_visits(write(tmp_path / "v.csv", "patient,task,file\nP01,rest,rest.jpg"))


@pytest.mark.parametrize(
    ("rows", "expected"), [("101,0.5,1\n102,2.5,1", [[0], [1]]), ("102,0.5,1", [[], [0]])]
)
@pytest.mark.filterwarnings("ignore:.*has no trials")
def test_a_recordings_number_is_noticed_although_the_onsets_rise(trials, rows, expected):
    text, videos = f"Nr,onset,duration\n{rows}", pd.DataFrame({"image": ["101.mp4", "102.mp4"]})
    columns = paste(facs.match_trials, trials(text), videos)
    found = facs.match_trials(trials(text, columns=columns), videos)
    assert [own.tolist() for own in found] == expected


def test_trials_may_name_a_video_by_its_elan_file(trials):
    table = trials("File,onset,duration\nP02_heat.eaf,0.5,1\nP01_heat.eaf,0.5,1")
    assert [own.tolist() for own in facs.match_trials(table, VIDEOS)] == [[1], [0]]


@pytest.mark.parametrize("end", ["au_offset", "offset"])
def test_a_trials_start_is_not_taken_for_an_actions(load, end):
    text = f"video,au,trial_start,au_onset,{end}\na,12C,0.2,1.04,2.04"
    columns = {end: "offset"} | paste(load, text, columns={end: "offset"})
    assert active(load(text, columns=columns)[1]) == [26, 50]


def test_an_onset_and_a_duration_are_of_the_same_thing(trials):
    text = "trial_start,heat_start,heat_duration\n0.5,1.5,1"
    columns = {"heat_duration": "duration"}
    table = trials(text, columns=columns | paste(trials, text, columns=columns))
    assert table[["onset", "offset"]].to_numpy().tolist() == [[1.5, 2.5]]


def test_a_trials_end_is_not_taken_for_another_trial(trials):
    with pytest.raises(FileError, match="'marker' marks starts and ends"):
        trials("onset,condition,marker\n0.5,hot,stim_on\n1.5,hot,stim_off", duration=1)


def test_a_choice_of_frames_is_noticed_beside_a_name_without_its_suffix(study, tmp_path, write):
    shutil.copy(study / "a.mp4", tmp_path)
    path = write(tmp_path / "peaks.csv", "video,Peak frame\na,60")
    X = io.read_frames(path, columns=paste(io.read_frames, path), first_frame=0)
    assert X["frame"].tolist() == [60]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("a,0-30,3", "is not one frame"), ("a,,\na,0,0", "delete a row that holds no codes")],
)
def test_a_row_without_one_frame_is_named_as_the_cause(load, rows, cause):
    with pytest.raises(FileError, match=cause):
        load(f"video,frame,AU12\n{rows}")


def test_a_time_of_day_does_not_split_a_visit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where a DataFrame's files are sought
    dates = ["2025-02-03 09:15", "2025-02-03 09:16", "2025-01-20 14:00"]
    files = {"task": ["rest", "smile", "smile"], "file": ["/a.png", "/b.png", "/c.png"]}
    table = pd.DataFrame({"patient": "P1", "date": dates, **files})
    assert palsy.read_visits(table)["visit"].tolist() == ["2025-01-20", "2025-02-03", "2025-02-03"]
    with pytest.raises(FileError, match="its task is repeated on that day"):
        palsy.read_visits(table.replace({dates[2]: "2025-02-03 14:00"}))


def test_people_of_one_name_are_told_apart_within_one_visit():
    table = pd.DataFrame({"name": "Jansen", "First name": ["Piet", "Els"], "task": "smile"})
    table["file"] = ["/a.png", "/b.png"]
    visits = palsy.read_visits(table, columns=paste(palsy.read_visits, table))
    assert visits["patient"].tolist() == ["Piet", "Els"]


def test_a_frame_for_each_video_is_asked_for_whatever_its_header(study, load, tmp_path, write):
    path = write(tmp_path / "list.csv", f"video,Bild\n{study}/a.mp4,3\n{study}/b.mp4,10")
    X = io.read_frames(path, columns=paste(io.read_frames, path), first_frame=0)
    assert X["frame"].tolist() == [3, 10]
    assert paste(load, "video,Bild,neutral\na,3,yes") == {"Bild": "frame"}
    assert len(io.read_frames(write(path, "image,Bild\na.png,3\nb.png,10"))) == 2


@pytest.mark.parametrize("sides", [("links", "rechts"), ("G", "D"), ("左", "右"), (2, 1)])
def test_a_side_in_any_language_is_asked_about(sides):
    table = pd.DataFrame({"patient": ["P1", "P2"], "task": "rest", "file": ["/a.png", "/b.png"]})
    table = table.assign(Sex=["m", "f"], Note=["tired", "ok"], Cause=["Bell's palsy", "a tumour"])
    assert len(palsy.read_visits(table)) == 2
    columns = paste(palsy.read_visits, table := table.assign(Seite=sides))
    values = dict(zip(sides, ["left", "right"], strict=True))
    visits = palsy.read_visits(table, columns=columns, values=values)
    assert visits["side"].tolist() == ["left", "right"]


@pytest.mark.parametrize(
    "text",
    [
        "AU,a.png,b.png\n4,0,2\n12,C,",
        "Study 1\n,a,b\nAU4,0,B\n\nAU12 smile,C,",
        "Merkmal;a;b\nsubject;P1;P2\nAU4;0;2\nAU12;3;",
    ],
)
@pytest.mark.filterwarnings("ignore:AUs of .* have empty cells")
def test_pictures_across_the_columns_are_turned(tmp_path, write, text):
    for name in "ab":
        write(tmp_path / f"{name}.png")
    with pytest.raises(InputError, match=re.escape("columns={'{image}': 'row'}")):
        load_study(tmp_path, path := write(tmp_path / "c.csv", text))
    y = load_study(tmp_path, path, columns={"{image}": "row"})[1]
    np.testing.assert_array_equal(y[["AU04", "AU12"]], [[0, 3], [2, np.nan]])


@pytest.mark.filterwarnings("ignore:AUs of .* have empty cells")
def test_frames_across_the_columns_are_turned(load):
    text, columns = "video,AU,0,1\na,4,0,2\n,12,3,0\nb,12,0,4", {"{frame}": "row"}
    with pytest.raises(InputError, match=re.escape(str(columns))):
        load(text, fill_down=True)
    y = load(text, columns=columns, fill_down=True)[1].fillna(-1)
    assert y.loc[[0, 1, 100, 101]].to_numpy().tolist() == [[0, 3], [2, 0], [-1, 0], [-1, 4]]
    assert active(load("Frame,F0,F1\nAU12,0,3", columns={"F{frame}": "row"})[1]) == [1, 1]
    with pytest.raises(FileError, match="row 3 gives '0' a second 'AU12'"):
        load("AU,0,1\n12,0,3\n12,1,3", columns=columns)
    with pytest.raises(FileError, match=r"row 2 \(1\): 'AU12' is '7'"):
        load("AU,0,1\n12,0,7", columns=columns)
    text = "AU,0,1\nSmile,0,3"
    assert active(load(text, columns=columns | paste(load, text, columns=columns))[1]) == [1, 1]


def test_a_column_for_each_trial_is_stacked_or_turned(trials):
    expected = [["P1", "hot", 0.5, 1.5], ["P1", "stim", 2, 3], ["P2", "stim", 1, 2.5]]
    text = "subject,hot_start,hot_end,stim_start,stim_end\nP1,0.5,1.5,2,3\nP2,,,1,2.5"
    stacked = trials(text, columns={"{condition}_start": "onset", "{condition}_end": "offset"})
    text = "Trial,1,2,3\nsubject,P1,P1,P2\ncondition,hot,stim,stim\nonset,0.5,2,1\nend,1.5,3,2.5"
    for table in stacked, trials(text, columns={"{trial}": "row"}):
        assert table[["subject", "condition", "onset", "offset"]].to_numpy().tolist() == expected


@pytest.mark.parametrize("header", ["onset,offset,onset2,offset2", "onset,offset,Start 2,End 2"])
def test_a_rows_second_trial_is_not_dropped(trials, header):
    with pytest.raises(FileError, match="may be the onset"):
        trials(f"{header}\n0.5,1.5,2,3")


def test_a_column_for_each_coder_is_stacked(load):
    text, columns = "frame,AU12_ann,AU12_ben\n0,0,2\n1,3,0", {"AU12_{coder}": "AU12"}
    assert [active(load(text, columns=columns, coder=c)[1])[0] for c in ("ann", "ben")] == [1, 0]


def test_a_name_in_two_columns_is_joined(study, trials, tmp_path, write):
    for name in "S01_a", "S01_b":
        shutil.copy(study / "a.mp4", tmp_path / f"{name}.mp4")
    path = write(tmp_path / "c.csv", "subject,session,frame,AU12\nS01,a,0,2\n,b,0,3")
    with pytest.raises(InputError, match=re.escape("{'{subject}_{session}': 'image'}")):
        load_study(tmp_path, path, fill_down=True)
    X, y = load_study(tmp_path, path, columns={"{subject}_{session}": "image"}, fill_down=True)
    assert (y["AU12"].dropna().to_dict(), set(X["subject"])) == ({0: 2, 100: 3}, {"S01"})
    text = "VP,Tag,onset,offset\n1,b,0.5,1"
    assert trials(text, columns={"S{vp:2}_{Tag}": "image"})["image"].item() == "S01_b"
    with pytest.raises(FileError, match="no column 'Day'"):
        trials(text, columns={"{VP}_{Day}": "image"})


def test_scores_in_two_columns_are_joined(load):
    y = load("frame,Upper,Lower\n0,4B,12C\n1,,12A", columns={"{Upper}+{Lower}": "facs"})[1]
    assert y[:2].to_numpy().tolist() == [[2, 3], [0, 1]]


def test_whole_numbers_under_a_header_that_we_cannot_read_need_their_unit(trials):
    text = "Image début,Image fin\n1,50"
    columns = {"Image début": "onset", "Image fin": "offset"}
    with pytest.raises(FileError, match="time_unit='frames'"):
        trials(text, columns=columns)
    table = trials(text, columns=columns, time_unit="frames", frame_rate=25, first_frame=1)
    assert table.iloc[0].tolist() == [0, 2]
    assert trials("onset,offset\n1,50").iloc[0].tolist() == [1, 50]


def test_each_recording_may_be_one_trial(trials):
    text = "video,condition\na.mp4,faked\nb.mp4,genuine"
    for sheet, duration in (text, None), (f"{text}\nb.mp4,faked", 4):
        with pytest.raises(FileError, match=r"no 'onset' column.*duration="):
            trials(sheet, duration=duration)
    assert trials(text, duration=4)[["onset", "offset"]].to_numpy().tolist() == [[0, 4]] * 2


def test_a_mean_below_a_list_is_no_picture(tmp_path, write):
    with pytest.warns(UserWarning, match=r"name no file.*\(1\): 3"):
        assert len(io.read_frames(write(tmp_path / "a.csv", "file,trust\na.png,4\n,4"))) == 1


@pytest.mark.parametrize(("present", "absent", "blank"), [("3", "0", "NA"), ("yes", "no", "")])
def test_a_blank_among_listed_absences_is_not_present(load, present, absent, blank):
    text = f"frame,au,intensity\n0,4,{present}\n0,12,{absent}\n1,4,{absent}\n1,12,{blank}"
    np.testing.assert_array_equal(load(text, labels="presence")[1][:2], [[1, 0], [0, np.nan]])


def test_a_folders_known_sides_are_not_lost_in_silence(tmp_path):
    for name in "P1_L_preop_rest.jpg", "P2_R_preop_rest.jpg":
        (tmp_path / name).touch()
    with pytest.raises(FileError, match=re.escape(pattern := "{patient}_{side}_{visit}_{task}")):
        palsy.read_visits(tmp_path)
    (tmp_path / "Patients.xlsx").touch()
    with pytest.warns(UserWarning, match=r"not read.*Patients\.xlsx"):
        visits = palsy.read_visits(tmp_path, pattern=pattern)
    assert visits[["patient", "side"]].to_numpy().tolist() == [["P1", "left"], ["P2", "right"]]
    (tmp_path / "Patients.xlsx").rename(tmp_path / "P3_gauche_preop_rest.jpg")
    visits = palsy.read_visits(tmp_path, pattern=pattern, values={"gauche": "left"})
    assert visits["side"].tolist() == ["left", "right", "left"]


def test_the_rest_of_a_visits_name_is_no_patient(tmp_path, write):
    for visit in "Pre-op", "Post-op 3 months", "Post-op 1 year":
        write(tmp_path / visit / "AB at rest.jpg", "")
    visits = palsy.read_visits(tmp_path)
    assert set(visits["patient"]) == {"AB"}
    assert visits["visit"].tolist() == ["Pre-op", "Post-op 3 months", "Post-op 1 year"]
    (tmp_path / "Post-op 1 year").rename(tmp_path / "Post-op 1 Jahr")
    with pytest.raises(FileError, match=r"'AB' may be one patient.*pattern="):
        palsy.read_visits(tmp_path)


def test_a_cell_may_list_frames(study):
    table = pd.DataFrame({"video": [study / "a.mp4", study / "b.mp4"], "frame": ["0, 7; 20", "3"]})
    X = io.read_frames(table, columns=paste(io.read_frames, table))
    assert (X["image"].str[-5] + X["frame"].astype(str)).tolist() == ["a0", "a7", "a20", "b3"]


def test_a_row_of_totals_can_be_skipped(load):
    text = "frame,AU12\n0,x\n1,x\nTotal,2"
    values = {"Total": "skip"}
    with pytest.raises(FileError, match="'HEADER: CELL': 'skip'"):
        load(text)
    assert active(load(text, values=values, blanks="absent")[1]) == [0, 1]


def test_coders_above_their_columns_tell_them_apart(load):
    text = ",ann,,ben,\nframe,AU4,AU12,AU4,AU12\n0,0,2,3,0"
    columns = {"AU4_{coder}": "AU04", "AU12_{coder}": "AU12"}
    with pytest.raises(FileError, match=re.escape("columns={'AU4_{coder}': 'AU04'}")):
        load(text)
    assert load(text, columns=columns, coder="ben")[1].iloc[0].tolist() == [3, 0]


def test_a_known_header_over_other_values_can_be_dismissed(load):
    text = "Timestamp,frame,AU12\n10/14/2024 11:10:50,0,3"
    assert active(load(text, columns=paste(load, text))[1]) == [0, 0]


def test_ratings_under_any_header_pass_beside_whole_videos(study, tmp_path):
    videos = [shutil.copy(study / "a.mp4", tmp_path / f"{name}.mp4") for name in "abc"]
    assert len(io.read_frames(pd.DataFrame({"video": videos, "Schmerz": [3, 10, 3]}))) == 300
    for header, cells in ("Bild", [3, 30, 3]), ("Bild", [1, 1, 1]), ("Start", [3, 10, 3]):
        table = pd.DataFrame({"video": videos, header: cells})
        assert paste(io.read_frames, table) == {header: "frame"}


def test_a_patients_facts_are_no_sides():
    table = pd.DataFrame({"patient": ["P1", "P2"], "task": "rest", "file": ["/a.png", "/b.png"]})
    table = table.assign(Diagnosis=["Bell", "zoster"], group=[1, 2], sex=[0, 1], pain=["yes", "no"])
    assert palsy.read_visits(table)["Diagnosis"].tolist() == ["Bell", "zoster"]
    assert paste(palsy.read_visits, table.assign(pain_side=[1, 2])) == {"pain_side": "side"}


def test_a_trial_starts_with_its_recording_only_if_no_column_may_time_it(trials):
    text = "video,condition,pain,Beginn\na.mp4,hot,7,1.5\nb.mp4,warm,2,0.5"
    table = trials(text, duration=2, columns=paste(trials, text, duration=2))
    assert table[["onset", "offset"]].to_numpy().tolist() == [[1.5, 3.5], [0.5, 2.5]]


def test_rows_are_skipped_in_any_letter_case(trials):
    text = "condition,onset,offset\nPractice,0.5,1\nhot,2,3"
    assert trials(text, values={"practice": "skip"})["condition"].tolist() == ["hot"]


def test_trials_that_fit_no_recording_offer_the_column_that_does(trials):
    text = "file,Aufnahme,onset,offset\ncat.mp4,P02_heat,0.5,1\ndog.mp4,P01_heat,2,3"
    columns = paste(facs.match_trials, trials(text), VIDEOS)
    found = facs.match_trials(trials(text, columns=columns), VIDEOS)
    assert [own.tolist() for own in found] == [[1], [0]]


@pytest.fixture
def clinic(tmp_path, write):
    for visit in "P1/visit1", "P1/visit2", "P2/visit1":
        write(tmp_path / visit / "rest.jpg", "")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "role", "expected"),
    [
        ("patient,age,side\np2,50,R\np1,60,left\np3,70,L", "side", ["left", "left", "right"]),
        ("Patient;Seite\nP1;links\nP2;R", "side", ["left", "left", "right"]),
        ("ID,Visit,Selfie\nP1,visit1,no\nP1,visit2,yes\nP2,visit1,no", "mirrored", [0, 1, 0]),
        ("file,mirrored\nP2/visit1/rest.jpg,yes", "mirrored", [np.nan, np.nan, 1]),
    ],
)
def test_a_sheet_in_a_folder_of_visits_is_asked_about(clinic, write, text, role, expected):
    write(clinic / "list.csv", text)
    columns = paste(palsy.read_visits, clinic)
    visits = palsy.read_visits(clinic, columns=columns, values={"links": "left"})
    np.testing.assert_array_equal(visits[role], expected)
    assert role not in palsy.read_visits(clinic, columns=dict.fromkeys(columns, "other"))


def test_a_sheet_in_a_folder_of_visits_must_fit_its_files(clinic, write):
    faults = {"Anna,yes": "row 2: 'Anna' fits no file", "P1,y\nP1,n": "row 3", "P1,?": "csv: row 2"}
    for rows, reason in faults.items():
        write(clinic / "list.csv", f"patient,mirrored\n{rows}")
        with pytest.raises(FileError, match=reason):
            palsy.read_visits(clinic, columns={"mirrored": "mirrored"})
    with pytest.raises(FileError, match="no sheet with a column 'Selfie'"):
        palsy.read_visits(clinic, columns={"mirrored": None, "Selfie": "mirrored"})


def test_a_sheet_that_cannot_change_a_folders_result_passes(clinic, write):
    write(clinic / "measures.csv", "patient,visit,measure,weak_side\nP1,visit1,lid gap,left")
    write(clinic / "list.csv", "patient,mirrored,diagnosis,sex\nP1,no,Bell,f\nP2,no,zoster,m")
    with pytest.warns(UserWarning, match=r"not read.*\(1\).*list\.csv"):
        assert list(palsy.read_visits(clinic)) == ["patient", "visit", "task", "image"]


def test_a_note_among_sheets_of_trials_is_not_read(tmp_path, write):
    write(tmp_path / "README.txt", "The camera starts at 0.")
    write(tmp_path / "P01.csv", "onset,offset\n0.5,1")
    assert io.read_trials(tmp_path).to_numpy().tolist() == [[0.5, 1, "P01"]]


def test_a_column_for_either_of_two_aus_can_be_dismissed(load):
    text = "onset,offset,AU6/7,AU12\n1,1.99,2,3"
    assert active(load(text, columns=paste(load, text))[1]) == [25, 49]


@pytest.mark.parametrize(
    ("names", "tasks"), [("1_links 2_rechts", {"Ruhe": "rest"}), ("1_links 2_rechts 3_links", {})]
)
def test_a_side_in_a_folders_name_is_asked_about_in_any_language(tmp_path, write, names, tasks):
    for name in names.split():
        write(tmp_path / f"Pat_{name}" / "visit1" / f"{[*tasks, 'rest'][0]}.jpg", "")
    with pytest.raises(FileError, match=r"may hold the palsy's side.*pattern="):
        palsy.read_visits(tmp_path, tasks=tasks)
    pattern, values = "{patient}_{side}/{visit}/{task}", {"links": "left", "rechts": "right"}
    visits = palsy.read_visits(tmp_path, tasks=tasks, pattern=pattern, values=values)
    assert (visits["patient"] + visits["side"]).tolist()[:2] == ["Pat_1left", "Pat_2right"]


@pytest.mark.parametrize(
    ("no", "yes", "tasks"), [("nej", "ja", {}), ("ei", "kyllä", {"lepo": "rest"})]
)
def test_mirroring_is_asked_about_in_any_language(no, yes, tasks):
    table = pd.DataFrame({"patient": ["P1", "P2"], "file": ["/a.png", "/b.png"], "side": "left"})
    table = table.assign(task=[*tasks, "rest"][0], Peili=[no, yes])
    options = {"tasks": tasks, "values": {no: "no", yes: "yes"}}
    visits = palsy.read_visits(table, columns=paste(palsy.read_visits, table, **options), **options)
    assert visits["mirrored"].tolist() == [0, 1]


def test_folders_that_group_patients_by_side_give_their_sides(tmp_path, write):
    for name in "Controls/a", "Left palsy/b", "Right palsy/c":
        write(tmp_path / name / "visit1_rest.jpg", "")
    with pytest.raises(FileError, match=r"may hold the palsy's side.*pattern="):
        palsy.read_visits(tmp_path)
    pattern = "{side}*/{patient}/{visit}_{task}"
    visits = palsy.read_visits(tmp_path, pattern=pattern, values={"Controls": None})
    assert visits["side"].fillna("").tolist() == ["", "left", "right"]


def test_a_total_below_events_can_be_skipped(load):
    text = "Event,onset,offset,facs\n1,1,1.99,12C\nTotal,1,,"
    values = {"Total": "skip"}
    with pytest.raises(FileError, match="'HEADER: CELL': 'skip'"):
        load(text)
    assert active(load(text, values=values)[1]) == [25, 49]


def test_an_intensity_beside_a_presence_is_read_with_its_absences(load):
    text = "frame,AU12_present,AU12_intensity\n0,1,3\n1,0,NA"
    options = {"columns": paste(load, text), "blanks": "absent"}
    with pytest.raises(FileError, match=re.escape(str(values := {"NA": "0"}))):
        load(text, **options)
    assert load(text, values=values, **options)[1]["AU12"][:2].tolist() == [3, 0]


def test_a_sheet_without_a_known_header_in_a_folder_of_visits_is_asked_about(clinic, write):
    write(clinic / "pazienti.csv", "Codice;Sesso;Lato;Visita\nP1;F;dx;1\nP2;M;sx;2")
    columns, values = paste(palsy.read_visits, clinic), {"dx": "right", "sx": "left"}
    with pytest.raises(FileError, match=re.escape("columns={'HEADER': 'patient'}")):
        palsy.read_visits(clinic, columns=columns, values=values)
    visits = palsy.read_visits(clinic, columns=columns | {"Codice": "patient"}, values=values)
    assert visits["side"].tolist() == ["right", "right", "left"]


@pytest.mark.parametrize(
    "columns", [{"{phase} frame": "frame"}, {"{Rest frame}, {Peak frame}": "frames"}]
)
def test_an_empty_cell_among_chosen_frames_is_not_a_whole_video(study, columns):
    table = pd.DataFrame({"video": [study / "a.mp4", study / "b.mp4"], "Rest frame": 0})
    table["Peak frame"] = [60, None]
    assert io.read_frames(table, columns=columns)["frame"].tolist() == [0, 60, 0]
    table = pd.DataFrame({"video": [study / "a.mp4"], "frame": "0, 60,"})
    assert io.read_frames(table, columns={"frame": "frames"})["frame"].tolist() == [0, 60]


@pytest.mark.parametrize("names", ["P1/trials P2/trials", "P1/a P2/a P2/b"])
def test_sheets_of_one_name_are_told_apart_by_their_folders(tmp_path, write, names):
    for name in names.split():
        write(tmp_path / f"{name}.csv", "onset,offset\n0.5,1")
    videos = pd.DataFrame({"image": [f"/{n.replace('trials', 'cam')}.mp4" for n in names.split()]})
    found = facs.match_trials(io.read_trials(tmp_path), videos)
    assert [own.tolist() for own in found] == [[n] for n in range(len(videos))]


def test_a_row_about_what_did_not_take_place_can_be_skipped(trials):
    text, values = "condition,onset,offset,note\nhot,0.5,1,\nwarm,,,missed", {"missed": "skip"}
    table = pd.DataFrame({"patient": "P1", "task": ["rest", None], "file": ["/a.png", None]})
    for read, sheet in (trials, text), (palsy.read_visits, table.assign(note=[None, "missed"])):
        with pytest.raises(FileError, match="'skip'"):
            read(sheet)
        assert len(read(sheet, values=values)) == 1


def test_mirroring_on_one_date_does_not_hold_for_other_visits(tmp_path, write):
    for date in "2026-03-14", "2026-05-02":
        write(tmp_path / "P1" / date / "rest.jpg", "")
    write(tmp_path / "list.csv", "patient,date,mirrored\nP1,2026-05-02,yes")
    visits = palsy.read_visits(tmp_path, columns=paste(palsy.read_visits, tmp_path))
    np.testing.assert_array_equal(visits["mirrored"], [np.nan, 1])


def test_a_sheet_that_names_nobody_is_only_about_the_patient_of_its_folder(clinic, write):
    path = write(clinic / "list.csv", "visit,mirrored\nvisit1,yes")
    with pytest.raises(FileError, match="names no patient"):
        palsy.read_visits(clinic, columns=(columns := {"mirrored": "mirrored"}))
    path.rename(clinic / "P1" / path.name)
    visits = palsy.read_visits(clinic, columns=columns)
    np.testing.assert_array_equal(visits["mirrored"], [1, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["1", 1, "no", "missed"])
def test_a_cell_that_may_be_in_any_column_skips_rows_only_by_its_own(trials, cell):
    text = f"condition,onset,offset,Bad,Note\nhot,0.5,2,,{cell}\nwarm,3,4,{cell},"
    values = {f"Bad: {cell}": "skip"}
    with pytest.raises(FileError, match=re.escape(str(values))):
        trials(text, values={cell: "skip"})
    with io.show_reading(shown := StringIO()):
        assert trials(text, values=values)["condition"].tolist() == ["hot"]
    assert "left out by 'Bad': 3." in shown.getvalue()


def test_a_skipped_row_still_names_the_rows_below(trials):
    text = "subject,condition,onset,offset\nA,hot,0.5,1\n\nB,practice,0.5,1\n,hot,2,3"
    table = trials(text, values={"practice": "skip"}, fill_down=True)
    assert table["subject"].tolist() == ["A", "B"]
    assert trials(text, values={"subject: B": "skip"}, fill_down=True)["subject"].tolist() == ["A"]


def test_an_unknown_mark_of_invalid_trials_is_shown_and_kept(trials):
    with io.show_reading(shown := StringIO()):
        table = trials("condition,onset,offset,Valide\nhot,0,0.5,oui\nhot,0.5,1,non")
    assert "Not used: 'Valide' (oui, non)" in shown.getvalue()
    results = pd.DataFrame({"sequence": "a", "frame": range(5), "AU12": 1.0})
    summary = facs.summarize_trials(results.assign(timestamp=results["frame"] / 4), table)
    assert summary["Valide"].tolist() == ["oui", "non"]


@pytest.mark.parametrize("span", ["1.0-1.99", "0:01.00 \N{EN DASH} 0:01.99", "1 to 1.99"])
def test_a_range_of_times_in_one_cell(load, span):
    text = f"AU,Timestamp\n12C,{span}"
    assert active(load(text, columns=paste(load, text))[1]) == [25, 49]


def test_a_range_of_frames_in_one_cell(load, study):
    y = load("AU,Frames\n12C,26-50", columns={"Frames": "span"}, first_frame=1)[1]
    assert active(y) == [25, 49]
    sheet = pd.DataFrame({"video": [study / "a.mp4"], "frame": ["0, 7-9"]})
    assert io.read_frames(sheet, columns=paste(io.read_frames, sheet))["frame"].tolist() == [
        0,
        7,
        8,
        9,
    ]


def test_trials_may_last_until_the_next_marker(trials):
    text = "video,onset,condition\na,0,rest\na,2.5,needle\na,4,end\nb,1,rest\nb,3,end"
    with pytest.raises(FileError, match="duration='next'"):
        trials(text)
    with pytest.warns(UserWarning, match="only end the trial before them .2.: 4, 6"):
        table = trials(text, duration="next")
    assert table[["onset", "offset"]].to_numpy().tolist() == [[0, 2.5], [2.5, 4], [1, 3]]
    with pytest.raises(FileError, match="lengthen"):
        trials(text, duration="next", values={"needle": "skip"})


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("AU,Grade,AU,Grade", ["AU{nth}", "Grade{nth}"]),
        ("AU1,AU1 level,AU2,AU2 level", ["AU{nth}", "AU{nth} level"]),
        ("First AU,Intensity,Second AU,Intensity", ["{nth} AU", "Intensity{nth}"]),
    ],
)
def test_pairs_of_au_and_intensity_are_stacked(load, header, keys):
    text = f"frame,{header}\n0,12,C,6,2\n1,6,A,,"
    with pytest.raises(InputError, match=re.escape("{'AU{nth}': 'au'}")):
        load(text)
    columns = dict(zip(keys, ["au", "intensity"], strict=True))
    assert load(text, columns=columns)[1][:2].to_numpy().tolist() == [[2, 3], [1, 0]]


def test_tasks_may_be_timed_in_frames(study):
    sheet = pd.DataFrame({"patient": "P1", "task": ["rest", "smile"], "file": study / "a.mp4"})
    sheet[["Start (frames)", "Last frame"]] = [[1, 25], [51, 100]]
    with pytest.raises(FileError, match="first_frame=1"):
        palsy.read_visits(sheet)
    visits = palsy.read_visits(sheet, first_frame=1)
    np.testing.assert_allclose(visits[["start", "end"]], [[0, 1], [2, 4]])
    with pytest.raises(FileError, match="one of the 100 frames"):
        palsy.read_visits(sheet, first_frame=0)


def test_a_raw_eprime_log_is_named(trials):
    with pytest.raises(FileError, match="E-DataAid"):
        trials("*** Header Start ***\nVersionPersist: 1\n*** Header End ***")


def test_a_skipped_cell_of_a_wide_sheet_spares_its_neighbours(tmp_path, write):
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()
    sheet = write(tmp_path / "v.csv", "patient,rest,smile\nP1,a.jpg,b.jpg\nP2,c.jpg,not taken")
    read = partial(palsy.read_visits, sheet, columns={"{task}": "image"})
    with pytest.warns(UserWarning, match="fit no file.*not taken"):
        read()
    assert read(values={"not taken": "skip"})["task"].tolist() == ["rest", "smile", "rest"]


def test_a_cell_to_skip_that_is_not_there_is_reported(trials):
    with pytest.warns(UserWarning, match="cell to skip.*Vaild: 0"):
        trials("onset,offset,Valid\n0.5,1,0", values={"Vaild: 0": "skip"})


def test_foreign_visits_and_tasks_are_not_parts_of_other_names(tmp_path):
    for visit in "P1_basal", "P1_3meses", "P2_basal":
        for task in "reposo", "levantar_cejas":
            (tmp_path / f"{visit}_{task}.jpg").touch()
    tasks, pattern = {"reposo": "rest", "cejas": "brow raise"}, "{patient}_{visit}_{task}"
    with pytest.raises(FileError, match="may be patients or visits"):
        palsy.read_visits(tmp_path, tasks=tasks)
    with pytest.raises(FileError, match="may be the visit '3meses'"):
        palsy.read_visits(tmp_path, tasks=tasks, pattern=pattern)
    with pytest.warns(UserWarning, match="no clear order"):
        visits = palsy.read_visits(
            tmp_path, tasks=tasks | {"levantar_cejas": "brow raise"}, pattern=pattern
        )
    assert visits.groupby("patient")["visit"].nunique().tolist() == [2, 1]


@pytest.mark.parametrize("top", ["12.5,hot,13.5,15.5", "12.5,,,\n,hot,13.5,15.5"])
def test_the_start_of_a_camera_may_be_written_once(trials, top):
    text = f"cam.started,condition,onset,offset\n{top}\n,warm,16.5,18.5"
    assert trials(text, columns=paste(trials, text))["onset"].tolist() == [1, 4]


def test_conditions_that_mark_ends_are_reported(trials):
    with pytest.warns(UserWarning, match="Marks of ends"):
        trials("onset,condition\n0.5,hot_start\n2,hot_end", duration=1)


def test_a_list_of_names_may_have_comments(tmp_path, write):
    path = write(tmp_path / "list.txt", "# checked, by Omar\nmy a.jpg\n# b.jpg blurry\nc.jpg")
    images = io.read_frames(path, columns={"#1": "image"})["image"]
    assert images.tolist() == [str(tmp_path / name) for name in ("my a.jpg", "c.jpg")]


def test_sides_on_another_worksheet_are_reported(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "v.xlsx") as book:
        people = pd.DataFrame({"patient": ["P1"]})
        people.assign(Side="left").to_excel(book, sheet_name="People", index=False)
        people.assign(task="rest", file="a.jpg").to_excel(book, sheet_name="Photos", index=False)
    with pytest.warns(UserWarning, match="'Side' in 'People'"):
        palsy.read_visits(path, sheet="Photos")


@pytest.mark.parametrize(("unit", "spans"), [("s", ["0-1", "2-4"]), ("frames", ["0-24", "50-99"])])
def test_tasks_may_be_ranges_in_one_cell(study, unit, spans):
    sheet = pd.DataFrame({"patient": "P1", "task": ["rest", "smile"], "file": study / "a.mp4"})
    visits = palsy.read_visits(sheet.assign(**{unit: spans}), columns={unit: "span"})
    np.testing.assert_allclose(visits[["start", "end"]], [[0, 1], [2, 4]])


def test_a_repeated_header_is_not_filled_down(trials):
    header = "subject,onset,offset"
    table = trials(f"{header}\nA,0.5,1\n{header}\n,2,3", fill_down=True)
    assert table["subject"].tolist() == ["A", "A"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1250", "ból"),
        ("cp1251", "боль"),
        ("cp1254", "soğuk"),
        ("cp932", "痛み"),
        ("gbk", "疼痛"),
    ],
)
def test_any_encoding_can_be_named(tmp_path, encoding, name):
    (path := tmp_path / "t.csv").write_text(f"condition,onset,duration\n{name},1,2", encoding)
    assert io.read_trials(path, encoding=encoding)["condition"].item() == name


def test_an_assumed_encoding_is_shown_with_its_cells_and_its_option(tmp_path, write):
    (path := tmp_path / "t.csv").write_text("condition,onset,duration\nsoğuk,1,2", "cp1254")
    with io.show_reading(shown := StringIO()), pytest.warns(UserWarning, match="encoding=.*soðuk"):
        io.read_trials(path)
    assert re.search("Windows-1252, as in 'soðuk'.*encoding=", shown.getvalue())
    assert "--encoding='cp1250'" in describe_warning(shown.getvalue())
    for encoding, text in ("cp1251", "video,facs\na,нет"), ("cp932", "video,facs\n。,0"):
        path.write_text(text, encoding)
        with pytest.raises(InputError, match="encoding="):
            load_study(write(tmp_path / "a.png").parent, path)
    with pytest.raises(FileError, match="unknown encoding"):
        io.read_trials(path, encoding="japanese")


@pytest.mark.parametrize(
    "header",
    [
        "video,AU4,,AU12,\n,onset,offset,onset,offset",
        ",AU4,,AU12,\nvideo,onset,offset,onset,offset",
        "Study 1\nvideo,AU4,AU4,AU12,AU12\n,onset,offset,onset,offset",
    ],
)
def test_two_header_rows_are_joined(load, header):
    columns = {"onset_{au}": "onset", "offset_{au}": "offset"}
    y = load(f"{header}\na,0.4,0.8,1.0,2.0", columns=columns)[1]
    assert (active(y, "AU04"), active(y)) == ([10, 19], [25, 49])


@pytest.mark.parametrize(
    "header", ["frame,AU4,,AU6,,AU12,\n,L,R,L,R,L,R", ",AU4,,AU6,,AU12,\nframe" + ",left,right" * 3]
)
def test_sides_below_their_aus_need_no_option(load, header):
    X, y = load(f"{header}\n0,0,0,2,2,0,3")
    assert (y.iloc[0].tolist(), X["AU12_side"][0]) == ([0, 2, 3], "right")


def test_a_first_row_is_not_taken_for_a_second_header(tmp_path, write):
    for first in "a.png,A,A,dark", "a.png,,A,dark":
        text = f"image,AU4,AU6,\n{first}\nb.png,0,B,"
        assert len(io.read_sheet(write(tmp_path / "a.csv", text))) == 2


def test_a_span_may_leave_one_au_uncoded(load):
    text = "start,end,AU04,AU12\n0,1.0,-99,3\n1.0,2.0,2,0\n2.0,2.5,0,-99"
    with pytest.raises(FileError, match=r"values=\{'-99': None\}"):
        load(text)
    with pytest.raises(FileError, match="blanks='uncoded'"):
        load(text, values={"-99": None})
    for labels, levels in ("auto", [-1, 3, 2, 0, 0, -1]), ("presence", [-1, 1, 1, 0, 0, -1]):
        X, y = load(text, values={"-99": None}, blanks="uncoded", labels=labels)
        assert y.fillna(-1).loc[[0, 25, 50]].to_numpy().ravel().tolist() == levels
        assert list(X) == ["image", "frame", "timestamp"]


def test_a_label_file_of_ckplus_is_named(load):
    with pytest.raises(FileError, match="load_ckplus"):
        load("   9.0000000e+00   4.0000000e+00\n   1.7000000e+01   2.0000000e+00\n")


def test_a_note_that_speaks_of_mirroring_must_be_listed_or_dismissed(tmp_path, write):
    for name in "P1/rest.jpg", "P1/smile.jpg":
        (tmp_path / "P1").mkdir(exist_ok=True)
        (tmp_path / name).touch()
    write(tmp_path / "P1/notes.txt", "Right palsy. She sends selfies.")
    with pytest.raises(FileError, match=r"sends selfies.*columns=\{'notes.txt': 'other'\}"):
        palsy.read_visits(tmp_path)
    assert "mirrored" not in palsy.read_visits(tmp_path, columns={"notes.txt": "other"})
    write(tmp_path / "sides.csv", "patient,side,mirrored\nP1,right,yes")
    with pytest.warns(UserWarning, match="notes.txt"):
        visits = palsy.read_visits(tmp_path, columns={"side": "side", "mirrored": "mirrored"})
    assert visits[["side", "mirrored"]].to_numpy().tolist() == [["right", 1]] * 2


def test_a_side_in_a_remark_is_not_lost_in_silence():
    sheet = pd.DataFrame({"patient": "P1", "task": ["rest"], "file": "a.jpg", "Notes": "Left VII"})
    with pytest.warns(UserWarning, match="'Notes': 'side'.*Left VII"):
        palsy.read_visits(sheet)
    visits = palsy.read_visits(sheet, columns={"Notes": "side"}, values={"Left VII": "left"})
    assert visits["side"].item() == "left"


def test_commas_within_cells_do_not_part_a_sheet_of_semicolons(load):
    with pytest.raises(FileError, match="its widest has Datei, Codes"):
        load("Datei;Codes\na.mp4;AU4, AU5, AU7\nb.mp4;AU12")


def test_a_binary_file_is_not_taken_for_text(tmp_path):
    (path := tmp_path / "codes.sav").write_bytes(b"$FL2@(#) SPSS DATA FILE\0\0AU4\n\0")
    with pytest.raises(FileError, match=r"not text.*save it as \.xlsx"):
        io.read_sheet(path)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,side,photo_rest\n1,left,\n1,,a.jpg\n2,right,\n2,,b.jpg", {"photo_{task}": "image"}),
        ("id,side,task,file\n1,left,,\n1,,rest,a.jpg\n2,right,,\n2,,rest,b.jpg", None),
    ],
)
def test_a_patients_own_row_gives_the_side(tmp_path, write, text, columns):
    visits = palsy.read_visits(write(tmp_path / "v.csv", text), columns=columns)
    assert visits[["patient", "side"]].to_numpy().tolist() == [["1", "left"], ["2", "right"]]


def test_sides_on_another_worksheet_can_be_named_in_any_language(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "v.xlsx") as book:
        people = pd.DataFrame({"Codice": ["P1", "P2"]})
        people.assign(Lato=["dx", "sx"]).to_excel(book, sheet_name="Pazienti", index=False)
        photos = people.assign(task="rest", file=["a.jpg", "b.jpg"])
        photos.to_excel(book, sheet_name="Foto", index=False)
    read = partial(palsy.read_visits, path, sheet="Foto", values={"dx": "right", "sx": "left"})
    with pytest.warns(UserWarning, match="'Lato': 'side'"):
        read(columns={"Codice": "patient"})
    assert read(columns={"Codice": "patient", "Lato": "side"})["side"].tolist() == ["right", "left"]


def test_a_subject_that_fits_two_videos_can_be_spelt_out(trials):
    videos = pd.DataFrame({"image": ["/exp1/P1_heat.mp4", "/exp1/P2_heat.mp4"]})
    text = "subject,onset,duration\n1,0.5,1\n2,1.5,1"
    table = trials(text, columns=paste(facs.match_trials, trials(text), videos))
    assert [own.tolist() for own in facs.match_trials(table, videos)] == [[0], [1]]


@pytest.mark.parametrize("label", ["Participant :,{}", "Participant: {},", "Proband,{}", "{},"])
def test_blocks_of_trials_belong_to_the_person_above_them(trials, label):
    blocks = [f"{label.format(f'P0{n}')}\nonset,duration\n{n}.5,1\n,\n" for n in (1, 2)]
    text, columns = "".join(blocks), None
    if "Participant" not in label:
        columns = paste(lambda: facs.match_trials(trials(text), VIDEOS))
    table = trials(text, columns=columns)
    assert [table["onset"].iloc[own].item() for own in facs.match_trials(table, VIDEOS)] == [
        1.5,
        2.5,
    ]
    assert table.index.tolist() == [3, 7]


def test_a_side_above_each_worksheets_table_is_read(tmp_path):
    book = openpyxl.Workbook()
    for name, side in ("P1", "Right"), ("P2", "Left"):
        page = book.create_sheet(name)
        for row in (
            ["Affected side", side],
            ["Date", "2026-01-01"],
            ["task", "file"],
            ["rest", "a.jpg"],
        ):
            page.append(row)
    book.save(path := tmp_path / "v.xlsx")
    visits = palsy.read_visits(path, columns={"worksheet": "patient"})
    assert visits[["visit", "side"]].to_numpy().tolist() == [["1", "right"], ["1", "left"]]


def test_a_folder_of_trials_is_asked_for_its_conditions(tmp_path, write):
    for name in "ab":
        write(tmp_path / f"{name}.csv", "Marker,onset,duration\nplay,0.5,1\nstill,2.5,1")
    assert paste(io.read_trials, tmp_path) == {"Marker": "condition"}


def test_a_log_of_presentation_is_not_read_in_milliseconds(trials):
    with pytest.raises(FileError, match=r"Presentation.*10,000"):
        trials("Scenario - a\n\nSubject\tTime\tDuration\n1\t5000\t100", columns={"Time": "onset"})


def test_a_block_does_not_inherit_the_side_of_the_one_above(tmp_path, write):
    text = "Patient,P1\nSide,left\ntask,file\nrest,a.jpg\nPatient,P2\ntask,file\nrest,b.jpg"
    assert palsy.read_visits(write(tmp_path / "v.csv", text))["side"].isna().tolist() == [0, 1]


@pytest.mark.parametrize("names", [("JM (L palsy)", "RK (R palsy)"), ("JM (G)", "RK (D)")])
def test_a_note_in_a_patients_name_may_be_the_side(tmp_path, names):
    for name in names:
        (tmp_path / name / "visit1").mkdir(parents=True)
        (tmp_path / name / "visit1/rest.jpg").touch()
    with pytest.raises(FileError, match="may hold the palsy's side"):
        palsy.read_visits(tmp_path)


def test_a_mark_on_a_few_rows_is_reported_in_any_language(tmp_path, write):
    path = write(tmp_path / "a.csv", "file,Garder,sex\nx.jpg,non,m\n" + "a.jpg,oui,f\n" * 3)
    with pytest.warns(UserWarning, match=r"'skip'.*\(1\): Garder"):
        io.read_frames(path)
    assert len(io.read_frames(path, values={"Garder: non": "skip"})) == 3


def test_a_photograph_may_go_by_its_cameras_number(tmp_path, write):
    path = write(tmp_path / "v.csv", "patient,task,file\nP1,rest,201")
    with pytest.raises(FileError, match="'201'; expected the name of a photograph"):
        palsy.read_visits(path)
    (tmp_path / "IMG_0201.JPG").touch()
    assert palsy.read_visits(path)["image"].item() == str(tmp_path / "IMG_0201.JPG")


def test_a_row_may_only_end_the_trial_before_it(trials):
    text = "onset,mark,condition\n0.5,stim_on,a\n1.5,stim_off,a\n3,stim_on,b\n4.5,stim_off,b"
    with pytest.raises(FileError, match=r"'next' and values=\{'mark: stim_off': 'end'\}"):
        trials(text)
    text = text.replace("1.5,", "1,key,\n1.5,")
    table = trials(text, duration="next", values={"mark: stim_off": "end", "key": "skip"})
    assert table[["onset", "offset"]].to_numpy().tolist() == [[0.5, 1.5], [3, 4.5]]


def test_runs_of_frames_can_be_joined(study, tmp_path, write):
    path = write(tmp_path / "a.csv", f"video,first,last\n{study}/a.mp4,0,2")
    with pytest.raises(FileError, match=r"\{first\}-\{last\}"):
        io.read_frames(path)
    assert io.read_frames(path, columns={"{first}-{last}": "frames"})["frame"].tolist() == [0, 1, 2]


def test_json_is_not_taken_for_a_table(load):
    with pytest.raises(FileError, match="JSON or XML; make a DataFrame"):
        load('[\n {\n  "image": "a.mp4",\n  "au": "AU12"\n }\n]')


def test_a_line_below_a_csvs_table_is_reported(trials):
    with pytest.warns(UserWarning, match="END OF FILE"):
        assert trials("onset,duration\n0.5,1\n\nEND OF FILE\n")["onset"].tolist() == [0.5]
    with pytest.raises(FileError, match="row 2 has 1 cells"):
        trials("onset,duration\n0.7\n0.5,1")


def test_no_column_of_an_au_is_left_out_for_its_header(load):
    text = "frame,Sourcils (AU4),Paupières (AU7),Level of AU 9 seen\n0,2,3,4"
    y = load(text, columns=paste(load, text))[1]
    assert y.iloc[0].to_dict() == {"AU04": 2, "AU07": 3, "AU09": 4}


def test_a_header_of_numbers_is_not_a_line_of_elan(load):
    text = "frame,1,4,6\n0,0,0,2\n1,0,3,2"
    with pytest.raises(InputError, match="has no codes"):
        load(text)
    assert load(text, columns={"4": "AU04"})[1]["AU04"][:2].tolist() == [0, 3]


def test_labels_and_titles_above_visits_are_judged_by_their_values(tmp_path, write):
    table = "patient,task,file\nP1,rest,a.jpg"
    path = write(tmp_path / "v.csv", f"Seite:,rechts\n{table}")
    columns = paste(palsy.read_visits, path)
    visits = palsy.read_visits(path, columns=columns, values={"rechts": "right"})
    assert visits["side"].item() == "right"
    with pytest.warns(UserWarning, match="All are selfies"):
        palsy.read_visits(write(path, f"All are selfies\n{table}"))


def test_an_origin_in_any_language_goes_with_the_onsets(trials):
    text = "video,alku,age,onset,duration\na,28.6,9,29.5,2\na,28.6,9,33,2\nb,14.1,12,15,2"
    assert paste(trials, text) == {"alku": "origin"}
    np.testing.assert_allclose(trials(text, columns={"alku": "origin"})["onset"], [0.9, 4.4, 0.9])


def test_a_condition_in_numbers_is_told_from_a_count_and_a_rating(trials):
    rows = ["a,1,600,3,0.5", "a,2,200,1,2.5", "b,1,200,2,0.5", "b,2,600,7,2.5"]
    text = "\n".join(["video,n,kPa,felt,onset", *rows, "c,1,600,5,0.5", "c,2,200,1,2.5"])
    assert paste(trials, text, duration=1) == {"kPa": "condition"}
    assert len(trials(text, duration=1, columns={"kPa": "other"})) == 6


def test_a_code_with_a_year_may_be_a_patient(tmp_path):
    for name in "PF-2023-04/J0", "PF-2023-09/J0":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "rest.jpg").touch()
    with pytest.raises(FileError, match="may be patients or visits"):
        palsy.read_visits(tmp_path)


def test_an_au_that_did_not_occur_and_a_ditto_mark(load):
    text = 'video,AU4 on,AU4 off,AU12 on,AU12 off\na,0.4,0.8,n/a,n/a\n"""",n/a,n/a,1.0,2.0'
    y = load(text, columns={"{au} on": "onset", "{au} off": "offset"}, fill_down=True)[1]
    assert (active(y, "AU04"), active(y)) == ([10, 19], [25, 49])


def test_time_codes_choose_frames_whatever_their_header(study, tmp_path, write):
    path = write(tmp_path / "a.csv", f"video,TC (25 fps)\n{study}/a.mp4,00:00:01:05")
    X = io.read_frames(path, columns=paste(io.read_frames, path), frame_rate=25)
    assert X["frame"].tolist() == [30]


def test_presence_beside_a_grade_can_be_joined_to_it(tmp_path, write):
    write(tmp_path / "a.png")
    path = write(tmp_path / "c.csv", "Photo:,a.png\nAU,Seen?,Intensity\n4,N,\n12,Y,C")
    y = load_study(tmp_path, path, columns=paste(load_study, tmp_path, path))[1]
    assert y.iloc[0].to_dict() == {"AU04": 0, "AU12": 3}


def test_a_list_of_grades_goes_with_a_list_of_aus(load):
    text = "frame,au,Styrke\n0,AU4; AU12,E; C\n1,AU4,B"
    assert load(text, columns=paste(load, text))[1][:2].to_numpy().tolist() == [[5, 3], [2, 0]]


def test_blanks_may_line_up_the_columns(load):
    assert load("frame  au4  au12\n0      NaN  3\n1      0    0")[1]["AU12"][0] == 3


@pytest.mark.parametrize(
    "folders",
    [
        [f"P{n}/{visit}" for n in (1, 2) for visit in ("prima 2024-04-25", "controllo 2024-07-25")],
        ["destra/P1/2024-04-25", "destra/P2/2024-04-25", "sinistra/P3/2024-04-25"],
    ],
)
def test_foreign_words_in_folders_are_not_taken_for_patients(tmp_path, folders):
    for name in folders:
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "riposo.jpg").touch()
    with pytest.raises(FileError, match="pattern="):
        palsy.read_visits(tmp_path, tasks={"riposo": "rest"})


def test_a_label_can_be_dismissed(load):
    text = "Video: see the folder\nframe,AU12\n0,3"
    assert load(text, columns={"Video": None})[1]["AU12"][0] == 3


@pytest.mark.parametrize("title", ["Subject: codes of the pain study", "Patient: P01, P02"])
def test_a_title_makes_no_one_person_of_several_recordings_unasked(load, trials, title):
    name = title.partition(":")[0]
    for read, rows in [
        (lambda *text, **options: load(*text, **options)[0], "video,frame,AU12\na,0,3\nb,0,1"),
        (trials, "video,onset,duration\na,0.5,1\nb,0.5,1"),
    ]:
        text = f"{title}\n{rows}"
        assert paste(read, text) == {name: "subject"}
        pd.testing.assert_frame_equal(
            *(t.reset_index(drop=True) for t in (read(text, columns={name: None}), read(rows)))
        )
        assert read(text, columns={name: "subject"})["subject"].nunique() == 1


@pytest.mark.parametrize("cell", ["n/a", "#N/A"])
def test_a_mark_of_a_missing_cell_is_nobodys_name(trials, cell):
    text = "subject,video,onset,duration\nNA,a,0.5,1\n{},b,0.5,1"
    with pytest.raises(FileError, match="row 3: 'subject' is empty"):
        trials(text.format(cell), fill_down=True)
    assert trials(text.format("P2"))["subject"].tolist() == ["NA", "P2"]


def test_the_people_of_a_list_of_frames_are_asked_for(tmp_path, write):
    names = ["D01_day.png", "D01_night.png", "D02_day.png"]
    rows = [f"{name[:3]},{write(tmp_path / name).name},{n}" for n, name in enumerate(names)]
    path = write(tmp_path / "list.csv", "\n".join(["driver,image,sleepiness", *rows]))
    X = io.read_frames(path, columns=paste(io.read_frames, path))
    assert X["subject"].tolist() == ["D01", "D01", "D02"]
    assert "subject" not in io.read_frames(path, columns={"driver": "other"})


def test_the_conditions_of_trials_with_a_clip_each_are_asked_for(trials):
    text = "video,sex,cue,onset,duration\na,f,low,0.5,1\nb,f,high,0.5,1\nc,m,low,0.5,1"
    assert paste(trials, text) == {"cue": "condition"}
    assert len(trials(text, columns={"cue": "other"})) == 3


def test_codes_that_fit_no_recording_are_not_blamed_on_the_coder(load):
    with pytest.raises(InputError, match="there is no 'c'"):
        load("video,frame,coder,AU12\nc,0,ann,3", coder="ann")


def test_a_block_above_the_header_is_not_lost_in_silence(trials):
    with pytest.warns(UserWarning, match="above the header.*0.5"):
        trials("onset,Dauer\n0.5,1\n\nonset,duration\n2.5,1")


@pytest.mark.parametrize("names", [["grey", "advert", "grey"], ["CS1", "CS2", "CS1"]])
def test_the_conditions_of_one_schedule_for_everybody_are_asked_for(trials, names):
    text = "Segment,onset,duration\n" + "".join(f"{c},{n}.5,1\n" for n, c in enumerate(names))
    assert trials(text, columns=paste(trials, text))["condition"].tolist() == names


@pytest.mark.parametrize("people", [("P01", "", "P02", ""), ("1", "1", "2", "2")])
def test_people_are_asked_for_if_written_once_or_as_numbers(tmp_path, write, people):
    names = ["P01_lie", "P01_truth", "P02_lie", "P02_truth"]
    for name in names:
        write(tmp_path / f"{name}.png")
    rows = [f"{who},{name},3" for who, name in zip(people, names, strict=True)]
    path = write(tmp_path / "c.csv", "\n".join(["Ppt,image,AU12", *rows]))
    X, _ = load_study(tmp_path, path, columns=paste(load_study, tmp_path, path), fill_down=True)
    assert X["subject"].tolist() == [people[0], people[0], people[2], people[2]]


def test_the_people_of_trials_with_several_videos_each_are_asked_for(trials):
    rows = [f"{n},ER_{n}_b{block}.mp4,0.5,1" for n in (301, 302) for block in (1, 2)]
    text = "\n".join(["subID,video,onset,duration", *rows])
    table = trials(text, columns=paste(trials, text))
    assert table["subject"].tolist() == ["301", "301", "302", "302"]
    assert "subject" not in trials(text, columns={"subID": "other"})


def test_a_tool_s_subjects_may_be_roles(load):
    header = "Observation,Event_Log,Subject,Behavior,Start (s),Stop (s)"
    text = f"{header}\na,log,Wife,AU12,1.0,2.0\nb,log,Wife,AU12,1.0,2.0"
    with pytest.warns(UserWarning, match="may be roles.*subject=.*Wife"):
        load(text)
    X, _ = load(text, columns={"Subject": "other"}, subject=r"(.)\.mp4")
    assert X["subject"].unique().tolist() == ["a", "b"]


def test_a_pattern_that_leaves_the_side_in_a_name_gives_a_warning(tmp_path):
    for name in "Patient 01 (R)", "Patient 02 (L)":
        (tmp_path / name).mkdir()
        (tmp_path / name / "rest.jpg").touch()
    with pytest.warns(UserWarning, match=r"may hold the palsy's side.*\{side\}"):
        palsy.read_visits(tmp_path, pattern="{patient}/{task}")
    visits = palsy.read_visits(tmp_path, pattern="{patient} ({side})/{task}")
    assert visits["side"].tolist() == ["right", "left"]


@pytest.mark.filterwarnings("error")
def test_a_column_that_repeats_the_condition_marks_no_rows(trials):
    rows = [f"{n}.5,1,valid cue,V" for n in range(4)] + ["5.5,1,invalid cue,NV"]
    text = "\n".join(["onset,duration,condition,Validity", *rows])
    assert len(trials(text)) == 5
    with pytest.warns(UserWarning, match="rows to leave out.*Validity"):
        trials(text.replace("invalid", "valid"))


def test_the_frames_of_numbered_images_are_not_people(tmp_path, write):
    for name in "a/1.png", "a/2.png", "b/1.png", "b/2.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write(tmp_path / name)
    assert load_study(tmp_path, sequences=True)[0]["frame"].tolist() == [1, 2, 1, 2]


def test_a_column_of_videos_that_splits_the_trials_is_offered_as_their_recordings(trials):
    text = "opname,onset,duration\nP01_heat.mp4,0.5,1\nP02_heat.mp4,0.6,1"
    table = trials(text, columns=paste(trials, text))
    assert [own.tolist() for own in facs.match_trials(table, VIDEOS)] == [[0], [1]]


def test_a_trial_that_did_not_take_place_can_be_skipped(trials):
    text = "onset,offset\n0.5,1.5\n999,999"
    with pytest.raises(FileError, match=r"no length.*'skip'"):
        trials(text)
    assert trials(text, values={"onset: 999": "skip"})["offset"].tolist() == [1.5]


def test_ratings_and_comments_in_one_schedule_pass_through(trials):
    table = trials("onset,duration,Rating,Comment\n0.5,1,7,coughs\n2.5,1,3,looks away")
    assert table[["Rating", "Comment"]].to_numpy().tolist() == [[7, "coughs"], [3, "looks away"]]


def test_a_trial_with_a_duration_but_no_onset_is_not_lost(trials):
    with pytest.raises(FileError, match="row 2: 'onset' is empty"):
        trials("onset,duration\n,1.5\n2.5,1.5")
    assert trials("onset,duration\nn/a,0\n2.5,1.5")["onset"].tolist() == [2.5]
