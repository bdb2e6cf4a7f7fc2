"""The quick form of `make bench ONLY=decisions`. So few trials can only show a rate to be clearly wrong."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import trials
from benchmarks.simulation import KINDS, rates

TIMES = 150
# A rate of 5% gives more than this once in a hundred times.
AT_MOST = binom.ppf(0.99, TIMES, 0.05) / TIMES
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


def over_sizes(trial, kind, *more):
    return np.array([rates(partial(trial, kind, rows, *more), TIMES, rows) for rows in (20, 200, 5000)])


@every_kind
@pytest.mark.parametrize("trial", [trials.intervals, trials.clustered])
def test_intervals_cover(kind, trial):
    found = over_sizes(trial, kind)
    assert (found.min() >= 1 - AT_MOST, found.mean() >= 0.93) == (True, True)


@every_kind
@pytest.mark.parametrize(
    ("rows", "metrics", "stop_early"), [(20, 1, False), (5000, 1, False), (300, 10, False), (500, 1, True)]
)
def test_a_rerun_is_seldom_blocked(kind, rows, metrics, stop_early):
    failed, unsettled, covered = rates(partial(trials.no_change, kind, rows, metrics, stop_early), TIMES)
    assert (failed <= 0.05, covered >= 1 - AT_MOST, rows < 500 or unsettled <= 0.05) == (True, True, True)


def test_a_rerun_seldom_has_a_regressed_slice():
    assert rates(partial(trials.false_slices, KINDS[0], 2000), TIMES) <= 0.05


@every_kind
def test_stopping_early_saves_nine_calls_in_ten(kind):
    random = np.random.default_rng(0)
    judged, same, _ = np.array([trials.stopping(kind, 5000, 0.1, random) for _ in range(30)]).T
    assert (np.median(judged) <= 500, same.all()) == (True, True)


@every_kind
def test_the_corrected_interval_covers_and_is_narrower(kind):
    covered, by_the_judge, width = rates(partial(trials.correcting, kind, 1000, 150), TIMES)
    assert (covered >= 1 - AT_MOST, by_the_judge < 0.05, width < 1) == (True, True, True)
