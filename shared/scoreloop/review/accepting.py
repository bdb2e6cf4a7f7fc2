"""Synthetic cases as cards. Each decision rewrites their file; a rejected case moves to a file beside it."""

from collections.abc import Mapping
from pathlib import Path

from scoreloop.core.errors import BadInput
from scoreloop.core.roles import ACCEPTED_BY, SYNTHESIZED_BY
from scoreloop.datasets.cells import as_text, encoder
from scoreloop.datasets.files import file_source
from scoreloop.datasets.source import Row, named_blocks, rows_of
from scoreloop.reports.files import replacing
from scoreloop.review.server import Card

_EDITABLE = ["prompt", "reference"]


class Accepting:
    def __init__(self, path: Path, by: str) -> None:
        if path.suffix.lower() != ".jsonl":
            raise BadInput(f"{path}: synthetic cases are reviewed in their .jsonl file")
        self._by, self._kept, self._rejected = by, path, path.with_suffix(".rejected.jsonl")
        self._ids = [row.get("id") for row in _rows(path) if row.get(SYNTHESIZED_BY)]
        if not self._ids:
            raise BadInput(f"{path} has no synthetic cases; to label a dataset, run it and review the run")
        if None in self._ids or len(set(map(as_text, self._ids))) < len(self._ids):
            raise BadInput(f"{path}: each synthetic case needs an id of its own")

    def __len__(self) -> int:
        return len(self._ids)

    def first_open(self, start: int) -> int:
        cases = self._cases()
        return next((place for place in range(start, len(self)) if not cases[place][1]), len(self))

    def card(self, place: int) -> Card:
        cases = self._cases()
        row, chosen = cases[place] if place < len(self) else ({}, None)
        names = ["kind", "origin", "context", *_EDITABLE] if row else []
        return Card(
            place=place,
            title=f"Synthetic cases in {self._kept.name}",
            question="Could a user ask this, and is the reference right? Edit them first if need be.",
            progress=f"{sum(bool(key) for _, key in cases):,} of {len(self):,} decided. You are {self._by}.",
            choices=[("a", "Accept"), ("r", "Reject")],
            texts=[(name, as_text(row.get(name)) or "") for name in names if row.get(name) or name in _EDITABLE],
            editable=_EDITABLE if row else [],
            chosen=chosen,
        )

    def answer(self, place: int, key: str, edits: Mapping[str, str]) -> None:
        row = self._cases()[place][0]
        # A browser gives a field back with plain line ends.
        changed = {name: text for name, text in edits.items() if name in _EDITABLE}
        changed = {
            name: text for name, text in changed.items() if text.split() != (as_text(row.get(name)) or "").split()
        }
        if not changed.get("prompt", "as it was").strip():
            raise BadInput("a case needs a prompt")
        row |= changed | ({"edited_by": self._by} if changed else {}) | {ACCEPTED_BY: self._by if key == "a" else None}
        # Its new file first, so that a crash in between loses nothing.
        target, other = (self._kept, self._rejected) if key == "a" else (self._rejected, self._kept)
        rows = [row if one.get("id") == row["id"] else one for one in _rows(target)]
        _write(target, rows if row in rows else [*rows, row])
        if other.exists():
            _write(other, [one for one in _rows(other) if one.get("id") != row["id"]])

    def _cases(self) -> list[tuple[Row, str | None]]:
        """Read afresh, since someone may have the file open in an editor too."""
        found = {as_text(row.get("id")): (row, "r") for row in _rows(self._rejected)}
        kept = {as_text(row.get("id")): (row, "a" if row.get(ACCEPTED_BY) else None) for row in _rows(self._kept)}
        return [kept.get(name) or found.get(name) or ({}, "r") for name in map(as_text, self._ids)]


def _rows(path: Path) -> list[Row]:
    if not path.exists() or not path.stat().st_size:
        return []
    source = file_source(str(path), lambda: path.open("rb"), lambda name: False, None, False)
    return [row for block in named_blocks(source) for row in rows_of(block)]


def _write(path: Path, rows: list[Row]) -> None:
    with replacing(path) as file:
        file.write(encoder.encode_lines(rows))
