"""Spending caps that hold across shards, duplicates and crashes.

A ledger is a chain of numbered entries, each written once, so of two attempts that update it at once one must read it
again. An attempt holds money before it spends it. What it never settles stays held, and so counts as spent.
"""

import math
import secrets
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Self

from scoreloop.core.model_config import Budget, DailyBudget
from scoreloop.core.records import Record, Stored
from scoreloop.core.results import RunHeader
from scoreloop.models.costs import Amount
from scoreloop.models.purse import Grant
from scoreloop.ports import Ports
from scoreloop.state.objects import load_required

# For this long after taking its share, an attempt is expected to give some of it back.
_WORTH_WAITING = timedelta(seconds=60)


class _Holding(Record):
    amount: Amount
    in_use_since: datetime | None


class _Entry(Stored):
    spent: Amount = Amount()
    held: dict[str, _Holding] = {}


class _Ledger:
    def __init__(self, ports: Ports, folder: str, usd: float | None, calls: int | None, scope: str) -> None:
        self._ports, self._folder, self._scope = ports, folder, scope
        self.cap = Amount(math.inf if usd is None else usd, math.inf if calls is None else calls)
        self._latest = -1

    def hold(self, holder: str, used: Amount, needed: Amount, wanted: Amount) -> Grant:
        grant = Grant(used)

        def with_holding(entry: _Entry) -> _Entry:
            nonlocal grant
            now, others = self._ports.now(), [one for name, one in entry.held.items() if name != holder]
            free = self.cap.minus(entry.spent)
            for other in others:
                free = free.minus(other.amount)
            if needed.fits_in(free):
                # Half of what is spare, so that other shards find some too.
                grant = Grant(
                    wanted.capped_at(needed.plus(Amount(*(max(part, 0) for part in free.minus(needed))), 0.5))
                )
            else:
                limit = f"{self.cap.calls:,.0f} calls" if needed.calls > free.calls else f"${self.cap.usd:g}"
                may_grow = any(one.in_use_since and now - one.in_use_since < _WORTH_WAITING for one in others)
                grant = Grant(used, f"{self._scope} of {limit} is used up", may_grow)
            grant = grant._replace(total=grant.total._replace(calls=math.floor(grant.total.calls)))
            in_use = not grant.shortfall and needed != used
            holding = _Holding(amount=grant.total, in_use_since=now if in_use else None)
            return entry.model_copy(update={"held": entry.held | {holder: holding}})

        self._update(with_holding)
        return grant

    def settle(self, holder: str, spent: Amount) -> None:
        def settled(entry: _Entry) -> _Entry:
            if holder not in entry.held:  # done already, by a write whose reply was lost
                return entry
            held = {name: one for name, one in entry.held.items() if name != holder}
            return _Entry(spent=entry.spent.plus(spent), held=held)

        self._update(settled)

    def _update(self, change: Callable[[_Entry], _Entry]) -> None:
        while True:
            entry = self._read_latest()
            changed = change(entry)
            if changed == entry or self._ports.store.create(self._key(self._latest + 1), changed.to_bytes()):
                return

    def _read_latest(self) -> _Entry:
        """In doubling steps and then halving ones, since a busy day's chain is too long to list."""
        step, growing = 1, True
        while step:
            if self._ports.store.read(self._key(self._latest + step)) is None:
                step, growing = step // 2, False
            else:
                self._latest += step
                step = step * 2 if growing else step
        if self._latest < 0:
            return _Entry()
        return load_required(self._ports.store, self._key(self._latest), _Entry)

    def _key(self, number: int) -> str:
        return f"{self._folder}{number}.json"


class Allowances:
    """One attempt's share of some caps."""

    def __init__(self, holder: str, *ledgers: _Ledger) -> None:
        self._holder, self._ledgers = holder, [ledger for ledger in ledgers if min(ledger.cap) < math.inf]

    @classmethod
    def of_run(cls, ports: Ports, header: RunHeader, budget: Budget, holder: str) -> Self:
        own = _Ledger(ports, f"runs/{header.run_id}/allowance/", budget.usd, budget.calls, "the run's budget")
        return cls(holder, own, _of_today(ports, f"allowances/{header.suite}/", budget, "the suite's"))

    @classmethod
    def of_watch(cls, ports: Ports, watch: str, budget: DailyBudget) -> Self:
        return cls(secrets.token_hex(8), _of_today(ports, f"watches/{watch}/allowances/", budget, "the watch's"))

    def hold(self, used: Amount, needed: Amount, wanted: Amount) -> Grant:
        grant = Grant(wanted)
        for place, ledger in enumerate(self._ledgers):
            grant = ledger.hold(self._holder, used, needed, grant.total)
            if grant.shortfall:
                for earlier in self._ledgers[:place]:
                    earlier.hold(self._holder, used, used, used)
                break
        return grant

    def settle(self, spent: Amount) -> None:
        for ledger in self._ledgers:
            ledger.settle(self._holder, spent)


def _of_today(ports: Ports, folder: str, budget: DailyBudget, whose: str) -> _Ledger:
    today = f"{folder}{ports.now():%Y-%m-%d}/"
    return _Ledger(ports, today, budget.usd_per_day, budget.calls_per_day, f"{whose} daily budget")
