"""Keeps an attempt within its allowance. A call starts only if the most that it could cost is set aside."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from scoreloop.core.schema import Status
from scoreloop.models.costs import Amount
from scoreloop.models.exchange import NoResult

# A crash forfeits what was held, so no more than this many calls' worth is asked for at a time.
_CALLS_AHEAD = 256
_ASK_AGAIN_SECONDS = 1.0


class Grant(NamedTuple):
    total: Amount
    shortfall: str | None = None  # which cap is in the way
    may_grow: bool = False  # others are at work and may give some back


class Allowance(Protocol):
    def hold(self, used: Amount, needed: Amount, wanted: Amount) -> Grant:
        """Hold from `needed` up to `wanted` in all, or else no more than `used`."""

    def settle(self, spent: Amount) -> None: ...


class Purse:
    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self.spent = self._reserved = self._granted = Amount()
        self._shortfall: str | None = None
        self._asked_in_vain = -_ASK_AGAIN_SECONDS
        self._turn, self._released = asyncio.Lock(), asyncio.Event()

    def check(self) -> None:
        if self._shortfall:
            raise NoResult(Status.UNJUDGED, self._shortfall)

    async def reserve(self, most: Amount, check: Callable[[], None]) -> None:
        async with self._turn:
            while not self._used.plus(most).fits_in(self._granted):
                check()
                self._released.clear()
                if self._reserved.calls and time.monotonic() - self._asked_in_vain < _ASK_AGAIN_SECONDS:
                    # Calls under way will mostly cost far less than was set aside for them.
                    await self._released.wait()
                else:
                    await self._ask_for(most)
            self._reserved = self._reserved.plus(most)

    def release(self, most: Amount, charged: Amount) -> None:
        self._reserved, self.spent = self._reserved.minus(most), self.spent.plus(charged)
        self._released.set()

    @property
    def _used(self) -> Amount:
        return self.spent.plus(self._reserved)

    async def _ask_for(self, most: Amount) -> None:
        used, was_idle = self._used, not self._reserved.calls
        grant = await asyncio.to_thread(self._allowance.hold, used, used.plus(most), used.plus(most, _CALLS_AHEAD))
        self._granted = grant.total
        if grant.shortfall:
            self._asked_in_vain = time.monotonic()
            if was_idle and grant.may_grow:
                await asyncio.sleep(_ASK_AGAIN_SECONDS)
            elif was_idle:
                self._shortfall = grant.shortfall
