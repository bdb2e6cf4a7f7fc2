"""How fast an objective's error budget is going: the SRE Workbook's three pairs of windows, made safe at the edges."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from scoreloop.stats.intervals import REPORTED, mean_interval

# From the slowest: a speed's name, its burn rate and its long window. Its short one is a twelfth of that.
SPEEDS = (("slow", 1, timedelta(days=3)), ("fast", 6, timedelta(hours=6)), ("very fast", 14.4, timedelta(hours=1)))
PERIOD = timedelta(days=30)
_FEWEST_BAD = 5


class Count(NamedTuple):
    end: datetime
    bad: int
    total: int


def speed_of(counts: Sequence[Count], target: float) -> int:
    """0, or the place from 1 of the highest speed that is shown. The last count is the latest, and has requests."""
    budget, speed = 1 - target, 0
    for place, (_, rate, window) in enumerate(SPEEDS, 1):
        # The odds are multiplied and not the share, which at a target of 90% would have to pass 144%.
        bar = rate * budget / (target + rate * budget)
        (bad, total), (lately_bad, lately) = _within(counts, window), _within(counts, window / 12)
        if bad >= _FEWEST_BAD and mean_interval(total, bad, bad, REPORTED)[0] > bar <= lately_bad / lately:
            speed = place
    return speed


def budget_left(counts: Sequence[Count], target: float) -> float:
    """Of what the requests so far in the period allow. It is negative once that is overspent."""
    bad, total = _within(counts, PERIOD)
    return 1 - bad / (total * (1 - target))


def with_count(counts: Sequence[Count], new: Count) -> list[Count]:
    """Those that only the budget still needs are kept by the day."""
    every = sorted([*counts, new])
    kept: dict[object, Count] = {}
    for one in every:
        if (age := every[-1].end - one.end) < PERIOD:
            key = one.end if age < SPEEDS[0][2] else one.end.date()
            earlier = kept.get(key, Count(one.end, 0, 0))
            kept[key] = Count(one.end, earlier.bad + one.bad, earlier.total + one.total)
    return list(kept.values())


def _within(counts: Sequence[Count], window: timedelta) -> tuple[int, int]:
    recent = [one for one in counts if counts[-1].end - one.end < window]
    return sum(one.bad for one in recent), sum(one.total for one in recent)
