"""The verdict and the page, from points that the tests place, so that no weights matter."""

import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sklearn_aam import io, palsy
from sklearn_aam.exceptions import InputError
from sklearn_aam.frames import get_landmarks, with_landmarks
from sklearn_aam.palsy._assessment import complete_visits
from sklearn_aam.palsy._corrections import identify
from sklearn_aam.palsy._movements import measure_visits
from sklearn_aam.palsy._readings import load_norms
from sklearn_aam.palsy._tracking import ON_PAGE, Track
from sklearn_aam.schemes import get_scheme

PIXELS_A_MM, BLANK = 2, np.full((400, 400), 128, np.uint8)
BROWS, LIDS, CORNERS = (
    [np.r_[17:22], np.r_[22:27]],
    [([37, 38], [41, 40]), ([44, 43], [46, 47])],
    [[48, 60], [54, 64]],
)
IRISES = {"iris_right_x": 137, "iris_left_x": 263, "iris_right_y": 118, "iris_left_y": 118}
IRISES |= dict.fromkeys(["iris_right_width", "iris_left_width"], 2.25 * 11.77)


def draw(brows=(0, 0), gaps=(9, 9), corners=(0, 0), widening=0):
    """Return an even face whose brows and corners are raised by some mm, right and left."""
    angles = np.linspace(0, np.pi, 17)
    right = {i: complex(-68 * np.cos(angles[i]), 5 + 105 * np.sin(angles[i])) for i in range(9)}
    right |= {17: -54 - 16j, 18: -44 - 21j, 19: -32 - 22j, 20: -21 - 21j, 21: -11 - 18j}
    right |= {27: -1j, 28: 11j, 29: 22j, 30: 33j, 31: -13 + 43j, 32: -6 + 45j, 33: 46j}
    right |= {36: -45, 37: -36, 38: -27, 39: -18, 40: -27, 41: -36}
    right |= {48: -25 + 66j, 49: -16 + 61j, 50: -6 + 58j, 51: 59j, 57: 76j, 58: -7 + 75j}
    right |= {59: -16 + 72j, 60: -22 + 66j, 61: -7 + 65j, 62: 65j, 66: 65.2j, 67: -7 + 65.2j}
    face = np.zeros(68, complex)
    face[list(right)] = list(right.values())
    face[get_scheme(68).mirror[list(right)]] = -face[list(right)].conj()
    for side in 0, 1:
        face[BROWS[side]] -= 1j * brows[side]
        face[CORNERS[side]] -= 1j * corners[side] + widening * (1 - 2 * side)
        for lid, share in zip(LIDS[side], (-0.6, 0.4), strict=True):
            face[lid] += 1j * share * gaps[side] * 8 / 9
    return (PIXELS_A_MM * face + 200 + 120j).view(float).reshape(68, 2)


def tabulate(tasks, **columns):
    table = {"patient": "a", "visit": 1, "task": list(tasks), "image": [BLANK] * len(tasks)}
    return with_landmarks(pd.DataFrame(table | columns), np.array(list(tasks.values())))


def describe(tasks, **columns):
    return palsy.describe_finding(palsy.assess_visits(tabulate(tasks, **columns)).findings.iloc[0])


def examine(strength):
    """Return six tasks, in which the right side has some of the left's strength."""
    moved = np.array([strength, 1])
    return {
        "rest": draw(corners=(6 * strength - 6, 0)),
        "brow raise": draw(brows=9 * moved),
        "eye closure": draw(gaps=7 - 7 * moved),
        "smile": draw(corners=10 * moved),
        "snarl": draw(corners=5 * moved),
        "pucker": draw(corners=3 * moved),
    }


def write(table, path, **options):
    palsy.write_report(palsy.assess_visits(table), path, overwrite=True, **options)
    return path.read_text("utf-8")


