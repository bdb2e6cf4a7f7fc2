"""The one decision on how a run ends, from which all its effects follow."""

from scoreloop.core.results import Result
from scoreloop.ports import Store
from scoreloop.state.objects import load, settle


def outcome_of(store: Store, run_id: str) -> Result | None:
    return load(store, f"runs/{run_id}/outcome.json", Result)


def decide_outcome(store: Store, result: Result) -> Result:
    return settle(store, f"runs/{result.run_id}/outcome.json", result)


def is_announced(store: Store, run_id: str) -> bool:
    return store.read(f"runs/{run_id}/announced") is not None


def mark_announced(store: Store, run_id: str) -> None:
    store.create(f"runs/{run_id}/announced", b"")
