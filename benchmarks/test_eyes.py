"""Gaze, irises, lids and drooping sides, on people whom the starter has not learnt from."""

import numpy as np
import pandas as pd
from real_faces import TALKING, assert_met, at_least, at_most, rate, rate_fairface, rate_video
from sklearn.metrics import roc_auc_score

from sklearn_aam import facs, load_starter, predict_frames
from sklearn_aam.frames import get_landmarks
from training.splits import HELD_OUT_LONDON

LIDS = np.array([[[37, 38], [41, 40]], [[44, 43], [46, 47]]])  # (side, upper or lower, point)


def test_lids(data_dir, publish):
    codes, results = rate_fairface(data_dir)

    def measure():
        is_lowered = codes["gaze"].str.startswith("down", na=False) & (codes["AU43"] == 0)
        lowered = results["AU43"][is_lowered] > 0
        squeezed = results["AU43"][(codes["AU43"] == 1) & (codes["AU07"] > 0)] > 0
        shut = results["AU43"][(codes["AU43"] == 1) & (codes["AU07"] == 0)] > 0
        winks = results[codes["one_sided"].str.contains("43", na=False)]
        one_eye = (winks[["AU43_right", "AU43_left"]] > 0.5).sum(axis=1) == 1
        glance = rate_video(data_dir, TALKING)[220:269]
        closures = facs.find_events(glance).query("au in ('AU43', 'AU45')")
        return [
            at_most("Lowered gazes read as shut", lowered.mean(), 0.05, Cases=len(lowered)),
            at_most("Closures found in a long glance down", len(closures), 0, Cases=1),
            at_least("Gently shut eyes read as shut", shut.mean(), 0.9, Cases=len(shut)),
            at_least("Squeezed eyes read as shut", squeezed.mean(), 0.9, Cases=len(squeezed)),
            at_least("Winks read with one eye shut", one_eye.mean(), 0.85, Cases=len(winks)),
        ]

    assert_met(publish("eyes_lids", measure))


def test_gaze(data_dir, publish):
    """A face without a gaze gets the median score."""
    from mesh_peer import rate_gaze

    codes, results = rate_fairface(data_dir)
    rows = codes["is_test"] & codes["gaze"].notna()
    coded, yaw, pitch = codes["gaze"][rows], results["gaze_yaw"][rows], results["gaze_pitch"][rows]

    def measure():
        mesh = rate_gaze(data_dir).loc[codes["image"][rows]].set_axis(coded.index)
        scores = {"left": yaw, "right": -yaw, "down": -pitch, "camera": -np.hypot(yaw, pitch)}
        for name, score in scores.items():
            is_contact = name == "camera"
            used = coded.isin([name, "camera"]) | is_contact
            peer = mesh[name] if is_contact else mesh[name] / mesh["camera"]
            ours, theirs = (
                roc_auc_score(coded[used] == name, values.fillna(values.median())[used])
                for values in (score, peer)
            )
            label = "AUC of eye contact" if is_contact else f"AUC of {name} against the camera"
            yield at_least(
                label, ours, max(0.9 if is_contact else 0.95, round(theirs, 3)), Mesh=theirs
            )

    assert_met(publish("eyes_gaze", lambda: list(measure())))


def test_irises(data_dir, publish):
    """Against the pupils that the London Set's authors marked."""
    paths = [data_dir / f"london/neutral_front/{name}_03.jpg" for name in HELD_OUT_LONDON]

    def measure():
        marked = np.array(
            [np.loadtxt(p.with_suffix(".tem"), skiprows=1, max_rows=2) for p in paths]
        )
        found = rate(paths).filter(regex="^iris_.*_[xy]$").to_numpy().reshape(-1, 2, 2)
        spans = np.linalg.norm(marked[:, 0] - marked[:, 1], axis=1)
        errors = np.linalg.norm(found - marked, axis=2).max(axis=1) / spans
        name = "Both irises within 5% of the distance between them"
        return [at_least(name, np.mean(errors <= 0.05), 0.95, Cases=len(paths))]

    assert_met(publish("eyes_irises", measure))


def test_synthetic_palsy(data_dir, publish):
    """Held-out photographs are warped into a droop, or get a painted slit of white."""
    from mesh_peer import mark_fairface

    from training.head import HeadModel
    from training.lids import paint_slit
    from training.warping import Droop, Warper

    faces, _, solids, to_68 = mark_fairface(data_dir)
    warper, rng = Warper(faces, solids, to_68, HeadModel(data_dir)), np.random.default_rng(0)
    is_clear = faces.table["held_out"] & (faces.hidden == 0).all(axis=1) & (faces.trust[:, 0] > 0.6)
    is_clear &= (np.abs(solids.angles) < 15).all(axis=1)

    def warp(row, droop):
        return warper.warp(
            row, 0 * np.nan_to_num(faces.levels[row]), np.ones((2, 2, 1), "f"), rng, droop=droop
        )

    def fit(images):
        results = predict_frames(load_starter(), pd.DataFrame({"image": images}), per_side=True)
        return results, get_landmarks(results) @ [1, 1j]

    def measure_slits():
        rows = np.flatnonzero(is_clear & (faces.table["AU43"] == 1))
        rows = np.r_[rows, np.flatnonzero(is_clear & (faces.table["gaze"] == "down"))[:100]]
        sides, pixels_per_mm = np.arange(len(rows)) % 2, solids.scales[rows] / 10
        made = [warp(row, Droop(side)) for row, side in zip(rows, sides, strict=True)]
        for face, side, scale in zip(made, sides, pixels_per_mm, strict=True):
            paint_slit(face, side, rng.uniform(2, 6) * scale, rng)
        results, shapes = fit([face.image for face in made])
        true, found = (
            np.abs(np.diff(points[:, LIDS].mean(axis=3)))[range(len(rows)), sides, 0]
            for points in (np.array([face.points for face in made]), shapes)
        )
        error = np.nanmean(np.abs(found - true) / pixels_per_mm)
        is_shut = np.where(sides, results["AU43_left"], results["AU43_right"]) > 0.5
        yield at_most("Slits of 2 to 6 mm: error of the gap in mm", error, 1, Cases=len(rows))
        yield at_most("The same: read as shut", is_shut.mean(), 0.05, Cases=len(rows))

    def measure_droops():
        rows = np.flatnonzero(is_clear)[:300]
        sizes = rng.uniform(0.2, 1, (len(rows), 4)) * [1, 0.2, 1, 0.7]
        made = [warp(row, Droop(row % 2, *size)) for row, size in zip(rows, sizes, strict=True)]
        results, after = fit([face.image for face in made])
        found = after - fit([faces.images[row] for row in rows])[1]
        true = np.array([face.points[:68] for face in made]) - faces.shapes[rows]
        for name, right, left in (
            ("brow", range(18, 21), range(23, 26)),
            ("mouth corner", [48], [54]),
        ):
            ours, exact = ((m[:, left] - m[:, right]).mean(axis=1).imag for m in (found, true))
            kept = pd.Series(ours).cov(pd.Series(exact)) / np.var(exact[~np.isnan(ours)], ddof=1)
            yield at_least(f"A drooping {name}: asymmetry kept", kept, 0.85, Cases=len(rows))
        is_lost = results["mouth_hidden"] | ~results["fit_ok"]
        yield at_most(
            "The same: mouth called hidden, or no fit", is_lost.mean(), 0.05, Cases=len(rows)
        )

    assert_met(publish("eyes_palsy", lambda: [*measure_slits(), *measure_droops()]))
