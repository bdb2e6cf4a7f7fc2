"""What every reader yields, and the limits that all of them keep."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from scoreloop.core.errors import shorten

# A Pub/Sub message holds 10 MB and a BigQuery write 20 MB, and a stored row also carries its scores.
MOST_ROW_BYTES = 8 * 2**20
# Escapes can make a row's text in a file several times as long as the row.
MOST_LINE_BYTES = 4 * MOST_ROW_BYTES
TOO_LARGE = f"the row is over the limit of {MOST_ROW_BYTES >> 20} MiB"

BLOCK_BYTES = 2**20
BLOCK_ROWS = 2000

Row = dict[str, Any]


class Broken(Exception):
    """A reader cannot go on. Whoever knows the file's name turns this into `BadInput`."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        self.cause, self.line = cause, line


@dataclass(frozen=True)
class Source:
    name: str
    blocks: Iterator[list[Row]]  # the rows are the reader's own copies, free to be changed
    # Whether the format has no lists, so that a list can only be written as text. Known once reading has begun.
    lacks_lists: Callable[[], bool] = bool


def in_blocks(sized_rows: Iterable[tuple[Row, int]]) -> Iterator[list[Row]]:
    block, size = [], 0
    for row, length in sized_rows:
        block.append(row)
        size += length
        if len(block) == BLOCK_ROWS or size > BLOCK_BYTES:
            yield block
            block, size = [], 0
    yield block


def check_distinct(names: list[str], line: int | None = None) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise Broken(f"{times} columns are named {shorten(name)}", line)
