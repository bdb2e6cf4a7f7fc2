"""What people would have scored on all rows, from a judge's scores on all and their labels on a random part.

This is PPI++ (Angelopoulos, Duchi and Zrnic, arXiv 2311.01453), written as a regression estimator.
"""

import math

import numpy as np

from scoreloop.stats.intervals import Floats, Interval
from scoreloop.stats.spread import Spread, by_unit, typical_size

# A random part is this many standard errors from the whole less than once in 2,000 draws.
_SUSPICIOUS = 3.5


def corrected(judge: Floats, people: Floats, clusters: np.ndarray | None, scale: Interval) -> Spread:
    """`people` is NaN where a row has no label."""
    labelled = ~np.isnan(people)
    count, labels = int(labelled.sum()), people[labelled]
    centred = judge[labelled] - judge[labelled].mean()
    # A judge whose scores hardly vary among the labelled rows gets little say.
    caution = np.ptp(judge) ** 2 / 4
    slope = max(float(centred @ labels) / float(centred @ centred + caution), 0) if caution else 0.0
    value = float(np.clip(labels.mean() + slope * (judge.mean() - judge[labelled].mean()), *scale))
    influences = slope * (judge - judge.mean()) / len(judge)
    fitted = 1 + bool(slope)
    influences[labelled] += (labels - labels.mean() - slope * centred) / math.sqrt(count * max(count - fitted, 1))
    # The imaginary row is one that the judge gets as wrong as can be.
    relied_on = slope * (1 - count / len(judge))
    reach = scale[0] - relied_on * (judge.max() - judge.mean()), scale[1] + relied_on * (judge.mean() - judge.min())
    size = typical_size(None if clusters is None else clusters[labelled])
    return Spread.of(value, by_unit(influences, clusters), reach, size / (count + size), scale)


def looks_chosen(judge: Floats, people: Floats, clusters: np.ndarray | None) -> bool:
    """Whether the judge scored the labelled rows unlike the others, beyond what chance does."""
    labelled = ~np.isnan(people)
    count, share = int(labelled.sum()), labelled.mean()
    if share == 1 or not np.ptp(judge):
        return False
    size = typical_size(None if clusters is None else clusters[labelled])
    error = judge.std() * math.sqrt(size * (1 - share) / count)
    # One stray row among a few is no pattern, however rare its score.
    slack = size * np.ptp(judge) / count
    return bool(abs(judge[labelled].mean() - judge.mean()) > _SUSPICIOUS * error + slack)
