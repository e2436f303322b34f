"""A clinic's folders and sheets never mix up patients, sides or the order of visits."""

import pytest

from sklearn_aam import palsy
from sklearn_aam.exceptions import InputError

HEADER = "patient,visit,task,file"


@pytest.fixture
def folder(tmp_path):
    def read(*names, **options):
        for name in names:
            (path := tmp_path / "clinic" / f"{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return palsy.read_visits(tmp_path / "clinic", **options)

    return read


@pytest.fixture
def sheet(tmp_path):
    def read(text, **options):
        (tmp_path / "visits.csv").write_text(text, "utf-8")
        return palsy.read_visits(tmp_path / "visits.csv", **options)

    return read


def list_visits(table):
    return list(dict.fromkeys(zip(table["patient"], table["visit"], strict=True)))


@pytest.mark.parametrize(
    ("names", "pattern", "expected"),
    [
        (["all/P01/rest", "all/P02/rest"], "*/{patient}/{task}", [("P01", "1"), ("P02", "1")]),
        (["V01/rest", "V02/rest"], "{patient}/{task}", [("V01", "1"), ("V02", "1")]),
        (["F4_01_rest", "F4_02_rest"], "{patient}_{task}", [("F4_01", "1"), ("F4_02", "1")]),
        (["P1_1_rest", "P1_2_rest"], "{patient}_{visit}_{task}.jpg", [("P1", "1"), ("P1", "2")]),
        (["001_smile", "002_smile"], "{patient}_{task}", [("001", "1"), ("002", "1")]),
        (["001_smile", "002_rest"], "{patient}_{task}", [("001", "1"), ("002", "1")]),
        (["1_rest", "2_smile"], "{task}", [("clinic", "1")]),
        (["A/1_smile", "A/2_snarl"], "A/{patient}_{task}", [("1", "1"), ("2", "1")]),
        (["P1/selfie_rest"], "{patient}/selfie_{task}", [("P1", "1")]),
    ],
)
def test_an_unclear_layout_needs_a_pattern(folder, names, pattern, expected):
    with pytest.raises(InputError, match="pattern="):
        folder(*names)
    assert list_visits(folder(pattern=pattern)) == expected


@pytest.mark.parametrize(
    "names",
    [["1_rest", "2_smile"], ["rest_IMG_0011", "smile_IMG_0012"], ["P01_rest", "P01_smile_teeth"]],
)
def test_counters_and_remarks_make_no_patients(folder, names):
    assert list_visits(folder(*(f"P01/2026-03-14/{n}" for n in names))) == [("P01", "2026-03-14")]


def test_each_patient_may_have_one_photograph(folder):
    assert list_visits(folder("P01/smile", "P02/rest")) == [("P01", "1"), ("P02", "1")]


def test_a_clinic_can_name_the_tasks_in_its_own_words(folder, sheet):
    tasks = {"repos": "rest", "yeux fermés": "eye closure"}
    with pytest.raises(InputError, match="tasks="):
        folder("A/repos", "A/Yeux fermés")
    text = f"{HEADER}\nA,1,repos,a.jpg\nA,1,yeux fermés,b.jpg"
    for table in folder(tasks=tasks), sheet(text, tasks=tasks):
        assert sorted(table["task"]) == ["eye closure", "rest"]


def test_names_within_one_folder_tell_people_apart(folder):
    names = ["week1/Ann_rest", "week1/Ann_smile", "week2/Bob_rest", "week2/Cy_smile"]
    found = list_visits(folder(*(f"photos/{name}" for name in names)))
    assert found == [("Ann", "week1"), ("Bob", "week2"), ("Cy", "week2")]


@pytest.mark.parametrize(
    "visits",
    [
        ["Jan 2026", "Apr 2026"],
        ["14.03.26", "02.04.26", "01.02.27"],
        ["03-14-2026", "04-02-2026", "01-05-2027"],
        ["initial", "6 weeks", "3 months", "final"],
        ["preop", "postop", "follow-up 1"],
    ],
)
def test_visits_are_in_order_of_time(folder, sheet, visits):
    rows = "".join(f"\nA,{visit},rest,a.jpg" for visit in visits[::-1])
    for table in folder(*(f"A/{visit}/rest" for visit in visits)), sheet(HEADER + rows):
        assert (table["visit"].tolist(), "in_order" in table) == (visits, False)


@pytest.mark.parametrize("visits", [["03-04-2026", "04-03-2026"], ["visit2", "week6"]])
def test_an_unknown_order_is_marked(folder, visits):
    with pytest.warns(UserWarning, match="no clear order"):
        assert not folder(*(f"A/{visit}/rest" for visit in visits))["in_order"].any()


def test_numbers_in_unknown_units_are_not_compared(sheet):
    rows = "\nA,post-op 6w,rest,a.jpg\nA,post-op 3m,rest,b.jpg"
    assert sheet(HEADER + rows)["visit"].tolist() == ["post-op 6w", "post-op 3m"]


def test_a_sheets_dates_or_else_its_rows_give_the_order(sheet):
    text = f"{HEADER},date\nA,late,rest,a.jpg,2026-05-01\nA,early,rest,b.jpg,2026-01-01"
    assert sheet(text)["visit"].tolist() == ["early", "late"]
    assert sheet(text, columns={"date": None})["visit"].tolist() == ["late", "early"]


@pytest.mark.parametrize("header", ["is_mirrored", "flipped", "Spiegel"])
def test_yes_and_no_must_be_assigned_and_a_blank_takes_its_visits(sheet, header):
    text = f"{HEADER},{header}\nA,1,rest,a.jpg,y\nA,1,smile,b.jpg,"
    with pytest.raises(InputError, match=f"columns={{'{header}': 'mirrored'}}"):
        sheet(text)
    assert sheet(text, columns={header: "mirrored"})["mirrored"].tolist() == [1, 1]
    assert "mirrored" not in sheet(text, columns={header: "other"})


def test_units_in_headers_are_read_and_other_columns_pass_through(sheet):
    table = sheet(f"{HEADER},Mirrored (y/n),eye_distance_cm,HB,note\nA,1,rest,a.jpg,y,8.5,3,calm")
    expected = {"mirrored": 1, "house_brackmann": 3, "note": "calm", "eye_distance_mm": 85}
    assert table.iloc[0, 4:].to_dict() == expected


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("full_eye_closure", "tight eye closure"),
        ("eyes shut tight", "tight eye closure"),
        ("eyes tightly closed", "tight eye closure"),
        ("gentle eye closure", "eye closure"),
        ("show-bottom-teeth", "show teeth"),
        ("smile showing teeth", "smile"),
    ],
)
def test_similar_tasks_are_told_apart(folder, name, task):
    assert folder(f"A/{name}")[["patient", "task"]].to_numpy().tolist() == [["A", task]]


