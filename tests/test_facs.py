"""Smoothing, events and the pain score."""

from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d, grey_opening, minimum_filter1d
from scipy.special import ndtr

from sklearn_aam import facs
from sklearn_aam.exceptions import InputError
from sklearn_aam.facs._pain import tabulate_pain
from sklearn_aam.facs._time import make_clock
from sklearn_aam.facs._windows import average, hold
from sklearn_aam.metrics import Predictions


def clip(times, sequence="a", **columns):
    return pd.DataFrame(
        {"sequence": sequence, "frame": range(len(times)), "timestamp": times, **columns}
    )


def test_events_name_the_faces_that_only_boxes_tell_apart():
    X = pd.concat(
        clip([0, 0.04, 0.08], box_left=left, box_top=0, box_right=left + 50, box_bottom=50, AU12=au)
        for left, au in [(0, [2, 0, 0]), (100, [0, 0, 4])]
    )
    assert facs.find_events(X)[["face", "peak"]].to_numpy().tolist() == [[0, 2], [1, 4]]


def test_smoothing_agrees_with_scipy_at_a_steady_rate():
    values = np.random.default_rng(0).normal(size=(60, 3))
    X = clip(np.arange(60) / 25)
    expected = gaussian_filter1d(values, 2, axis=0, radius=6)[6:-6]
    np.testing.assert_allclose(facs.smooth(values, X, 0.08)[6:-6], expected)


def test_no_frame_rate_is_assumed():
    X = clip([np.nan] * 4, AU12=[0, 3, 3, 0])
    with pytest.warns(UserWarning, match="no 'timestamp'"):
        assert facs.smooth(X["AU12"], X).tolist() == [0, 3, 3, 0]
    (event,) = facs.find_events(X).itertuples()
    assert (event.onset_frame, event.offset_frame, np.isnan(event.duration)) == (1, 2, True)


