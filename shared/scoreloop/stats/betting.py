"""Tests that may be looked at after every row, for ever (Waudby-Smith and Ramdas, arXiv 2010.09686).

A gambler bets that paired differences lie to one side. If they do not, the chance that the stake ever grows k-fold is
at most 1/k. The stake is spread over several sizes of bet, so only the differences matter and not their order.
"""

import numpy as np

from scoreloop.stats.intervals import Floats

_BETS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.9])


def log_gain(differences: Floats, above: float = 0.0) -> float:
    """From betting that differences, which run from -1 to 1, are on average `above` some value."""
    values, counts = np.unique(differences, return_counts=True)
    logs = np.log1p(_BETS[:, None] * (values - above) / (1 + above)) @ counts
    return float(np.logaddexp.reduce(logs) - np.log(len(_BETS)))
