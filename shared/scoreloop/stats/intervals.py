"""Intervals that hold on few rows and on skewed scores.

Each bound first adds one imaginary row at its own end of the range. Twenty perfect answers therefore do not prove
perfection, and no interval has zero width. See docs/statistics.md.
"""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

_DRAWS = 2000
SEED = 20_27
REPORTED = 0.95
# A quantile with fewer draws than this beyond it is mostly noise.
_FEWEST_BEYOND = 5
# Rows are summed into this many random pools, which a bootstrap then resamples in place of rows. Memory and time for an
# interval are thus the same for any number of rows.
POOLS = 1000
_MOST_WEIGHTS = 4_000_000


def pools_of(positions: np.ndarray) -> np.ndarray:
    """By position alone, so sharding changes nothing, and scrambled, so a sorted file does not either."""
    return np.where(positions < POOLS, positions, (scrambled(positions) >> np.uint64(32)).astype(np.int64) % POOLS)


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64."""
    mixed = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed


def draws(counts: Floats, times: int, stream: int = 0) -> Floats:
    """Weights for the Bayesian bootstrap, of things that each stand for so many rows."""
    return np.random.default_rng([SEED, stream]).standard_gamma(counts, (times, len(counts)))


def tails(low: Floats, high: Floats, confidence: float) -> Interval:
    tail = (1 - confidence) / 2
    return _lowest(low, tail), -_lowest(-high, tail)


def _lowest(drawn: Floats, tail: float) -> float:
    """Past what the draws can show, the tail is taken to go on as it did, on a normal scale."""
    last = _FEWEST_BEYOND / len(drawn)
    if tail >= last:
        return float(np.quantile(drawn, tail))
    inner, outer = np.quantile(drawn, [0.1, last])
    first, second, wanted = map(NormalDist().inv_cdf, (0.1, last, tail))
    return float(outer + (outer - inner) * (wanted - second) / (second - first))


def mean_interval(count: float, total: float, squares: float, confidence: float) -> Interval:
    """For the mean of scores from 0 to 1. On scores of only 0 and 1 this is Clopper-Pearson."""

    def bound(end: int) -> float:
        mean, variance = _moments_with(end, count, total, squares)
        return _beta_bound(end, mean, variance, confidence)

    return bound(0), bound(1)


def auc_interval(of_positives: Floats, of_negatives: Floats, confidence: float) -> Interval:
    """For the area under the ROC curve, from each row's placement: the share of the other class that it beats.

    The variance is the sum of the two classes' (DeLong et al., 1988).
    """
    area = float(of_positives.mean())
    classes = [(len(placed), float(placed.sum()), float(placed @ placed)) for placed in (of_positives, of_negatives)]
    real_pairs = float(np.prod([count / (count + 1) for count, _, _ in classes]))

    def bound(end: int) -> float:
        variance = sum(_moments_with(end, *sums)[1] for sums in classes)
        return _beta_bound(end, area * real_pairs + end * (1 - real_pairs), variance, confidence)

    return bound(0), bound(1)


def bootstrap_interval(
    value: Callable[[Floats, Floats], Floats], statistics: Floats, ends: tuple[Floats, Floats], confidence: float
) -> Interval:
    """For any function of weighted rows, by the Bayesian bootstrap (Rubin, 1981). `ends` are the imaginary rows."""
    weights = np.random.default_rng(SEED).standard_exponential((_DRAWS, len(statistics) + 1))
    low, high = (value(np.vstack([statistics, end]), weights) for end in ends)
    return tails(low, high, confidence)


def weighted_interval(
    value: Callable[[Floats, Floats], Floats],
    kinds: Floats,
    counts: Floats,
    ends: tuple[Floats, Floats],
    share: float,
    confidence: float,
) -> Interval:
    """The same, for so many rows of each kind. Each imaginary row counts for `share` of a real one."""
    times = int(np.clip(_MOST_WEIGHTS // len(kinds), 200, _DRAWS))
    weights = draws(counts, times)
    low, high = (
        value(np.vstack([kinds, end]), np.hstack([weights, draws(np.full(len(end), share), times, 1)])) for end in ends
    )
    return tails(low, high, confidence)


def _moments_with(end: int, count: float, total: float, squares: float) -> tuple[float, float]:
    """The mean and variance of a Dirichlet-weighted mean of the scores and one more at `end`."""
    mean = (total + end) / (count + 1)
    return mean, max((squares + end) / (count + 1) - mean**2, 0.0) / (count + 2)


def student_interval(values: Floats, confidence: float) -> Interval:
    """Unbounded if the values are all the same, since they then say nothing of how far the next could be."""
    from scipy.special import stdtrit

    if not np.ptp(values):
        return -np.inf, np.inf
    reach = stdtrit(len(values) - 1, (1 + confidence) / 2) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)


def _beta_bound(end: int, mean: float, variance: float, confidence: float) -> float:
    from scipy.special import betaincinv

    if variance <= 0 or not 0 < mean < 1:
        return min(max(mean, 0.0), 1.0)
    size = mean * (1 - mean) / variance - 1
    if size <= 0:  # more spread than any Beta distribution has
        return float(end)
    tail = (1 - confidence) / 2
    return float(betaincinv(mean * size, (1 - mean) * size, 1 - tail if end else tail))