def test_one_video_holds_the_tasks_between_their_times(sheet):
    rows = "\nA,1,rest,a.mp4,0,2,R\nA,1,smile,a.mp4,0:03.5,1:05,"
    table = sheet(f"{HEADER},Start,End,Affected side{rows}")
    assert table[["start", "end"]].to_numpy().tolist() == [[0, 2], [3.5, 65]]
    assert table["side"][0] == "right"
    rows = "\nA,1,rest,a.mp4,0,2\nA,1,smile,a.mp4,,"  # a smile that starts from rest
    assert sheet(f"{HEADER},start,end{rows}")["task"].tolist() == ["rest", "smile"]


@pytest.mark.parametrize(
    ("headers", "rest", "smile", "message"),
    [
        ("start", "0", "3", "row 2.*'start' and 'end' in seconds"),
        ("start,end", ",", "3,5", "row 2.*'start' and 'end' in seconds"),
        ("start,end", "0,2", "5,3", "row 3: 'end' is '3'; expected a time after 'start'"),
        ("start,duration", "0,2", "3,2", "'duration' .* may time a task"),
        ("onset,offset", "0,2", "3,5", "columns={'onset': 'start'}.*columns={'offset': 'end'}"),
    ],
)
def test_unclear_times_are_refused(sheet, headers, rest, smile, message):
    with pytest.raises(InputError, match=message):
        sheet(f"{HEADER},{headers}\nA,1,rest,a.mp4,{rest}\nA,1,smile,a.mp4,{smile}")


def test_the_known_side_is_read_or_asked_about(sheet):
    text = f"{HEADER},Palsy\nA,1,rest,a.jpg,Lt\nB,1,rest,b.jpg,N/A"
    with pytest.raises(InputError, match=r"columns=\{'Palsy': 'side'\}"):
        sheet(text)
    assert sheet(text, columns={"Palsy": "side"})["side"].fillna("").tolist() == ["left", ""]
    with pytest.raises(InputError, match="row 2: 'side' is 'Right-ish'; expected right, left"):
        sheet(f"{HEADER},side\nA,1,smile,a.mp4,Right-ish")


@pytest.mark.parametrize("header", ["ID,Name", "MRN,Patient"])
def test_people_of_one_surname_stay_apart(sheet, header):
    text = f"{header},visit,task,file\n1,Smith,1,rest,a.jpg\n2,Smith,2,rest,b.jpg"
    number = header.partition(",")[0]
    with pytest.raises(InputError, match=f"columns={{'{number}': "):
        sheet(text)
    assert sheet(text, columns={number: "patient"})["patient"].tolist() == ["1", "2"]
