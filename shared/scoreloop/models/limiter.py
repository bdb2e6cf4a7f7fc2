"""Finds how fast a model may be called, with no setting for its quota.

The *window* bounds how many calls are under way: it triples with each round of replies, and shrinks when calls time
out in a server's queue. The *rate* bounds how often one starts, and exists only once the server has said 429. It then
stays just above what the server accepts, so that a few refusals keep showing where the quota is.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from statistics import fmean

_FIRST_WINDOW = 256
_FASTEST, _SLOWEST = 4000.0, 0.5  # calls a second
_USUAL_REFUSALS = 0.1
_ROUND_SECONDS, _ROUND_CALLS = 0.5, 8
# So many clean rounds in a row mean that the quota is far off, and the rate doubles with each.
_ROUNDS_TO_DOUBLING = 7
_LONGEST_PAUSE_SECONDS = 120


class Pace:
    """The rate, as a function of what was started and refused, and when."""

    def __init__(self) -> None:
        self.rate: float | None = None
        self.paused_until = 0.0
        self._recent: deque[float] = deque(maxlen=int(_FASTEST))
        self._tolerated = _USUAL_REFUSALS
        self._rounds: deque[tuple[float, float]] = deque(maxlen=6)  # the rate, and the share refused
        # The first refusal only shows the size of a burst, which may be far below the quota.
        self._clean_rounds = _ROUNDS_TO_DOUBLING
        self._begin_round(0.0)

    def started(self, now: float) -> None:
        if self.rate:
            is_long_enough = now - self._since >= _ROUND_SECONDS and self._starts >= min(_ROUND_CALLS, self.rate * 2)
            is_far_too_fast = self._refusals >= _ROUND_CALLS and self._refusals > self._starts * 0.75
            if is_long_enough or (is_far_too_fast and self._starts and now > self._since):
                self._end_round(self.rate, now)
        self._recent.append(now)
        self._starts += 1

    def refused(self, now: float, retry_after: float | None) -> None:
        if self.rate is None:
            self.rate = max(sum(now - start < 1 for start in self._recent), 2.0)
            self._begin_round(now)
        elif not retry_after:
            self._refusals += 1
        elif now >= self.paused_until:
            # Each refusal costs a pause here, so stay below the quota rather than above it.
            self.rate, self._clean_rounds = max(self.rate * 0.8, _SLOWEST), -2 * _ROUNDS_TO_DOUBLING
        if retry_after:
            self.paused_until = max(self.paused_until, now + min(retry_after, _LONGEST_PAUSE_SECONDS))
            self._begin_round(self.paused_until)

    def _begin_round(self, now: float) -> None:
        self._since, self._starts, self._refusals = now, 0, 0

    def _end_round(self, rate: float, now: float) -> None:
        sent, share = self._starts / (now - self._since), min(self._refusals / self._starts, 1)
        self._rounds.append((rate, share))
        self._clean_rounds = 0 if self._refusals else min(self._clean_rounds + 1, _ROUNDS_TO_DOUBLING)
        self._notice_others_load()
        if share > self._tolerated:
            rate = min(rate, max(sent * (1 - share) / (1 - self._tolerated / 2), rate / 4))
        elif sent > rate * 0.7:  # a rate that was not used has not been shown to be safe
            rate *= 1 + max(2.0 ** (self._clean_rounds - _ROUNDS_TO_DOUBLING), 0.01, (self._tolerated - share) / 3)
        self.rate = min(max(rate, _SLOWEST), _FASTEST)
        self._tolerated -= (self._tolerated - _USUAL_REFUSALS) * 0.02
        self._begin_round(now)

    def _notice_others_load(self) -> None:
        """Refusals that do not lessen as we slow down are not about our rate, as on Vertex's shared quota."""
        rates, shares = zip(*self._rounds, strict=True)
        if len(shares) >= 4 and rates[-1] < rates[0] * 0.6 and max(shares) < 0.75:
            earlier, later = fmean(shares[: len(shares) // 2]), fmean(shares[len(shares) // 2 :])
            if later > max(earlier * 0.7, self._tolerated):
                self._tolerated = min(later + 0.25, 0.75)
                self._rounds.clear()


class Limiter:
    def __init__(self, most: int) -> None:
        self.pace = Pace()
        self.replies = 0
        self._most = most
        self._window = float(min(_FIRST_WINDOW, most))
        self._has_queued = False
        self._under_way = 0
        self._next_start = time.monotonic()
        self._turn, self._room = asyncio.Lock(), asyncio.Event()

    @property
    def idle_seconds(self) -> float:
        return 0 if self._under_way else time.monotonic() - self._next_start

    async def enter(self, check: Callable[[], None]) -> None:
        """Wait for a turn. `check` raises if the call is no longer wanted, which then costs no turn."""
        async with self._turn:
            check()
            while self._under_way >= int(self._window):
                self._room.clear()
                await self._room.wait()
            while (wait := max(self._next_start, self.pace.paused_until) - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, 1))
                check()
            now = time.monotonic()
            # A timer is late by a millisecond or so, which the next calls may make up for.
            self._next_start = max(self._next_start, now - 0.004) + 1 / (self.pace.rate or _FASTEST)
            self.pace.started(now)
            self._under_way += 1

    def leave(self) -> None:
        self._under_way -= 1
        self._room.set()

    def answered(self) -> None:
        self.replies += 1
        self._window = min(self._window + (0.1 / self._window if self._has_queued else 2), self._most)

    def timed_out(self, replies_at_start: int) -> None:
        """Keep no more under way than the server got through in half of that time."""
        window = max((self.replies - replies_at_start) / 2, min(2, self._most))
        if window < self._window:
            self._window, self._has_queued = window, True