def test_a_tolerant_average_evens_out_noise_and_keeps_a_jump():
    clean = np.where(np.arange(100) // 2 == 20, 8.0, 0)
    noisy = clean + np.random.default_rng(0).normal(0, 0.2, 100)
    steady = average(noisy, make_clock(np.arange(100) / 25), 0.25, causal=False, tolerance=2)
    assert np.diff(steady[50:]).std() < np.diff(noisy[50:]).std() / 10
    np.testing.assert_allclose(steady, clean, atol=0.3)


def test_holding_agrees_with_scipys_filters():
    values, clock = np.random.default_rng(0).normal(size=(80, 2)), make_clock(np.arange(80) / 25)
    opened = grey_opening(values, (13, 1), mode="constant", cval=-np.inf)
    np.testing.assert_allclose(hold(values, clock, 0.5, causal=False), opened)
    lowest = minimum_filter1d(values, 13, axis=0, mode="nearest", origin=6)
    np.testing.assert_allclose(hold(values, clock, 0.5, causal=True), lowest)
    np.testing.assert_allclose(hold(values, clock, 0.5, causal=True, first=79), lowest[79:])


@pytest.mark.parametrize("causal", [False, True])
def test_smoothing_follows_uneven_timestamps_in_any_row_order(causal):
    rng = np.random.default_rng(0)
    times, values = rng.uniform(0.01, 0.1, 200).cumsum(), rng.normal(size=200)
    lags = (times[:, None] - times) / 0.1
    weights = np.exp(-(lags**2) / 2) * (np.abs(lags) < 3.1) * (lags >= 0 if causal else 1)
    X = clip(times, value=values).sample(frac=1, random_state=0)
    smoothed = facs.smooth(X["value"], X, causal=causal).sort_index()
    np.testing.assert_allclose(smoothed, weights @ values / weights.sum(axis=1))


def test_smoothing_stops_at_clips_gaps_and_failed_frames():
    first = clip([0, 0.04, 0.08, 0.12, 0.16, 0.5, 0.54], a=[1, 1, np.nan, 2, 2, 3, 3], b=7.0)
    X = pd.concat([first, clip([0.58, 0.62], "b", a=4.0, b=8.0)])
    pd.testing.assert_frame_equal(facs.smooth(X[["a", "b"]], X, 5.0), X[["a", "b"]])
    stills = pd.DataFrame({"image": ["a.png", "b.png"]})
    assert facs.smooth([1, 2], stills).tolist() == [1, 2]


@pytest.mark.parametrize(("times", "reason"), [([0, 2, 1], "later"), ([0, None, 1], "empty")])
def test_bad_timestamps_name_the_row(times, reason):
    with pytest.raises(InputError, match=f"Row 1: 'timestamp' is {reason}"):
        facs.smooth([0, 0, 0], clip(times))


def test_events_use_real_time_and_mark_what_cut_them():
    times = [0, 0.1, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 5, 5.1, 5.2]
    levels = [0, 2, 4, 1, 0, 3, np.nan, 1, 2, 0, 5]
    results = pd.concat([clip(times, AU4=levels), clip([0, 0.1], "b", AU4=[1, 0])])
    events = facs.find_events(results[::-1]).sort_values(["sequence", "onset"])
    assert events["au"].eq("AU04").all()
    np.testing.assert_allclose(
        events[["onset", "apex", "offset", "peak", "cut", "at_edge"]].astype(float),
        [
            [0.1, 0.15, 0.4, 4, False, False],
            [0.5, 0.5, 0.6, 3, True, False],
            [0.7, 0.7, 0.8, 1, True, False],
            [5.0, 5.0, 5.1, 2, True, False],
            [5.2, 5.2, 5.3, 5, False, True],
            [0.0, 0.0, 0.1, 1, False, True],
        ],
    )
    assert len(facs.find_events(results, min_duration=0.3)) == 6
    assert len(facs.find_events(results, min_duration=0.31)) == 5


def test_nan_is_refused_as_an_option_rather_than_giving_no_events():
    X = pd.DataFrame({"sequence": "a", "frame": range(3), "timestamp": [0, 0.04, 0.08], "AU12": 2})
    with pytest.raises(InputError, match="min_level must be a number above 0"):
        facs.find_events(X, min_level=np.nan)
    with pytest.raises(InputError, match="seconds must be a number above 0"):
        facs.smooth(X["AU12"], X, np.nan)


def test_apex_is_the_plateaus_middle_unless_the_expected_level_decides():
    results = clip(np.arange(5) / 10, AU12=[1, 3, 3, 3, 1])
    assert facs.find_events(results)["apex_frame"].tolist() == [2]
    results["AU12_expected"] = [4, 2.9, 3.0, 3.1, 1]
    assert facs.find_events(results)["apex_frame"].tolist() == [3]


@given(st.lists(st.sampled_from([0, 1, 3, np.nan]), min_size=1, max_size=30))
def test_events_are_the_runs_of_active_frames(levels):
    runs = [list(run) for on, run in groupby(enumerate(levels), lambda row: row[1] > 0) if on]
    events = facs.find_events(clip(np.arange(len(levels)) / 25, AU01=levels, AU02=0))
    assert events[["onset_frame", "offset_frame", "peak"]].to_numpy().tolist() == [
        [run[0][0], run[-1][0], max(level for _, level in run)] for run in runs
    ]


def test_pspi_distribution_agrees_with_enumeration():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), size=6)
    levels = np.array([0, 2, 5])
    cases = np.array(list(product(range(3), repeat=6)))
    scores = facs.pspi(pd.DataFrame(levels[cases], columns=facs.PSPI_AUS)).astype(int)
    expected = np.bincount(scores, probabilities[np.arange(6), cases].prod(axis=1))
    by_au = {au: [row, [np.nan] * 3] for au, row in zip(facs.PSPI_AUS, probabilities, strict=True)}
    distribution = facs.pspi_distribution(by_au, levels)
    np.testing.assert_allclose(distribution[0], expected)
    assert np.isnan(distribution[1]).all()


def test_shared_errors_agree_with_a_simulation():
    rng, correlation = np.random.default_rng(0), 0.6
    probabilities = np.vstack([rng.dirichlet(np.ones(6), size=5), [0.4, 0.6, 0, 0, 0, 0]])
    errors = rng.multivariate_normal(np.zeros(6), np.eye(6) * 0.4 + correlation, 100_000)
    levels = (ndtr(errors)[..., None] > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=2)
    scores = facs.pspi(pd.DataFrame(levels, columns=facs.PSPI_AUS)).astype(int)
    by_au = dict(zip(facs.PSPI_AUS, probabilities[:, None], strict=True))
    distribution = facs.pspi_distribution(by_au, correlation=correlation)[0]
    np.testing.assert_allclose(distribution, np.bincount(scores) / len(scores), atol=0.004)