@pytest.mark.parametrize(
    ("tasks", "start"),
    [
        ({"rest": draw()}, "Even at rest: brows, eyes, mouth."),
        ({"rest": draw(corners=(-11.5, 0))}, "Right side weaker: mouth. In the healthy range"),
        ({"smile": draw(corners=(12, 0))}, "Left side weaker: mouth."),
        ({"show teeth": draw(corners=(0, 12))}, "Right side weaker: mouth."),
        ({"brow raise": draw(brows=(13, 0))}, "Left side weaker: brows."),
        (
            {"eye closure": draw(gaps=(4, 0))},
            "Right side weaker: eyes. The right eye does not close (4 mm).",
        ),
        ({"tight eye closure": draw(gaps=(0, 8))}, "Left side weaker: eyes. The left eye"),
        (
            {"eye closure": draw(gaps=(3, 3))},
            "The right eye does not close (3 mm). The left eye does not",
        ),
        (
            {"rest": draw(), "smile": draw()},
            "Even at rest: brows, eyes. Too little movement: mouth",
        ),
        ({"rest": draw(), "smile": draw(corners=(9, 9))}, "Even: mouth."),
        ({"rest": draw(), "smile": draw(widening=7)}, "Even: mouth."),
        ({"smile": draw(corners=(9, 9))}, "Even: mouth. Even at rest: brows. Not measured: eyes."),
        ({"rest": draw(gaps=(12, 6))}, "Outside the healthy range: eyes. In the healthy range"),
        (
            {"brow raise": draw(brows=(0, 18)), "smile": draw(corners=(16, 0))},
            "Right side weaker: brows. Left side weaker: mouth.",
        ),
    ],
)
def test_the_headline(tasks, start):
    assert describe(tasks).startswith(start)


def test_no_side_is_named_by_a_slight_sign_that_another_contradicts():
    pictures = {"eye closure": draw(gaps=(2, 0), corners=(0, -6.3))}
    assert palsy.assess_visits(tabulate(pictures)).findings["weak_side"].isna().all()


def test_a_severe_palsy_that_hardly_moves_is_named():
    sagging = draw(corners=(-6, 0))
    tasks = {"rest": sagging, "smile": sagging, "eye closure": draw(gaps=(3.5, 0), corners=(-6, 0))}
    assert describe(tasks).startswith(
        "Right side weaker: eyes, mouth. The right eye does not close"
    )


def test_synkinesis_is_named_on_the_affected_side_only():
    tasks = {"rest": draw(), "smile": draw(gaps=(5, 9), corners=(1, 10))}
    tasks["eye closure"] = draw(gaps=(0, 0), corners=(7, 0))
    text = describe(tasks)
    assert "the right eye narrows 4.0 mm more than the other (smile)" in text
    assert "the right mouth corner rises 7.0 mm more than the other (eye closure)" in text
    assert "Synkinesis" not in describe(tasks, side="left")


def test_synkinesis_is_named_after_the_weakness_has_gone(tmp_path):
    late = tabulate({"rest": draw(), "smile": draw(gaps=(5, 9), corners=(9, 9))}, visit=2)
    findings = palsy.assess_visits(table := pd.concat([tabulate(examine(0)), late])).findings
    assert findings["weak_side"].fillna("").tolist() == ["right", ""]
    assert findings["affected_side"].tolist() == ["right", "right"]
    assert findings["synkinesis"][1] == "the right eye narrows 4.0 mm more than the other (smile)"
    page = write(table, tmp_path / "report.html")
    assert "Worse (smile): the sides differ 4.0 mm more in eye narrowing (synkinesis)" in page
    assert "Corrected points: rest, smile (from the table)." in page


def test_a_blank_in_a_table_is_as_mirrored_as_its_visit():
    tasks = {"rest": draw(), "smile": draw(corners=(0, 12))}
    assert describe(tasks, mirrored=[True, None]).startswith("Left side weaker: mouth.")


def test_the_better_of_two_takes_counts_and_the_other_is_noted():
    takes = [tabulate({"smile": draw(corners=(rise, 0))}) for rise in (12, 5)]
    _, measures, files = palsy.assess_visits(pd.concat(takes))
    height = measures.query("measure == 'mouth corner height'")["difference"].item()
    assert height == pytest.approx(-12)
    assert files["note"].tolist() == ["", "it is left out for another file of its task"]


def test_the_ranges_follow_the_age():
    tables = (palsy.assess_visits(tabulate({"rest": draw()}, age=age)).measures for age in (4, 70))
    child, older = (own.set_index("measure")["healthy_high"]["eye opening"] for own in tables)
    assert child > older


def test_the_iris_is_the_scale_unless_a_distance_is_given():
    table = tabulate({"rest": draw()}, **IRISES)
    _, measures, files = palsy.assess_visits(table)
    assert (files["scale"].item(), files["eye_distance_mm"].item()) == ("iris", pytest.approx(80))
    found = measures.set_index("measure")["left"].filter(regex="opening|reflex")
    np.testing.assert_allclose(found, np.array([9, 4.4, 4.6]) * 80 / 90)
    assert palsy.assess_visits(table, eye_distance_mm=95).files["scale"].item() == "given"
    assert palsy.assess_visits(tabulate({"rest": draw()})).files["scale"].item() == "typical"


