"""Attempts at a shard that calls models: who is at work on it, and what each has used.

This only saves money. If two attempts do run at once, the scores are still written once and the budget still holds.
"""

import time
from dataclasses import dataclass
from itertools import count

from scoreloop.core.records import Stored
from scoreloop.core.results import Usage
from scoreloop.ports import Store
from scoreloop.state.objects import fetched, load

# An object takes one write a second.
BEAT_SECONDS = 2.0
_DEAD_AFTER_BEATS = 5


class _Tab(Stored):
    usage: Usage
    beat: int = 0


@dataclass(frozen=True)
class Attempt:
    store: Store
    run_id: str
    piece: str
    number: int

    def key(self, part: str) -> str:
        return f"runs/{self.run_id}/calls/{self.piece}-{self.number}.{part}"

    def beat(self, beat: int, usage: Usage) -> None:
        self.store.replace(self.key("beat"), _Tab(usage=usage, beat=beat).to_bytes())

    def end(self, usage: Usage) -> None:
        self.store.create(self.key("end"), _Tab(usage=usage).to_bytes())

    def is_alive(self) -> bool:
        """Watches its heartbeat, which needs no agreement between clocks."""
        first, deadline = self.store.read(self.key("beat")), time.monotonic() + BEAT_SECONDS * _DEAD_AFTER_BEATS
        while self.store.read(self.key("end")) is None and time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS / 4)
            if self.store.read(self.key("beat")) != first:
                return True
        return False


def claim(store: Store, run_id: str, piece: str) -> Attempt | None:
    """None if another attempt is at work."""
    for number in count():
        attempt, following = (Attempt(store, run_id, piece, n) for n in (number, number + 1))
        if store.create(attempt.key("claim"), b""):
            return attempt
        if store.read(following.key("claim")) is None and attempt.is_alive():
            break
    return None


def usage_of_run(store: Store, run_id: str) -> Usage:
    """Of an attempt that was killed, up to its last heartbeat."""
    # Sorted, an attempt's `end` comes after its `beat` and replaces it.
    keys = {key.rpartition(".")[0]: key for key in store.keys(f"runs/{run_id}/calls/") if not key.endswith(".claim")}
    tabs = fetched(lambda key: load(store, key, _Tab), list(keys.values()), 16)
    return sum((tab.usage for tab in tabs if tab), Usage())
