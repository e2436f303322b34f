import json

import numpy as np
import pandas as pd
import pytest

from sklearn_aam import io
from sklearn_aam.exceptions import FileError
from sklearn_aam.frames import BOX_COLUMNS, get_landmarks

SHAPE = [[4, 6], [30, 3], [20, 24]]  # in an image 40 wide and 30 high
YX = {"points": [[6, 4], [3, 30], [24, 20]]}
MARKS = [{"point": point} for point in YX["points"]]
COCO = {
    "images": [{"id": 7, "file_name": "a.png"}],
    "annotations": [{"image_id": 7, "keypoints": [4, 6, 2, 30, 3, 1, 20, 24, 2]}],
}
DLIB = """<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images><image file='a.png'>
<box top='1' left='2' width='5' height='5' ignore='1'/>
<box top='1' left='2' width='30' height='25'>
<part name='02' x='20' y='24'/><part name='00' x='4' y='6'/><part name='01' x='30' y='3'/>
</box></image></images></dataset>"""
SKELETON = """<skeleton label="face"{}><points label="2" points="30,3" outside="0" keyframe="1"/>
<points label="1" points="4,6"/><points label="3" points="20,24"/></skeleton>"""
OPENFACE = """frame, face_id, timestamp, confidence, success, x_0, x_1, x_2, y_0, y_1, y_2, \
X_0, Y_0, Z_0, AU12_r\n1, 0, 0.000, 0.98, 1, 4.0, 30.0, 20.0, 6.0, 3.0, 24.0, 9, 9, 9, 1.25\n"""
PYFEAT = """FaceScore,x_0,x_1,x_2,y_0,y_1,y_2,AU12,neutral,input,frame
0.99,4,30,20,6,3,24,0.75,0.2,a.mp4,0\n"""
FILES = {
    "a.pts": "version: 1\nn_points: 3\n{\n5 7\n31 4\n21 25\n}\n",
    "b.PTS": "\ufeffversion: 1.0\r\nn_points:  3 \r\nid\r\n{\r\n5,0\t7\r\n31,4\r\n\r\n21 25 \r\n}",
    "1.ljson": json.dumps({"version": 1, "groups": [{"landmarks": MARKS}]}),
    "2.ljson": json.dumps({"version": 2, "labels": [], "landmarks": YX}),
    "3.ljson": json.dumps({"version": 3, "groups": {"LJSON": {"landmarks": YX}}}),
    "a.asf": "# c\n3\n\n0 4 0.1 0.2 0 0 1\n0 4 0.75 0.1 1 0 2 0 0 0\n0 4 0.5 0.8 2 1 2\n\na.bmp\n",
    "a.tem": "3\n4\t6\n30\t3\n20\t24\n1\n0\n2\n0 1\n",
    "a.txt": "   4.0e+00   6.0e+00\n 30 3\n20 24\n",
    "a.tps": "LM=3\n4 24\n30 27\n20 6\nCURVES=1\nPOINTS=1\n9 9\nIMAGE=a.png\nID=0\nSCALE=0.5\n",
    "negated.tps": "lm=3\n4 -6\n30 -3\n20 -24\nID=a\n",
    "dlib.xml": DLIB,
    "coco.json": json.dumps(COCO),
    "points.xml": """<annotations><image name="a.png"><points points="4,6;30,3;20,24"/></image>
        </annotations>""",
    "skeleton.xml": f'<annotations><image name="a.png">{SKELETON.format("")}</image></annotations>',
    "openface.csv": OPENFACE,
    "pyfeat.csv": PYFEAT,
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_one_convention(tmp_path, write, name):
    write(tmp_path / "a.png")
    np.testing.assert_allclose(io.read_landmarks(write(tmp_path / name, FILES[name])), SHAPE)


@pytest.mark.parametrize(
    ("name", "point", "missing"),
    [
        ("2.ljson", "[3, 30]", "[null, null]"),
        ("a.tps", "30 27", "-1 -1"),
        ("dlib.xml", "<part name='01' x='30' y='3'/>", ""),
        ("coco.json", "30, 3, 1", "0, 0, 0"),
        ("skeleton.xml", 'outside="0"', 'outside="1"'),
    ],
)
def test_a_missing_point_is_nan_and_the_others_keep_their_places(
    tmp_path, write, name, point, missing
):
    write(tmp_path / "a.png")
    shape = io.read_landmarks(write(tmp_path / name, FILES[name].replace(point, missing)))
    np.testing.assert_array_equal(shape, [SHAPE[0], [np.nan, np.nan], SHAPE[2]])


@pytest.mark.parametrize("name", ["a.asf", "a.tps"])
def test_the_image_size_is_never_guessed(tmp_path, write, name):
    path = write(tmp_path / name, FILES[name])
    with pytest.raises(FileError, match="image_size"):
        io.read_landmarks(path)
    np.testing.assert_allclose(io.read_landmarks(path, image_size=(40, 30)), SHAPE)


def test_the_pts_origin_is_an_option(tmp_path, write):
    path = write(tmp_path / "a.pts", FILES["a.pts"])
    np.testing.assert_array_equal(io.read_landmarks(path, pts_origin=0) - 1, SHAPE)


def test_dlib_gives_paths_boxes_and_unpadded_names_in_numeric_order(tmp_path, write):
    X = io.read_frames(write(tmp_path / "a.xml", DLIB))
    assert X["image"].tolist() == [str(tmp_path / "a.png")]
    assert X[BOX_COLUMNS].to_numpy().tolist() == [[2, 1, 31, 25]]
    parts = "".join(f"<part name='{i}' x='{i}' y='0'/>" for i in sorted(map(str, range(3, 12))))
    text = DLIB.replace("name='0", "name='").replace("</box>", f"{parts}</box>")
    assert io.read_landmarks(write(tmp_path / "b.xml", text))[3:, 0].tolist() == [*range(3, 12)]


def test_a_cvat_track_gives_only_its_keyframes(tmp_path, write):
    text = f"""<annotations><meta><task><source>a.mp4</source></task></meta><track>
        <points frame="2" keyframe="1" outside="0" points="4,6;30,3;20,24"/>
        <points frame="3" keyframe="0" outside="0" points="4,6;30,3;20,24"/>
        <points frame="4" keyframe="1" outside="1" points="4,6;30,3;20,24"/></track>
        <track>{SKELETON.format(' frame="9"')}</track></annotations>"""
    X = io.read_frames(write(tmp_path / "a.xml", text))
    assert X["frame"].tolist() == [2, 9]
    assert get_landmarks(X).tolist() == [SHAPE, SHAPE]
    with pytest.raises(FileError, match="holds 2 faces"):
        io.read_landmarks(tmp_path / "a.xml")


def test_openface_gives_one_table_with_either_separator_and_failed_rows_are_nan(tmp_path, write):
    text = OPENFACE + "2, 0, 0.040, 0.00, 0" + ", 0.0" * 10 + "\n"
    X = io.read_frames(write(tmp_path / "a.csv", text))
    pd.testing.assert_frame_equal(
        X, io.read_frames(write(tmp_path / "a.csv", text.replace(" ", "")))
    )
    assert X[["sequence", "frame", "fit_ok"]].to_numpy().tolist() == [
        ["a", 0, True],
        ["a", 1, False],
    ]
    assert X.loc[0, "AU12_r"] == 1.25
    assert X.loc[1, ["x_0", "y_2", "AU12_r"]].isna().all()


def test_pyfeats_neutral_probability_is_not_taken_for_a_face_at_rest(tmp_path, write):
    X = io.read_frames(write(tmp_path / "a.csv", PYFEAT + ",,,,,,,,,a.mp4,1\n"))
    assert "neutral" not in X
    assert X["fit_ok"].tolist() == [True, False]
    with pytest.raises(FileError, match="one face in each frame"):
        io.read_frames(write(tmp_path / "a.csv", PYFEAT + PYFEAT.splitlines()[1]))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.pts", FILES["a.pts"].replace("31 4\n", ""), "declares 3 points but has 2"),
        ("a.pts", FILES["a.pts"][:-4], "between { and }"),
        ("a.pts", FILES["a.pts"].replace("31 4", "31 x"), "point 1 should be two numbers"),
        ("a.pts", FILES["a.pts"].replace("31 4", "31 inf"), "infinite"),
        ("a.pts", FILES["a.pts"].replace(": 3", ": 999999999"), "limit is 2,000"),
        ("a.pts", "#" * (16 * 2**20 + 1), "limit is 16,777,216"),
        ("a.tem", "3\n4 6\n30 3\n20 2", "number of curves"),
        ("a.ljson", '{"version": 4}', "version is 4"),
        ("a.xml", DLIB.replace("'01'", "'99999999999'"), "limit is 2,000"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><dataset>&e;</dataset>', "entities"),
        ("a.xml", "<svg/>", "neither"),
        ("a.doc", "", "ends in .pts"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_files_name_themselves_and_the_cause(tmp_path, write, name, text, cause):
    with pytest.raises(FileError, match=f"{name}.*{cause}"):
        io.read_landmarks(write(tmp_path / name, text))


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_refused_with_our_error_or_still_gives_a_shape(tmp_path, write, name):
    write(tmp_path / "a.png")
    content, rng, path = FILES[name].encode(), np.random.default_rng(0), tmp_path / name
    garbled = [
        np.where(rng.random(len(content)) < 0.02, rng.integers(128), [*content]) for _ in range(25)
    ]
    cut = [content[:end] for end in rng.integers(len(content), size=15)]
    n_refused = 0
    for damaged in [*cut, *(bytes(values.tolist()) for values in garbled), rng.bytes(300)]:
        path.write_bytes(damaged)
        try:
            assert io.read_landmarks(path).shape[1] == 2
        except FileError as error:
            assert name in str(error)
            n_refused += 1
    assert n_refused > 10


@pytest.mark.parametrize("name", [n for n in FILES if not n.endswith((".txt", ".tps", ".csv"))])
def test_a_truncated_file_never_gives_other_points(tmp_path, write, name):
    write(tmp_path / "a.png")
    for end in range(len(FILES[name])):
        try:
            shape = io.read_landmarks(write(tmp_path / name, FILES[name][:end]))
        except FileError:
            continue
        np.testing.assert_allclose(shape, SHAPE)


@pytest.mark.parametrize(("last", "first_x"), [(67, np.nan), (68, 1)])
def test_points_do_not_slide_when_no_face_has_the_first(tmp_path, write, last, first_x):
    parts = "".join(f"<part name='{i:02d}' x='{i}' y='0'/>" for i in range(1, last + 1))
    text = DLIB[: DLIB.index("<part")] + parts + DLIB[DLIB.index("</box>") :]
    shape = io.read_landmarks(write(tmp_path / "a.xml", text))
    assert len(shape) == 68
    np.testing.assert_array_equal(shape[[0, -1], 0], [first_x, last])
