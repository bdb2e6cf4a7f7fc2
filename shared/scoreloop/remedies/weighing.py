"""Two versions' live scores, paired and bet on. It holds however often it is asked."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np

from scoreloop.state.actions import Contest
from scoreloop.state.watches import Evidence
from scoreloop.stats.betting import log_gain

_ERROR = 0.05
# Each signal's scores, new and old, pair by pair.
PairedScores = dict[str, tuple[list[float], list[float]]]


def side_by_side(evidence: Sequence[Evidence], new: str, old: str, moves: Sequence[datetime]) -> PairedScores:
    """Only within a window, since traffic changes by the hour; and not in one during which the shares changed."""
    scores = defaultdict[tuple[datetime, str], dict[str, list[float]]](dict)
    for one in evidence:
        if one.version in (new, old) and not any(one.start < move < one.end for move in moves):
            for name, some in one.scores.items():
                scores[one.start, name].setdefault(one.version, []).extend(some)
    return _paired((name, sides.get(new, []), sides.get(old, [])) for (_, name), sides in scores.items())


def before_and_after(before: Sequence[Evidence], after: Sequence[Evidence]) -> PairedScores:
    names = dict.fromkeys(name for one in before for name in one.scores)
    return _paired((name, _scores(after, name), _scores(before, name)) for name in names)


def _scores(evidence: Sequence[Evidence], name: str) -> list[float]:
    return [score for one in evidence for score in one.scores.get(name, ())]


def _paired(sides: Iterable[tuple[str, list[float], list[float]]]) -> PairedScores:
    pairs: PairedScores = {}
    for name, new, old in sides:
        count, kept = min(len(new), len(old)), pairs.setdefault(name, ([], []))
        kept[0].extend(new[:count])
        kept[1].extend(old[:count])
    return pairs


def contests(pairs: PairedScores, margin: float, uncalibrated: Iterable[str] = ()) -> list[Contest]:
    """Any signal can show harm, so they share the chance of doing so wrongly. All must show safety, so those do not."""
    found, unchecked = [], set(uncalibrated)
    for name, (new, old) in pairs.items():
        differences, bar = np.subtract(new, old), math.log(len(pairs) / _ERROR)
        found.append(
            Contest(
                signal=name,
                pairs=len(new),
                new=float(np.mean(new)) if len(new) else None,
                old=float(np.mean(old)) if len(old) else None,
                worse=log_gain(-differences) >= bar,
                better=log_gain(differences) >= bar,
                assurance=log_gain(differences, -margin) / -math.log(_ERROR),
                uncalibrated=name in unchecked,
            )
        )
    return found
