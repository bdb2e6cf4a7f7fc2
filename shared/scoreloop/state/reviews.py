"""People's labels on a run's rows. None is ever changed: a later one for the same row takes its place."""

import secrets
from datetime import datetime
from typing import Literal

from scoreloop.core.records import Stored, stable_id
from scoreloop.ports import Store
from scoreloop.state.objects import fetched, load

Draw = Literal["random", "doubtful"]


class Label(Stored):
    position: int
    score: float  # on the metric's scale
    draw: Draw
    by: str
    at: datetime


def add_label(store: Store, run_id: str, metric: str, label: Label) -> None:
    name = f"{label.at:%Y%m%d%H%M%S%f}-{secrets.token_hex(4)}"
    store.create(f"{_folder(run_id, metric)}{name}.json", label.to_bytes())


def labels_of(store: Store, run_id: str, metric: str) -> list[Label]:
    """Oldest first."""
    return list(filter(None, fetched(lambda key: load(store, key, Label), store.keys(_folder(run_id, metric)), 16)))


def _folder(run_id: str, metric: str) -> str:
    return f"reviews/{run_id}/{stable_id(metric)[:12]}/"