def test_the_report_and_the_summary_share_their_numbers():
    table = tabulate({"rest": draw(), "smile": draw(corners=(2, 9))}, neutral=[True, False])
    rise = palsy.assess_visits(table).measures.query("measure == 'corner rise'")
    summary = palsy.summarize_sides(table, eye_distance_mm=90).loc["mouth_corner_height"]
    np.testing.assert_allclose(rise[["right", "left"]].iloc[0], [2, 9])
    np.testing.assert_allclose(summary[["movement_right", "movement_left"]], [2, 9])


@pytest.mark.parametrize(("yaw", "note"), [(17, "the head is turned by 17 degrees"), (0, "")])
def test_a_smile_that_is_made_while_turned_is_not_measured(yaw, note):
    clip = pd.DataFrame({"head_yaw": [0] * 36 + [yaw] * 4})
    track = Track.of(with_landmarks(clip, np.array([draw()] * 36 + [draw(corners=(9, 9))] * 4)))
    table = complete_visits(tabulate({"rest": draw(), "smile": draw()}))
    _, files = measure_visits(table, [track.take([0]), track], load_norms()["turn_slopes"])
    assert (files["note"][1].partition(",")[0], files["measured"][1]) == (note, not note)


@pytest.mark.parametrize(
    ("yaw", "source", "is_measured"),
    [(22, "", False), (22, "a.txt", False), (22, ON_PAGE, True), (40, ON_PAGE, False)],
)
def test_a_turned_face_is_shown_and_counts_once_it_is_checked(yaw, source, is_measured):
    track = Track.of(table := tabulate({"rest": draw()}, head_yaw=yaw))._replace(corrected=source)
    measures, files = measure_visits(complete_visits(table), [track], load_norms()["turn_slopes"])
    assert files["measured"].item() == measures["left"].notna().any() == is_measured
    assert f"turned by {yaw} degrees" in files["note"].item()
    np.testing.assert_allclose(files["landmarks"].item(), draw())


def test_change_is_told_in_words_between_visits_in_a_known_order(tmp_path):
    visits = [tabulate(examine(strength), visit=n) for n, strength in enumerate([0, 1], 1)]
    table = pd.concat(visits).assign(side="left", house_brackmann=["V"] * 6 + ["II"] * 6)
    page = write(table.assign(**{"eFACE static": 80.0}), path := tmp_path / "report.html")
    assert "eFACE static: 80." in page
    assert "Known side: left." in page and "House-Brackmann: II." in page
    assert "check whether the pictures are mirrored" in page
    page = write(table.drop(columns="side"), path)
    assert re.search(
        r"Better \(eye closure\): the right lid moves 7.0 mm more, beyond the \d", page
    )
    assert page.count("✓") > page.count("✗") == 1  # that of the legend
    assert "Worse (eye closure): the right lid moves" in write(pd.concat(visits[::-1]), path)
    assert write(table.assign(in_order=False), path).count("✓") == 1


@pytest.fixture
def clinic(tmp_path):
    """A folder with a blank photograph, and Emotrics' points of a droop beside it."""
    (folder := tmp_path / "visits" / "P01").mkdir(parents=True)
    Image.fromarray(BLANK).save(folder / "rest.png")
    points = "\n".join(f"{x:.1f},{y:.1f}" for x, y in draw(corners=(-10, 0)))
    sections = {"File name": "rest.png", "68 facial Landmarks [x,y]": points}
    sections |= {"Left iris [x,y,r]": "263\n118\n11.77", "Right iris [x,y,r]": "137\n118\n11.77"}
    text = "".join(f"# {title} {{ \n{body}\n# }} \n" for title, body in sections.items())
    (folder / "rest.txt").write_text(text)
    return folder.parent


def test_the_pages_latest_correction_comes_before_other_points(clinic):
    def save(name, time, landmarks, hidden=()):
        entry = {"picture": identify(clinic / "P01/rest.png"), "frame": None}
        entry |= {
            "time": f"2026-03-14T{time}",
            "landmarks": landmarks,
            "irises": None,
            "hidden": hidden,
        }
        text = json.dumps({"palsy-corrections": [entry]})
        (clinic / f"renamed-{name}.json").write_text(text)
        findings, _, files = palsy.assess_visits(palsy.read_visits(clinic))
        return findings["mouth"].item(), files["corrected"].item()

    assert palsy.assess_visits(clinic).files[["corrected", "scale"]].iloc[0].tolist() == [
        "rest.txt",
        "iris",
    ]
    assert save("c", "12:00+05:30", draw(corners=(0, -10)).tolist()) == (
        "left",
        "the report's page",
    )
    assert save("b", "10:00Z", draw().tolist(), ["mouth"])[0] == "not measured"
    assert save("a", "11:00Z", None) == ("right", "rest.txt")
    with pytest.raises(InputError, match=r"renamed-a\.json: cannot be read as corrections"):
        save("a", "11:00Z", [[1, 2]])


