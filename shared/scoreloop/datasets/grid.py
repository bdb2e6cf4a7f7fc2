"""Rows of cells, as people lay them out in a CSV file or on a sheet."""

import re
from collections.abc import Callable, Iterable, Iterator

from scoreloop.datasets.source import TOO_WIDE, Broken, Row, check_distinct

HEADER_WITHIN = 30
_WIDEST_SHEET = 2**14  # Excel may save all of its columns, however few are filled
_TOTAL = re.compile(r"\s*(grand\s+)?(totals?|sum)\s*+:?\s*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*+[-+]?[\d.,' ]*\d([eE][-+]?\d+)?\s*+%?\s*")
_UNIT = re.compile(
    r"\s*(-|%|[mµ]?s|sec|seconds|usd|eur|[$€£]|tokens|\([^()]{1,12}\)|\[[^\[\]]{1,12}\])\s*", re.IGNORECASE
)

Merit = tuple[int, int]


def best_header(rows: Iterable[tuple[int, list[str]]], is_known: Callable[[str], bool]) -> tuple[Merit, int]:
    """The place of the row with the most known names."""
    best, found, widest_above = (-1, -1), 0, 0
    for place, cells in rows:
        names = [cell for cell in cells[:_WIDEST_SHEET] if cell.strip()]
        known = len(set(filter(is_known, names)))
        # A row of data can hold a word such as "answer" too, but then the rows above it are as wide.
        if names and (not widest_above or known > 1 or (known and len(names) > widest_above)):
            merit = (known, len(names) if not widest_above or known > best[0] else -1)
            if merit > best:
                best, found = merit, place
        widest_above = max(widest_above, len(names))
    return best, found


class Grid:
    """Below its header. A row that may be one of units or of totals is held back until the next shows what it is."""

    def __init__(self, header: list[str], line: int, is_known: Callable[[str], bool], notes: list[str]) -> None:
        if len(header) > _WIDEST_SHEET:
            raise Broken(TOO_WIDE, line)
        self.header, self._notes = header, notes
        self.names = [cell.strip() or f"column_{number}" for number, cell in enumerate(header, 1)]
        check_distinct(self.names, line)
        self._unnamed = [name for name, cell in zip(self.names, header, strict=True) if not cell.strip()]
        self._first_is_scored = bool(header) and is_known(header[0]) and not header[0].strip().lower().endswith("id")
        self._held: tuple[int, list[str]] | None = None
        self._count = 0

    @property
    def is_plain(self) -> bool:
        """Whether the next rows can be taken as they are."""
        return self._held is None and self._count > 1 and not self._unnamed

    def rows(self, numbered: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[Row, int]]:
        for line, cells in numbered:
            content = "".join(cells)
            # Files joined end to end repeat their header.
            if not content.strip() or cells == self.header:
                continue
            if len(cells) != len(self.names):
                if content.strip() == "```":  # copied from a chat
                    continue
                self._check_width(cells, line)
            if self._held:
                yield from self._release(cells)
            self._count += 1
            if is_total(cells) or (self._count == 1 and all(_UNIT.fullmatch(cell) for cell in cells if cell.strip())):
                self._held = line, cells
            else:
                yield self._row(cells), len(content) + len(cells)

    def end(self) -> Iterator[tuple[Row, int]]:
        if self._held is None:
            return
        line, cells = self._held
        if not is_total(cells) or self._count < 3:
            yield self._row(cells), 0
        elif self._first_is_scored and all(map(str.strip, cells)):
            raise Broken("the last row could be one of totals; remove it, or if it is data, move it up", line)
        else:
            self._notes.append(f"Line {line:,} is left out as a row of totals")

    def _release(self, following: list[str]) -> Iterator[tuple[Row, int]]:
        assert self._held is not None
        (line, cells), self._held = self._held, None
        below = [under for cell, under in zip(cells, following, strict=False) if cell.strip()]
        if self._count == 1 and not is_total(cells) and all(map(_NUMBER.fullmatch, below)):
            self._notes.append(f"Line {line:,} is left out as a row of units")
        else:
            yield self._row(cells), 0

    def _row(self, cells: list[str]) -> Row:
        row = dict(zip(self.names, cells, strict=False))
        for name in self._unnamed:
            if not row.get(name):
                row.pop(name, None)
        return row

    def _check_width(self, cells: list[str], line: int) -> None:
        """Only empty cells at the end may be spare. A short row may be a file that was cut off."""
        header = self.header
        if "".join(cells[len(header) :] + header[len(cells) :]).strip():
            advice = "; put a cell that holds the separator in quotes" if len(cells) > len(header) else ""
            raise Broken(f"{len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {len(header)}{advice}", line)


def is_total(cells: list[str]) -> bool:
    if not _TOTAL.fullmatch(cells[0]):
        return False
    figures = [cell for cell in cells[1:] if cell.strip()]
    return bool(figures) and all(map(_NUMBER.fullmatch, figures))
