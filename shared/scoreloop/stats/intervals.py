"""Intervals that hold on few rows and on skewed scores.

Each bound first adds one imaginary row at its own end of the range. Twenty perfect answers therefore do not prove
perfection, and no interval has zero width. See docs/statistics.md.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

_DRAWS = 2000
_SEED = 20_27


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
    weights = np.random.default_rng(_SEED).standard_exponential((_DRAWS, len(statistics) + 1))
    low, high = (value(np.vstack([statistics, end]), weights) for end in ends)
    tail = (1 - confidence) / 2
    return float(np.quantile(low, tail)), float(np.quantile(high, 1 - tail))


def _moments_with(end: int, count: float, total: float, squares: float) -> tuple[float, float]:
    """The mean and variance of a Dirichlet-weighted mean of the scores and one more at `end`."""
    mean = (total + end) / (count + 1)
    return mean, max((squares + end) / (count + 1) - mean**2, 0.0) / (count + 2)


def _beta_bound(end: int, mean: float, variance: float, confidence: float) -> float:
    from scipy.special import betaincinv

    if variance <= 0 or not 0 < mean < 1:
        return min(max(mean, 0.0), 1.0)
    size = mean * (1 - mean) / variance - 1
    if size <= 0:  # more spread than any Beta distribution has
        return float(end)
    tail = (1 - confidence) / 2
    return float(betaincinv(mean * size, (1 - mean) * size, 1 - tail if end else tail))
