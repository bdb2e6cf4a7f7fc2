"""Messages that Pub/Sub gave up on, kept until a person sends them again."""

from datetime import datetime

from scoreloop.core.messages import Message
from scoreloop.core.records import Stored
from scoreloop.ports import Store
from scoreloop.state.objects import load

_FOLDER = "dead-letters/"


class DeadLetter(Stored):
    id: str
    received_at: datetime
    message: Message


def keep(store: Store, letter: DeadLetter) -> None:
    store.create(f"{_FOLDER}{letter.id}.json", letter.to_bytes())


def kept(store: Store) -> list[DeadLetter]:
    letters = (load(store, key, DeadLetter) for key in store.keys(_FOLDER))
    return sorted(filter(None, letters), key=lambda letter: letter.received_at)


def forget(store: Store, letter: DeadLetter) -> None:
    store.delete(f"{_FOLDER}{letter.id}.json")
