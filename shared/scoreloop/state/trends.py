"""A suite's latest values, for its reports. Of two runs that end at one moment, one may be missing."""

from datetime import datetime, timedelta

from scoreloop.core.records import Record, Stored, stable_id
from scoreloop.core.results import Result
from scoreloop.ports import Store
from scoreloop.state.objects import load

_KEPT = 100


class Past(Record):
    run_id: str
    at: datetime
    values: dict[str, float]  # by a hash of the metric's signature, so that only like is set beside like


class _Trend(Stored):
    runs: list[Past] = []


def note_values(store: Store, result: Result, spacing: timedelta) -> None:
    runs = _runs(store, result)
    values = {_name(one.signature): one.value for one in result.metrics.values() if one.value is not None}
    is_too_soon = any(one.run_id == result.run_id or abs(result.ended_at - one.at) < spacing for one in runs)
    if values and not is_too_soon:
        latest = Past(run_id=result.run_id, at=result.ended_at, values=values)
        store.replace(_key(result), _Trend(runs=[*runs, latest][-_KEPT:]).to_bytes())


def values_before(store: Store, result: Result) -> dict[str, list[tuple[datetime, float]]]:
    earlier = [one for one in _runs(store, result) if one.at < result.ended_at]
    names = {key: _name(summary.signature) for key, summary in result.metrics.items()}
    return {key: [(one.at, one.values[name]) for one in earlier if name in one.values] for key, name in names.items()}


def _runs(store: Store, result: Result) -> list[Past]:
    return (load(store, _key(result), _Trend) or _Trend()).runs


def _key(result: Result) -> str:
    return f"trends/{stable_id(result.suite)}.json"


def _name(signature: str) -> str:
    return stable_id(signature)[:12]
