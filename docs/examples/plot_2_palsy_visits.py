"""
Two visits to a palsy clinic
============================

From photographs of two visits to a comparison of the left with the right. None of these measures
is a validated clinical grade.
"""

# %%
# The model learns from other people, whose faces are symmetric and whose AUs are coded for the
# whole face.

from matplotlib import pyplot

from sklearn_aam import datasets, make_au_pipeline, palsy, plotting, predict_frames

X, y = datasets.make_faces(n_subjects=8, random_state=0)
model = make_au_pipeline().fit(X, y)

# %%
# The patient's left side is weak at the first visit, and has recovered at the second. Each visit
# has three photographs: at rest, with raised brows, and smiling. In a clinic, this table would
# come from ``io.read_frames`` and a sheet with the same three columns.

clips, visits = {}, {}
for visit, weak_side in ("before", "left"), ("after", None):
    clip, levels = datasets.make_faces(1, 100, weak_side=weak_side, image_size=240, random_state=4)
    clips[visit] = clip[["image", "subject", "sequence", "frame", "timestamp"]]
    photographs = clip.loc[[0, levels["AU02"].idxmax(), levels["AU12"].idxmax()]]
    visits[visit] = model[0].transform(photographs[["image", "subject", "neutral"]])

figure, rows = pyplot.subplots(2, 3, figsize=(7.5, 5.4), layout="constrained")
for (visit, fitted), axes in zip(visits.items(), rows, strict=True):
    for position, (pose, ax) in enumerate(zip(["rest", "brows", "smile"], axes, strict=True)):
        plotting.plot_landmarks(fitted.iloc[position], ax=ax).set_title(f"{visit}: {pose}")
pyplot.show()

# %%
# Distances and angles
# --------------------
# Movement is in millimetres, given the distance between the outer eye corners, and the smile's
# angle in degrees. A photograph with a turned head is left out, and counted in ``n_turned``.

comparison = palsy.compare_visits(visits["before"], visits["after"], eye_distance_mm=90)
shown = ["movement_right", "movement_left", "n_turned"]
print(comparison.loc["s00", (["before", "after"], shown)].round(1).to_string())

# %%
# AUs on each side
# ----------------
# The same model scores each half of the face, here in a video of each visit.

results = {visit: predict_frames(model, clip, per_side=True) for visit, clip in clips.items()}
figure, (course, sides) = pyplot.subplots(
    1, 2, figsize=(10, 3.8), width_ratios=(2, 1), layout="constrained"
)
plotting.plot_time_course(results["before"], [2, 4, 6, 12], per_side=True, ax=course)
course.set_title("The first visit", loc="left")
for visit, table in results.items():
    plotting.plot_left_right(table, 12, ax=sides).collections[-1].set_label(visit)
    print(visit, palsy.find_weak_side(table)[["weak_side", "ratio"]].round(2).iloc[0].to_dict())
sides.legend()
pyplot.show()
