"""Runs that are over: stored in the warehouse and published. Apart from `runs/`, so CI can be let in here alone."""

from scoreloop.core.results import Result
from scoreloop.ports import Store
from scoreloop.state.objects import load, names_in

_FOLDER = "ended/"


def ended(store: Store, run_id: str) -> Result | None:
    return load(store, f"{_FOLDER}{run_id}.json", Result)


def mark_ended(store: Store, result: Result) -> None:
    store.create(f"{_FOLDER}{result.run_id}.json", result.to_bytes())


def ended_ids(store: Store) -> list[str]:
    return names_in(store, _FOLDER)
