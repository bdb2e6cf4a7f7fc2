"""How far any figure could be off, from how much each independent unit (a row, a pool or a cluster) moves it.

This is the Bayesian bootstrap with one imaginary unit, by its first three cumulants in place of draws.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from scoreloop.stats.intervals import Floats, Interval

_NO_SKEW = 1e-3


@dataclass(frozen=True)
class Spread:
    value: float
    squares: float  # the sum over the units of their influence, squared
    cubes: float
    reach: Interval  # the figure, had every unit been like the imaginary one at that end
    share: float  # the imaginary unit's part of the whole
    limits: Interval

    @classmethod
    def of(cls, value: float, influences: Floats, reach: Interval, share: float, limits: Interval) -> "Spread":
        squares = influences * influences
        return cls(value, float(squares.sum()), float(np.einsum("i,i", squares, influences)), reach, share, limits)

    @property
    def spread(self) -> "Spread":
        """So that it can stand for an estimate."""
        return self

    def interval(self, confidence: float) -> Interval:
        return self.bound(0, (1 - confidence) / 2), self.bound(1, (1 - confidence) / 2)

    def bound(self, end: int, tail: float, times: float = 1) -> float:
        """With so many `times` as many units like these."""
        if not math.isfinite(self.value):
            return self.value
        share, outwards = self.share / (self.share + times * (1 - self.share)), 1 if end else -1
        pull, rest = max((self.reach[end] - self.value) * outwards, 0) * share, 1 - share
        variance = self.squares * rest**2 / times + pull**2
        if not math.isfinite(variance):
            return self.limits[end]
        third = 2 * (self.cubes * outwards * rest**3 / times**2 + pull**3)
        distance = pull + math.sqrt(variance) * _deviations(third / variance**1.5, tail) if variance else 0
        return min(max(self.value + outwards * distance, self.limits[0]), self.limits[1])


def _deviations(skew: float, tail: float) -> float:
    """Of a Gamma distribution. One that leans the other way ends too abruptly, so it is taken as level."""
    from scipy.special import gammainccinv

    if not skew > _NO_SKEW:
        return -NormalDist().inv_cdf(tail)
    shape = 4 / skew**2
    return float(gammainccinv(shape, tail) - shape) / math.sqrt(shape)


def by_unit(influences: Floats, units: np.ndarray | None) -> Floats:
    return influences if units is None else np.bincount(units, influences).astype(float)


def typical_size(units: np.ndarray | None) -> float:
    """Of the cluster that a row is in."""
    if units is None or not len(units):
        return 1.0
    sizes = np.bincount(units).astype(float)
    return float(sizes @ sizes / sizes.sum())
