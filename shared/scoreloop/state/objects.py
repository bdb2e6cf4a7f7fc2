"""Typed records on top of the store."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pydantic import ValidationError

from scoreloop.core.errors import Unavailable
from scoreloop.core.records import Record, unreadable
from scoreloop.ports import Store

R = TypeVar("R", bound=Record)
T = TypeVar("T")
K = TypeVar("K")


def load(store: Store, key: str, kind: type[R]) -> R | None:
    data = store.read(key)
    return None if data is None else _decoded(data, key, kind)


def load_required(store: Store, key: str, kind: type[R]) -> R:
    return _decoded(required(store, key), key, kind)


def _decoded(data: bytes, key: str, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(data)
    except ValidationError:
        raise unreadable(key) from None


def required(store: Store, key: str) -> bytes:
    data = store.read(key)
    if data is None:
        raise Unavailable(f"{key} is missing from the state store")
    return data


def settle(store: Store, key: str, record: R) -> R:
    """Write a record once. Whoever comes second gets the first one's record, and goes on with that."""
    return record if store.create(key, record.to_bytes()) else load_required(store, key, type(record))


def names_in(store: Store, folder: str) -> list[str]:
    return [key.removeprefix(folder).removesuffix(".json") for key in store.keys(folder)]


def fetched(fetch: Callable[[K], T], keys: Sequence[K], at_once: int) -> Iterator[T]:
    """`map`, with a bounded number of reads under way, since each mostly waits."""
    with ThreadPoolExecutor(at_once) as pool:
        for start in range(0, len(keys), at_once):
            yield from pool.map(fetch, keys[start : start + at_once])