def test_a_tools_file_corrects_the_pictures_that_it_names(clinic):
    X = with_landmarks(io.read_frames(clinic), draw(corners=(0, -10))[None])
    io.write_cvat(X, path := clinic / "P01" / "cvat.xml")
    findings, _, files = palsy.assess_visits(clinic, corrections=path)
    assert (findings["weak_side"].item(), files["corrected"].item()) == ("left", "cvat.xml")
    with pytest.warns(UserWarning, match="Corrections are left out.*cvat.xml"):
        palsy.assess_visits(tabulate({"rest": draw()}), corrections=path)
    np.testing.assert_allclose(files["landmarks"].item(), get_landmarks(X)[0], atol=0.01)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright drives the browser")
    if not (path := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        pytest.skip("there is no chromium on the PATH, and CHROMIUM names none")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


def save_corrections(page, folder):
    page.click("#close")
    with page.expect_download() as saving:
        page.click("#save")
    saving.value.save_as(folder / saving.value.suggested_filename)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_point_that_is_dragged_changes_the_next_report(browser, clinic, mirrored):
    before = palsy.assess_visits(clinic, mirrored=mirrored)
    palsy.write_report(before, report := clinic.parent / "report.html", photographs=True)
    page = browser.new_page()
    page.goto(report.as_uri())
    page.click("figure button")
    page.click("[data-view=mouth]")
    boxes = [page.locator("dialog circle:not(.iris)").nth(n).bounding_box() for n in (48, 54)]
    (x, y), (_, level) = ((b["x"] + b["width"] / 2, b["y"] + b["height"] / 2) for b in boxes)
    assert (x > boxes[1]["x"]) == mirrored
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, level, steps=3)
    page.mouse.up()
    page.check("[name=hidden][value=brows]")
    save_corrections(page, clinic)
    findings, _, files = palsy.assess_visits(clinic, mirrored=mirrored)
    assert before.findings["weak_side"].item() == ("left" if mirrored else "right")
    assert findings[["brows", "mouth"]].iloc[0].tolist() == ["not measured", "even at rest"]
    np.testing.assert_allclose(files["landmarks"].item()[48], draw()[48], atol=0.5)


@pytest.mark.parametrize("mirrored", [False, True])
def test_two_clicks_place_a_face_where_none_is_found(browser, clinic, mirrored):
    (clinic / "P01/rest.txt").unlink()
    before = palsy.assess_visits(clinic, mirrored=mirrored)
    palsy.write_report(before, report := clinic.parent / "report.html", photographs=True)
    page = browser.new_page()
    page.goto(report.as_uri())
    assert "not measured: no face" in page.inner_text("figcaption")
    page.click("figure button")
    box = page.locator("dialog image").bounding_box()
    for across in 0.25, 0.75:
        page.mouse.click(box["x"] + across * box["width"], box["y"] + 0.3 * box["height"])
    assert "typical, even face" in page.inner_text("#advice")
    save_corrections(page, clinic)
    files = palsy.assess_visits(clinic, mirrored=mirrored).files
    assert (files["measured"].item(), files["note"].item()) == (True, "")
    points = files["landmarks"].item()
    np.testing.assert_allclose(points[[36, 45]], [[100, 120], [300, 120]], atol=2)
    assert points[8, 1] > 250  # the chin is below the eyes


def test_six_tasks_and_five_visits_fit_a4_and_one_patient_prints_alone(browser, tmp_path):
    table = pd.concat(tabulate(examine(n / 5), visit=f"2026-0{n + 1}-14") for n in range(5))
    table = table.assign(**IRISES, side="right", sunnybrook=40, house_brackmann="IV", eface=60)
    write(pd.concat([table, table.assign(patient="b")]), report := tmp_path / "report.html")
    page = browser.new_page()
    page.goto(report.as_uri())

    def count_sheets():
        return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4")))

    assert count_sheets() == 2
    page.evaluate("() => { window.print = () => {} }")
    page.click("nav a >> nth=1")
    page.click(".print >> nth=1")
    assert count_sheets() == 1
