"""CSV as people save it. Every cell is text."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain, islice

from scoreloop.datasets.source import MOST_ROW_BYTES, TOO_LARGE, Broken, Row, check_distinct, in_blocks
from scoreloop.datasets.text_lines import text_lines

_SEPARATORS = ",;\t|"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_HEADER_WITHIN_LINES = 30
_CAUSES = {
    "unexpected end of data": "a quote is never closed",
    "expected after": 'text follows a closing quote; put the whole cell in quotes and write each quote inside it as ""',
    "field larger": f"{TOO_LARGE}, or a quote is never closed",
}


def csv_blocks(stream: BufferedReader, is_known: Callable[[str], bool]) -> Iterator[list[Row]]:
    """`is_known` says whether a name is that of a column which we can use, and so helps to find the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_BYTES))
    lines = text_lines(stream)
    head = list(islice(lines, _HEADER_WITHIN_LINES))
    separator, skipped = _find_header(head, is_known)
    return in_blocks(_rows(chain(head[skipped:], lines), separator, skipped))


def _find_header(head: list[str], is_known: Callable[[str], bool]) -> tuple[str, int]:
    """The separator and the number of lines above the header: whichever reading gives the most known names."""
    hint = _SEPARATOR_HINT.fullmatch(head[0]) if head else None
    first = 1 if hint else 0
    best, found = (-1, -1), (",", first)
    for separator in hint[1] if hint else _SEPARATORS:
        reader = csv.reader(head[first:], delimiter=separator)
        start, widest_above = first, 0
        with suppress(csv.Error):
            for cells in reader:
                names = [cell for cell in cells if cell.strip()]
                known = len(set(filter(is_known, names)))
                # A row of data can hold a word such as "answer" too, but then the rows above it are as wide.
                if names and (not widest_above or known > 1 or (known and len(names) > widest_above)):
                    merit = (known, len(names) if not widest_above or known > best[0] else -1)
                    if merit > best:
                        best, found = merit, (separator, start)
                start, widest_above = first + reader.line_num, max(widest_above, len(names))
    return found


def _rows(lines: Iterator[str], separator: str, skipped: int) -> Iterator[tuple[Row, int]]:
    reader = csv.reader(lines, delimiter=separator, strict=True)
    line = skipped + 1
    try:
        header = next(reader, [])
        names = [cell.strip() or f"column_{number}" for number, cell in enumerate(header, 1)]
        check_distinct(names, line)
        unnamed = [name for name, cell in zip(names, header, strict=True) if not cell.strip()]
        line = skipped + reader.line_num + 1
        for cells in reader:
            content = "".join(cells)
            # Files joined end to end repeat their header.
            if content.strip() and cells != header:
                if len(cells) != len(names):
                    _check_width(cells, header, line)
                row = dict(zip(names, cells, strict=False))
                for name in unnamed:
                    if not row.get(name):
                        row.pop(name, None)
                yield row, len(content)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        cause = next((cause for words, cause in _CAUSES.items() if words in str(error)), str(error))
        raise Broken(cause, line) from None


def _check_width(cells: list[str], header: list[str], line: int) -> None:
    """Only empty cells at the end may be spare. A short row may be a file that was cut off."""
    if any(cell.strip() for cell in cells[len(header) :] + header[len(cells) :]):
        advice = "; put a cell that holds the separator in quotes" if len(cells) > len(header) else ""
        raise Broken(f"{len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {len(header)}{advice}", line)
