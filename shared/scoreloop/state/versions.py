"""An index from a model's version to the actions and the runs that concern it."""

from datetime import datetime
from typing import Literal

from scoreloop.core.addresses import last_part
from scoreloop.core.records import stable_id
from scoreloop.ports import Store
from scoreloop.state.objects import names_in

Kind = Literal["actions", "runs"]


def note_mention(store: Store, version: str, kind: Kind, at: datetime, its_id: str) -> None:
    store.create(f"{_folder(version, kind)}{at:%Y%m%dT%H%M%S%f}_{its_id}", b"")


def mentions(store: Store, version: str, kind: Kind) -> list[str]:
    """Oldest first. `version` is MODEL@VERSION, or what a pointer holds."""
    return [name.partition("_")[2] for name in names_in(store, _folder(version, kind))]


def _folder(version: str, kind: Kind) -> str:
    return f"ledger/versions/{kind}/{stable_id(last_part(version))}/"
