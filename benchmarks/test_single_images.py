"""The default fitter on single images of people that the starter has not seen. Shares are in %."""

import numpy as np
import pandas as pd
import pytest
import skimage.data
from PIL import Image
from shared_data import load_one_sided, subject_folds, unseen_view
from sklearn.datasets import load_sample_images

from sklearn_aam import AAMFitter, datasets, io, palsy
from sklearn_aam._geometry.procrustes import to_complex
from sklearn_aam.frames import BOX_COLUMNS, get_landmarks
from sklearn_aam.metrics import landmark_error
from sklearn_aam.schemes import get_scheme
from training.splits import HELD_OUT_LONDON, is_held_out

IMM = get_scheme("imm-58")
EYES, MOUTH = np.r_[IMM.regions["right_eye"], IMM.regions["left_eye"]], IMM.regions["outer_lips"]
EYE_DISTANCE_MM = 90


@pytest.fixture(scope="module")
def imm(data_dir):
    X = datasets.load_imm(data_dir / "imm")[0]
    return X.assign(path=X["image"], image=[io.read_image(path) for path in X["image"]])


@pytest.fixture(scope="module")
def starter():
    return AAMFitter().fit(pd.DataFrame({"image": ["none is read"]}))


@pytest.fixture(scope="module")
def fitters(starter, imm):
    """The starter, and a fitter without it that has not seen the last third of IMM's people."""
    own = AAMFitter(pretrained=False).fit(imm[list(subject_folds(imm, 3))[-1][0]])
    return {"Starter": starter, "pretrained=False": own}


@pytest.fixture(scope="module")
def new_people(imm):
    return imm[list(subject_folds(imm, 3))[-1][1]]


@pytest.fixture(scope="module")
def fairface(data_dir, starter):
    """The fits of the held-out part of `wide`, and of `test`, beside their codes."""
    wide, test = (pd.read_csv(data_dir / "fairface" / f"{name}.csv") for name in ("wide", "test"))
    codes = pd.concat([wide[wide["image"].map(is_held_out)], test], ignore_index=True)
    fitted = starter.transform(pd.DataFrame({"image": data_dir / "fairface" / codes["image"]}))
    is_central = np.abs(to_complex(get_landmarks(fitted)).mean(axis=1) - (160 + 160j)) < 60
    return codes, fitted.assign(is_right=is_central)


def find_right_fits(truth, fitter, X):
    """Tell which fits have the corners of IMM's eyes and mouth within 15% of the eye distance."""
    corners = [
        to_complex(shapes)[:, [*scheme.eye_corners, *scheme.mouth_corners]]
        for shapes, scheme in [
            (truth, IMM),
            (get_landmarks(fitter.transform(X)), fitter.model_.scheme),
        ]
    ]
    errors = np.abs(corners[0] - corners[1]).mean(axis=1)
    return errors < 0.15 * np.abs(corners[0][:, 0] - corners[0][:, 1])


def test_every_age_and_group(publish, fairface):
    codes, fitted = fairface
    wide = codes.assign(is_right=fitted["is_right"])[codes["image"].str.startswith("wide")]
    ages = wide["age"].replace({"60-69": "60 and over", "more than 70": "60 and over"})

    def measure():
        parts = [("All", wide), *wide.groupby(ages), *wide.groupby("group")]
        return [
            {"People": name, "Pictures": len(part), "Fitted": 100 * part["is_right"].mean()}
            for name, part in parts
        ]

    table = publish("single_groups", measure)
    assert table["Fitted"][0] >= 97
    assert table["Fitted"].min() >= 92  # most failures are profiles, of which a group has few


def test_turned_and_cut_faces(publish, fitters, new_people):
    def turn(image, shape, n_turns):
        for _ in range(n_turns):
            image, shape = np.rot90(image), shape[:, ::-1] * [1, -1] + [0, image.shape[1] - 1]
        return image, shape

    def cut(image, shape):
        margin = 0.08 * np.ptp(shape, axis=0)
        (left, top), (right, bottom) = np.array([shape.min(0) + margin, shape.max(0) - margin], int)
        return image[top:bottom, left:right], shape - [left, top]

    faces = list(zip(new_people["image"], get_landmarks(new_people), strict=True))
    cases = {
        "Turned by 90°": [turn(*face, 1 + 2 * (i % 2)) for i, face in enumerate(faces)],
        "Turned by 180°": [turn(*face, 2) for face in faces],
        "Cut by 8% a side": [cut(*face) for face in faces],
    }

    def measure():
        for case, pairs in cases.items():
            X = pd.DataFrame({"image": [image for image, _ in pairs]})
            truth = np.array([shape for _, shape in pairs])
            boxes = pd.DataFrame(np.hstack([truth.min(1), truth.max(1)]), columns=BOX_COLUMNS)
            yield {"Faces": case} | {
                name + suffix: 100 * find_right_fits(truth, fitter, table).mean()
                for name, fitter in fitters.items()
                for suffix, table in [("", X), (", with a box", X.join(boxes))]
            }

    table = publish("single_turned_and_cut", lambda: list(measure())).set_index("Faces")
    assert (table.filter(like="Starter") >= 95).all(axis=None)
    assert (table[:2] >= 95).all(axis=None)
    assert (table >= 65).all(axis=None)


