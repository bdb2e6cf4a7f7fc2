"""The warehouse as Parquet files. Readers see only the files that a commit names, and nobody takes a lock."""

import secrets
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from scoreloop.adapters.local.store import FolderStore
from scoreloop.core.records import Stored, stable_id, unreadable
from scoreloop.core.schema import TABLES
from scoreloop.core.tables import to_parquet
from scoreloop.core.topology import TABLE
from scoreloop.ports import StreamsLost

_INDEXED = (*TABLES[TABLE].cluster_by, "suite", "scores.list.element.metric", "scores.list.element.status")


class _Commit(Stored):
    streams: list[str]


class FolderWarehouse:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files = FolderStore(root)

    def write(self, owner: str, rows: pa.Table) -> str:
        stream = f"streams/{owner}/{secrets.token_hex(8)}.parquet"
        self._files.create(stream, to_parquet(rows, _INDEXED))
        return stream

    def commit(self, owner: str, streams: Sequence[str]) -> None:
        if not all((self.root / stream).exists() for stream in streams):
            raise StreamsLost
        self._files.create(f"commits/{owner}.{stable_id(*streams)}.json", _Commit(streams=list(streams)).to_bytes())

    def committed_files(self, owner: str | None = None) -> list[Path]:
        # A bare list is format 1 too.
        reader, streams = TypeAdapter[_Commit | list[str]](_Commit | list[str]), list[str]()
        for key in self._commits(owner):
            try:
                found = reader.validate_json(self._files.read(key) or "[]")
            except ValidationError:
                raise unreadable(str(self.root / key)) from None
            streams += found if isinstance(found, list) else found.streams
        return [self.root / stream for stream in streams]

    def discard(self, owner: str) -> None:
        """For a run that will never end."""
        for key in self._commits(owner):
            self._files.delete(key)
        self._files.delete_folder(f"streams/{owner}")

    def _commits(self, owner: str | None) -> list[str]:
        return [key for key in self._files.keys("commits/") if owner is None or key.startswith(f"commits/{owner}.")]
