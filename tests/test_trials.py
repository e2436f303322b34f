"""Trials: the sheet, the tidy table and the stimulus-locked averages."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from sklearn_aam import facs, io, plotting
from sklearn_aam.exceptions import InputError

TRIALS = pd.DataFrame({"condition": ["hot", "warm"], "onset": [1.5, 6.0], "offset": [4.0, 8.0]})


def clip(levels, image="study/P01_heat.mp4", rate=10):
    frames = np.arange(len(levels))
    return pd.DataFrame(
        {"image": image, "frame": frames, "timestamp": frames / rate, "AU04": levels}
    )


@pytest.mark.parametrize(
    "text",
    [
        "condition,onset,offset\nhot,1.5,4\nwarm,6,8\n",
        "onset\tduration\ttrial_type\n1.5\t2.5\thot\n6\t2\twarm\n",
        "Heat study\n\nStimulus;Start (s);End (s)\nhot;1,5;4\n;;\nwarm;6;8\n",
        "Condition,Onset (ms),Duration (ms)\nhot,1500,2500\nwarm,6000,2000\n",
        "CONDITION,Start time,End time\nhot,00:00:01.500,0:04\nwarm,00:00:06,8\n",
    ],
)
def test_sheets_as_people_save_them(text, tmp_path):
    (path := tmp_path / "trials.csv").write_text(text)
    pd.testing.assert_frame_equal(io.read_trials(path).reset_index(drop=True), TRIALS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onset,offset\n1,2\nsoon,4\n", "row 3: 'onset' is 'soon'"),
        ("onset,offset\n3,2\n", "row 2: 'offset' is '2'"),
        ("onset,offset,condition\n1,2,hot\n3,4,Hot\n", "row 3: .* one spelling"),
        ("onset,condition\n3,a\n", "row 2: the trial has no length"),
        ("onset_frame,offset_frame\n3,9\n", "frame_rate="),
        ("subject,onset,offset\nP01,1,2\n,3,4\n", "row 3: 'subject' is empty"),
    ],
)
def test_a_bad_sheet_is_refused(text, message, tmp_path):
    (path := tmp_path / "trials.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        io.read_trials(path)


def test_a_clock_offset_moves_every_trial():
    trials = io.read_trials(TRIALS, clock_offset=-0.5)
    assert trials[["onset", "offset"]].to_numpy().tolist() == [[1, 3.5], [5.5, 7.5]]


def test_measures_equal_those_of_a_fine_grid_at_a_variable_frame_rate():
    random = np.random.default_rng(0)
    ticks = random.integers(20, 60, 300).cumsum()  # milliseconds
    levels = np.where(random.random(300) < 0.2, np.nan, random.integers(0, 4, 300))
    results = clip(levels).assign(timestamp=ticks / 1000).sample(frac=1, random_state=0)
    table = facs.summarize_trials(results, TRIALS)
    fine = np.r_[np.full(ticks[0], np.nan), levels[:-1].repeat(np.diff(ticks))]
    for row in table.itertuples():
        onset, offset = int(1000 * row.onset), int(1000 * row.offset)
        scored, length = pd.Series(fine[onset:offset]).dropna(), row.offset - row.onset
        assert (row.mean, row.peak) == pytest.approx((scored.mean(), scored.max()))
        assert row.area == pytest.approx(scored.mean() * length)
        assert row.time_present == pytest.approx((scored > 0).mean() * length)
        assert row.change == pytest.approx(scored.mean() - np.nanmean(fine[onset - 1000 : onset]))
        assert row.share_scored == pytest.approx(len(scored) / (offset - onset))


def test_head_pose_and_blinks_count_only_while_they_are_seen():
    frames = np.arange(100)
    blinks = np.select([np.isin(frames, [14, 15, 20, 21, 39, 40]), frames >= 60], [1, np.nan])
    results = clip(np.zeros(100)).assign(AU45=blinks, head_yaw=frames, fit_ok=frames // 5 != 5)
    hot, warm = facs.summarize_trials(results, TRIALS).query("au == 'AU04'").itertuples()
    assert (hot.blinks, hot.blinks_per_minute) == pytest.approx((2, 60))
    assert hot.head_yaw == pytest.approx(np.mean([*range(15, 25), *range(30, 40)]))
    assert np.isnan([warm.blinks, warm.blinks_per_minute]).all()


def test_bins_share_out_a_trial_and_keep_its_time_before():
    results = clip(np.arange(100) / 20)
    whole, bins = (facs.summarize_trials(results, TRIALS, bins=length) for length in (None, 1))
    assert bins[["trial", "bin_start", "bin_end"]].to_numpy().tolist() == [
        *([1, 0, 1], [1, 1, 2], [1, 2, 2.5], [2, 0, 1], [2, 1, 2])
    ]
    np.testing.assert_allclose(bins.groupby("trial")["area"].sum(), whole["area"])
    np.testing.assert_allclose(bins["change"], np.array([10, 20, 27.5, 10, 20]) / 20)


def test_conditions_count_each_subject_once_and_show_what_is_missing():
    levels = {"a1": 1, "a2": 3, "b1": 2.5, "c1": 3, "d1": np.nan}
    clips = (
        clip(np.full(100, n), f"{name}.mp4").assign(subject=name[0]) for name, n in levels.items()
    )
    hot = facs.summarize_conditions(facs.summarize_trials(pd.concat(clips), TRIALS)).iloc[0]
    assert hot[["n_subjects", "n_trials", "mean", "share_missing"]].tolist() == [3, 5, 2.5, 0.25]
    expected = stats.ttest_1samp([2, 2.5, 3], 0).confidence_interval()
    assert (hot["low"], hot["high"]) == pytest.approx(expected)


def test_lost_frames_never_read_as_rest():
    levels = np.r_[np.zeros(20), np.full(80, 3.0)]
    assert facs.summarize_trials(clip(levels), TRIALS)["latency"].tolist() == [0.5, 0]
    is_lost = np.isin(np.arange(100), [*range(18, 25), *range(55, 85)])
    failed = clip(np.where(is_lost, 0, levels)).assign(fit_ok=~is_lost)
    for results in failed, clip(np.where(is_lost, np.nan, levels)), clip(levels)[~is_lost]:
        first, second = facs.summarize_trials(results, TRIALS).to_dict("records")
        assert (first["mean"], first["share_scored"]) == pytest.approx((2.5, 0.72))
        assert np.isnan(first["latency"])
        assert second["share_scored"] == 0
        assert np.isnan([second[name] for name in ("mean", "peak", "area", "time_present")]).all()


@pytest.mark.parametrize(
    "names",
    [
        {"image": ["p02_heat", "study\\P01_heat.MP4"]},
        {"subject": ["P02", "p01"]},
        {"subject": ["second", "first"], "image": ["P02_heat.mp4", "P01_heat.mp4"]},
    ],
)
def test_trials_find_their_recordings_together_or_file_by_file(names):
    clips = [clip(np.full(100, n), f"/data/study/P0{n}_heat.mp4") for n in (1, 2)]
    trials = TRIALS.assign(**names, rating=[7, 3])
    table = facs.summarize_trials(pd.concat(clips), trials)
    assert table[["condition", "rating", "mean"]].to_numpy().tolist() == [
        ["warm", 3, 1],
        ["hot", 7, 2],
    ]
    apart = [facs.summarize_trials(one, trials, unmatched="ignore") for one in clips]
    pd.testing.assert_frame_equal(pd.concat(apart, ignore_index=True), table)


def test_trials_that_fit_badly_are_reported():
    results = clip(np.zeros(100))
    with pytest.raises(InputError, match="fits no recording"):
        facs.summarize_trials(results, TRIALS.assign(subject="P0"))
    with pytest.warns(UserWarning, match=r"Row 1 of the trials \(P02\) fits no recording"):
        facs.summarize_trials(results, TRIALS.assign(subject=["P01", "P02"]))
    two = pd.concat([results, results.assign(image="study/P01_cold.mp4")])
    with pytest.raises(InputError, match="name its video in full"):
        facs.summarize_trials(two, TRIALS.assign(subject="P01"))
    with pytest.raises(InputError, match="milliseconds"):
        facs.summarize_trials(results, TRIALS.assign(onset=1500, offset=4000))
    with pytest.raises(InputError, match="timestamps"):
        facs.summarize_trials(results.drop(columns="timestamp"), TRIALS)


def test_the_plot_counts_each_subject_once():
    levels = {"a1": 1, "a2": 3, "b1": 2.5, "c1": 3}
    curves = pd.concat(
        facs.average_trials(
            clip(np.full(100, level), f"{name}.mp4").assign(subject=name[0]),
            TRIALS.assign(condition=["_$5 or $10", "warm"]),
        )
        for name, level in levels.items()
    )
    figure = plotting.plot_trials(curves, figure=Figure())
    ax = figure.axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2.5)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    expected = stats.ttest_1samp([2, 2.5, 3], 0).confidence_interval()
    np.testing.assert_allclose([band.min(), band.max()], expected)
    assert ax.get_ylim()[1] > band.max()
    two = curves[curves["subject"] != "b"].assign(level=lambda curves: curves["level"] / 2)
    assert plotting.plot_trials(two, figure=Figure()).axes[0].get_ylim()[1] == pytest.approx(2.5)
    assert [line.get_xdata().max() for line in ax.lines[:2]] == pytest.approx([2.5, 2], abs=0.04)
    assert figure.legends[0].get_texts()[0].get_text() == "_$5 or $10 (n = 3)"
