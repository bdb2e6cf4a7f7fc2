"""Since when each schedule has been in force."""

from datetime import datetime

from scoreloop.core.records import Stored, stable_id
from scoreloop.ports import Store
from scoreloop.state.objects import load, settle


class _Seen(Stored):
    since: datetime


def in_force_since(store: Store, suite: str, schedule: str, now: datetime) -> datetime:
    key = f"schedules/{suite}/{stable_id(schedule)}.json"
    return (load(store, key, _Seen) or settle(store, key, _Seen(since=now))).since
