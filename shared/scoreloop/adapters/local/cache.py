"""The reply cache of a laptop. A file for each reply would cost more than the call's own processor time."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from scoreloop.core.errors import Unavailable

_LOCK_WAIT_SECONDS = 60


class SqliteCache:
    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        if not keys or not self._path.exists():
            return {}
        with self._database() as database:
            sql = "SELECT key, reply FROM replies WHERE key IN (SELECT value FROM json_each(?))"
            return dict(database.execute(sql, [json.dumps(list(keys))]))

    def put(self, replies: Mapping[str, bytes]) -> None:
        with self._database() as database, database:
            database.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?)", replies.items())

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS, isolation_level="IMMEDIATE")
            ) as database:
                database.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB)")
                yield database
        except sqlite3.Error as error:
            raise Unavailable(f"cannot use {self._path}: {error}") from error
