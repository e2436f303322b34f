"""
A pain study
============

From videos, a few annotated keyframes and a sheet of codes to a subject-wise evaluation and PSPI
curves.
"""

# %%
# A lab would bring its own files. Here we draw them: a video of each of seven people, a ``.pts``
# file for every tenth frame, and one sheet of AU levels. An eighth person is the new patient.

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import pyplot

from sklearn_aam import datasets, facs, io, make_au_pipeline, plotting, predict_frames
from sklearn_aam.model_selection import evaluate

scratch = TemporaryDirectory()
study, new_video = Path(scratch.name, "study"), Path(scratch.name, "new.mp4")

drawn, levels = datasets.make_faces(n_subjects=8, n_frames=100, random_state=1)
files = drawn.assign(image=[str(study / f"{name}.mp4") for name in drawn["sequence"]])
files.loc[files["subject"] == "s07", "image"] = str(new_video)
for path, clip in drawn.groupby(files["image"]):
    io.write_video(clip["image"], clip["timestamp"], path)
coded = files[files["subject"] != "s07"]
io.write_pts(coded[coded["frame"] % 10 == 0], study)
io.write_table(coded[["image", "frame"]].join(levels), study / "codes.csv")

# %%
# Load and evaluate
# -----------------
# Files are joined by name and frame number. ``evaluate`` trains the fitter and the predictor anew
# for each fold of people.

X, y = datasets.load_study(study, study / "codes.csv", subject="(.+?)_")
report = evaluate(make_au_pipeline(), X, y, cv=3)
print(report)

# %%

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
plotting.plot_roc_curves(report.y, report.predictions.score, aus=facs.PSPI_AUS, ax=left)
plotting.plot_confusion_matrix(report.y, report.predictions.level, ax=right)
pyplot.show()

# %%
# A new patient
# -------------
# The model is trained on everybody who was coded. The new video needs no landmarks and no box.

model = make_au_pipeline().fit(X, y)
results = predict_frames(model, io.read_frames(new_video))
print(facs.summarize_pain(results).drop(columns="sequence").round(2).to_string())
print(facs.find_events(results)[["au", "onset", "apex", "offset", "peak"]].head())

# %%

# sphinx_gallery_thumbnail_number = 2
figure, (face, course) = pyplot.subplots(
    1, 2, figsize=(10, 4), width_ratios=(1, 2), layout="constrained"
)
plotting.plot_landmarks(results.loc[results["PSPI"].idxmax()], ax=face)
plotting.plot_time_course(results, ["PSPI", *facs.PSPI_AUS], ax=course)
face.set_title("The frame of the highest PSPI")
pyplot.show()

# %%
# An overlay video is the quickest check of a result. This is one of its frames.

overlay = Path(scratch.name, "overlay.mp4")
plotting.write_overlay(results, overlay)
pyplot.imshow(io.read_image(overlay, frame=results["PSPI"].idxmax(), color=True))
pyplot.axis("off")
pyplot.show()

# %%
# Where the model looks
# ---------------------

figure, axes = pyplot.subplots(1, 4, figsize=(10, 3), layout="constrained")
for au, ax in zip([4, 6, 10, 43], axes, strict=True):
    plotting.plot_weights(model, au, ax=ax)
pyplot.show()
scratch.cleanup()