def test_faceless_pictures(publish, starter):
    """Random parts of pictures that no network learnt from, at every quarter turn.

    Two thresholds, for tiny and for tilted faces, were set after seeing these.
    """
    names = "rocket", "horse", "logo", "microaneurysms", "shepp_logan_phantom"
    scenes = [*load_sample_images().images, skimage.data.stereo_motorcycle()[0]]
    scenes = [io.read_image(s) for s in [*scenes, *(getattr(skimage.data, n)() for n in names)]]
    rng, parts = np.random.default_rng(0), []
    for i in range(600):
        scene = scenes[i % len(scenes)]
        size = (scene.shape[:2] * rng.uniform(0.35, 1, 2)).astype(int)
        top, left = rng.integers(scene.shape[:2] - size + 1)
        parts.append(np.rot90(scene[top : top + size[0], left : left + size[1]], rng.integers(4)))

    def measure():
        passed = starter.transform(pd.DataFrame({"image": parts}))["fit_ok"]
        return [{"Pictures": len(parts), "Passed": 100 * passed.mean()}]

    assert publish("single_faceless", measure)["Passed"][0] < 0.5


def test_eyes_and_mouth_beside_the_mesh(publish, data_dir, starter, imm):
    """Each IMM point is read off each tracker by the same linear map, learnt on other people."""
    pytest.importorskip("ai_edge_litert")
    from training.face_mesh import NEAR_68, FaceMesh

    truth, wanted = to_complex(get_landmarks(imm)), np.r_[EYES, MOUTH]
    spans = np.abs(truth[:, IMM.eye_corners[0]] - truth[:, IMM.eye_corners[1]])[:, None]

    def mapped_error(points):
        errors = np.empty((len(imm), len(wanted)))
        for train, test in subject_folds(imm, 3):
            for k, point in enumerate(wanted):
                gaps = (points - truth[:, [point]]) / spans
                near = gaps[:, np.argsort(np.abs(gaps[train]).mean(axis=0))[:6]]
                gram = (near[train].conj().T @ near[train]).real + 1e-3 * np.eye(6)
                weights = np.linalg.solve(gram, np.ones(6))
                errors[test, k] = np.abs(near[test] @ weights / weights.sum())
        return 100 * errors.mean()

    def measure():
        mesh = FaceMesh(data_dir)
        theirs = np.array(
            [mesh.fit(Image.open(path).convert("RGB")).points for path in imm["path"]]
        )
        ours = to_complex(get_landmarks(starter.transform(imm)))
        trackers = {
            "Starter": ours,
            "Mesh, 68 points": theirs[:, NEAR_68],
            "Mesh, all points": theirs,
        }
        return [
            {"Tracker": name, "Error": mapped_error(points)} for name, points in trackers.items()
        ]

    errors = publish("single_eyes_and_mouth", measure)["Error"]
    assert errors[0] <= 1.1 * errors[1]


def test_hidden_regions(publish, data_dir, fairface, fitters, new_people):
    """A region gives NaN if it is judged hidden, or if the fit fails."""
    codes, fitted = fairface

    def gives_nan(table, region):
        return table[f"{region}_hidden"] | ~table["fit_ok"]

    def paste(image, shape, points, is_dark):
        margin, covered = 0.2 * to_complex(shape).std(), image.copy()
        low, high = (
            (shape[points].min(0) - margin).astype(int),
            (shape[points].max(0) + margin).astype(int),
        )
        covered[low[1] : high[1], low[0] : high[0]] = (
            15 if is_dark else np.median(image[low[1] : high[1], low[0] : high[0]])
        )
        return covered

    def row(name, hidden, visible):
        shares = {"Hidden, NaN": 100 * hidden.mean(), "Visible, NaN": 100 * visible.mean()}
        return {"Covers": name, "Hidden": len(hidden), "Visible": len(visible)} | shares

    def measure():
        for region in "eyes", "mouth", "brows":
            is_nan, coded = gives_nan(fitted, region), codes[f"{region}_hidden"]
            yield row(f"FairFace, {region}", is_nan[coded == 1], is_nan[coded == 0])
        faces = list(zip(new_people["image"], get_landmarks(new_people), strict=True))
        for cover, points, region, other in [
            ("Sunglasses", EYES, "eyes", "mouth"),
            ("Eye patch", EYES[:8], "eyes", "mouth"),
            ("Skin on the mouth", MOUTH, "mouth", "eyes"),
        ]:
            X = pd.DataFrame({"image": [paste(*face, points, region == "eyes") for face in faces]})
            for name, fitter in fitters.items():
                table = fitter.transform(X)
                yield row(
                    f"{cover}, pasted; {name}", gives_nan(table, region), gives_nan(table, other)
                )
        facs = pd.read_csv(data_dir / "fairface" / "facs.csv", index_col="image")
        coded = facs["brows_hidden"].reindex(codes["image"]).to_numpy()
        is_nan = gives_nan(fitted, "brows")
        yield row("FairFace, brows, by the FACS protocol", is_nan[coded == 1], is_nan[coded == 0])

    table = publish("single_hidden", lambda: list(measure()))
    assert table["Hidden, NaN"][:2].mean() >= 70
    assert (table["Visible, NaN"][:2] <= 5).all()
    assert (table["Hidden, NaN"][3:] >= 80).all()


