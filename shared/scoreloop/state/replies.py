"""The reply cache of a deployment: one object for each reply, so that every shard sees every other's."""

from collections.abc import Mapping, Sequence

from scoreloop.ports import Store
from scoreloop.state.objects import fetched

_AT_ONCE = 32


class StoreCache:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = fetched(lambda key: self._store.read(f"replies/{key}"), keys, _AT_ONCE)
        return {key: data for key, data in zip(keys, found, strict=True) if data is not None}

    def put(self, replies: Mapping[str, bytes]) -> None:
        list(fetched(lambda key: self._store.create(f"replies/{key}", replies[key]), list(replies), _AT_ONCE))
