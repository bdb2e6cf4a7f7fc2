"""Early stopping: which rows each wave takes, and how much of the allowed error each look may spend.

The looks are planned before any row is scored and their shares add up to one, so all their intervals hold at once.
"""

import numpy as np

from scoreloop.stats.intervals import SEED

_FIRST, _GROWTH = 50, 1.5
# A look with fewer rows left than this share would save too little.
_WORTH_SAVING = 0.25
# The rest is kept for the end, so that a run that never stops loses little.
_FOR_LOOKS = 0.5


def waves_of(clusters: np.ndarray) -> np.ndarray:
    """Each row's wave, from a seeded random order of whole clusters. The last wave is the rest, and has no look."""
    sizes = np.bincount(clusters)
    order = np.random.default_rng([SEED, len(sizes)]).permutation(len(sizes))
    ends = _FIRST * _GROWTH ** np.arange(60)
    ends = ends[ends <= len(clusters) * (1 - _WORTH_SAVING)].round()
    waves = np.empty(len(sizes), np.int64)
    waves[order] = np.searchsorted(ends, np.cumsum(sizes[order]) - sizes[order], "right")
    # A large cluster can leave a wave empty.
    return np.unique(waves, return_inverse=True)[1].astype(np.int8)[clusters]


def error_share(looks: int, early: bool) -> float:
    if not looks:
        return 1.0
    return _FOR_LOOKS / looks if early else 1 - _FOR_LOOKS