@pytest.mark.parametrize(
    ("eyes", "expected"), [([0, 1], [0, 1]), (range(6), [0, 0, 0, 0, 0, 1]), ([2], [0])]
)
def test_only_a_shut_eye_counts_as_pain(eyes, expected):
    levels = pd.DataFrame(0, range(len(eyes)), facs.PSPI_AUS).assign(AU43=eyes)
    assert facs.pspi(levels).tolist() == expected
    certain = {au: np.eye(6)[levels[au]] for au in levels}
    np.testing.assert_allclose(facs.pspi_distribution(certain) @ np.arange(17), expected)


def test_the_upper_faces_score_outlasts_a_hidden_mouth():
    names, chances = list(facs.PSPI_AUS), np.random.default_rng(0).dirichlet(np.ones(6), size=6)
    cases = np.array(list(product(range(6), repeat=4)))
    scores = cases[:, 0] + cases[:, 1:3].max(axis=1) + (cases[:, 3] == 5)
    levels = pd.DataFrame(cases, columns=["AU04", "AU06", "AU07", "AU43"])
    assert facs.pspi(levels, upper_face=True).tolist() == scores.tolist()
    hidden = np.where(np.isin(names, ["AU09", "AU10"])[:, None], np.nan, chances)
    found = Predictions.from_distributions(np.stack([chances, hidden], axis=1), np.arange(6))
    columns = tabulate_pain(found, names)
    weights = chances[[0, 1, 2, 5], cases].prod(axis=1)
    assert np.isnan(columns["PSPI"]).tolist() == [False, True]
    np.testing.assert_allclose(columns["PSPI_upper_face"], weights @ scores)
    variance = np.cov(scores, aweights=weights, ddof=0)
    np.testing.assert_allclose(columns["PSPI_upper_face_std"], np.sqrt(variance))


def test_blinks_are_counted_while_the_eyes_are_seen():
    blinks = [0, 1, 0, 1, 1, 0, 0, np.nan, np.nan, 0, 1, 1]
    held = [0, 0, 0, 0, 0, 1, 1, np.nan, np.nan, 0, 0, 0]
    results = pd.concat(
        [clip(np.arange(12) / 10, AU45=blinks, AU43=held), clip([0, 1], "b", AU45=0, AU43=0)]
    )
    assert facs.find_events(results).query("au == 'AU45'")["onset_frame"].tolist() == [1, 10]
    np.testing.assert_allclose(
        facs.summarize_blinks(results).set_index("sequence"), [[2, 120, 0.15, 1], [0, 0, np.nan, 2]]
    )


def test_a_missing_au_is_an_error_and_an_uncoded_one_is_nan():
    levels = pd.DataFrame([[1, 2, np.nan, 0, 0, 0]], columns=facs.PSPI_AUS)
    assert facs.pspi(levels).isna().all()
    with pytest.raises(InputError, match="needs AU07"):
        facs.pspi(levels.drop(columns="AU07"))
    with pytest.raises(InputError, match="needs AU43"):
        facs.pspi_distribution(dict.fromkeys(facs.PSPI_AUS[:-1], np.eye(6)))
    with pytest.raises(InputError, match="Row 0: 'AU07' is outside"):
        facs.pspi(levels.fillna(9))


def test_pain_summary_weighs_by_time_and_skips_gaps():
    results = pd.concat(
        [
            clip([0, 0.1, 0.3, 0.4, 9], PSPI=[0, 6, np.nan, 2, 1]),
            clip([0, 0.1], "lost", PSPI=np.nan),
            clip([np.nan, np.nan], "untimed", PSPI=[1, 2]),
        ]
    )
    nan = np.nan
    np.testing.assert_allclose(
        facs.summarize_pain(results).set_index("sequence"),
        [[6, 0.1, 1.65 / 0.6, 1.65, 0.6, 0.8], [nan] * 5 + [0], [2, nan, 1.5, nan, nan, 1]],
    )
