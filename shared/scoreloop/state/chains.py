"""A record that changes by compare-and-swap. Each version is a new object, so its history stays."""

import secrets
from typing import TypeVar

from scoreloop.core.records import Stored
from scoreloop.ports import Store
from scoreloop.state.objects import load_required

# Keys count down, so that the newest is the first in a listing.
_TOP = 10**10


class Link(Stored):
    number: int = 0
    author: str = ""  # lets a writer whose reply was lost recognise its own write


L = TypeVar("L", bound=Link)


def newest(store: Store, folder: str, kind: type[L]) -> L | None:
    key = store.first_key(folder)
    return None if key is None else load_required(store, key, kind)


def swap(store: Store, folder: str, changed: L) -> L | None:
    """Write a changed copy of the newest version. None if another has been written since that was read."""
    link = changed.model_copy(update={"number": changed.number + 1, "author": secrets.token_hex(8)})
    key, data = f"{folder}{_TOP - link.number:010d}.json", link.to_bytes()
    return link if store.create(key, data) or store.read(key) == data else None