def test_shut_eyes(publish, fairface):
    codes, fitted = fairface

    def measure():
        sides = palsy.measure_sides(fitted, eye_distance_mm=EYE_DISTANCE_MM, max_yaw=90)
        opening = sides[["eye_opening_right", "eye_opening_left"]].mean(axis=1)
        parts = {"Shut": opening[codes["AU43"] == 1], "Open": opening[codes["AU43"] == 0]}
        return [
            {
                "Eyes": name,
                "Faces": part.count(),
                "Mean (mm)": part.mean(),
                "Median (mm)": part.median(),
            }
            for name, part in parts.items()
        ]

    shut, opened = publish("single_shut_eyes", measure)["Median (mm)"]
    assert shut < 1.5
    assert opened > 6


def test_one_sided_movement(publish, data_dir, starter):
    """Synthetic clips. The slope is 1 if all of each left-right difference is kept."""
    X = load_one_sided(data_dir)[0]
    X = X[X["subject"].str[1:].isin(HELD_OUT_LONDON)]

    def differences(table):
        sides = palsy.measure_sides(table, max_yaw=90)
        names = "brow_height", "eye_opening", "mouth_corner_height"
        found = pd.DataFrame(
            {name: sides[f"{name}_left"] - sides[f"{name}_right"] for name in names}
        )
        return found - found.groupby(X["subject"]).transform("mean")

    def measure():
        true, fitted = differences(X), differences(starter.transform(unseen_view(X)))
        return [
            {"Difference": name, "Kept": 100 * true[name].cov(fitted[name]) / true[name].var()}
            for name in true
        ]

    assert (publish("single_one_sided", measure)["Kept"] >= 85).all()


def test_few_annotations(publish, imm):
    """Errors over IMM's 58 points, in percent of the eye distance."""

    def measure():
        for n_photographs, pretrained in (
            (3, True),
            (10, True),
            (120, True),
            (10, False),
            (120, False),
        ):
            errors = []
            for fold, (train, test) in enumerate(subject_folds(imm, 3)):
                annotated = imm[train].sample(n_photographs, random_state=fold)
                fitted = AAMFitter(pretrained=pretrained).fit(annotated).transform(imm[test])
                errors += list(100 * landmark_error(imm[test], fitted))
            yield {
                "Annotated": n_photographs,
                "pretrained": pretrained,
                "Error": np.nanmean(errors),
                "Failed": np.isnan(errors).sum(),
            }

    _, few, many, few_alone, many_alone = publish("single_few", lambda: list(measure()))["Error"]
    assert few < min(few_alone, 1.15 * many_alone)
    assert many < 1.02 * many_alone


def test_head_pose(publish, data_dir, starter):
    """Against GENKI's labels, whose signs are its own; the London Set's people sit level."""
    labels = pd.read_csv(data_dir / "genki" / "labels.csv")[:400]
    london = [data_dir / "london" / "neutral_front" / f"{name}_03.jpg" for name in HELD_OUT_LONDON]

    def measure():
        paths = data_dir / "genki" / labels["image"]
        fitted, level = (starter.transform(pd.DataFrame({"image": p})) for p in (paths, london))
        return [
            {
                "Angle": angle,
                "Correlation with GENKI": abs(
                    fitted[f"head_{angle}"].corr(labels[angle], "spearman")
                ),
                "Mean on London (degrees)": level[f"head_{angle}"].mean(),
                "Spread on London (degrees)": level[f"head_{angle}"].std(),
            }
            for angle in ("roll", "yaw", "pitch")
        ]

    assert (publish("single_head_pose", measure)["Mean on London (degrees)"].abs() < 4).all()
