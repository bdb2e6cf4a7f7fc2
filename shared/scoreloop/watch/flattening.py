"""A block of rows as flat columns: of numbers, of text, of times, or of vectors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.errors import BadInput
from scoreloop.core.nested import parsed
from scoreloop.datasets.cells import as_text
from scoreloop.datasets.source import MOST_COLUMNS, TOO_WIDE, Block, Row

# A shorter list of numbers is so many columns.
_FEWEST_DIMENSIONS = 16
_DEEPEST = 5
_NUMBERS = {int, float, msgspec.Raw}
VECTOR = pa.list_(pa.float32())


def flat_columns(block: Block) -> dict[str, pa.Array]:
    columns = _of_rows(block, "") if isinstance(block, list) else _of_table(block)
    found = dict(columns)
    if len(found) > MOST_COLUMNS:
        raise BadInput(TOO_WIDE)
    return found


def _of_table(table: pa.Table) -> Iterator[tuple[str, pa.Array]]:
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        column, kind = chunks.combine_chunks(), chunks.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            yield name, column.cast(pa.float64(), safe=False)
        elif pa.types.is_temporal(kind) or kind == pa.dictionary(pa.int32(), pa.string()):
            yield name, column
        elif pa.types.is_nested(kind) or pa.types.is_binary(kind) or _holds_json(column):
            yield from _of_cells(name, column.to_pylist())
        else:
            yield name, column.cast(pa.string())


def _holds_json(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) and any(
        isinstance(parsed(cell), dict | list) for cell in column[:3].to_pylist()
    )


def _of_rows(rows: Iterable[Row | None], prefix: str) -> Iterator[tuple[str, pa.Array]]:
    rows = list(rows)
    columns = defaultdict[str, list[Any]](lambda: [None] * len(rows))
    for place, row in enumerate(rows):
        for name, cell in (row or {}).items():
            columns[name][place] = cell
        if len(columns) > MOST_COLUMNS:
            break
    for name, cells in columns.items():
        yield from _of_cells(f"{prefix}{name}", cells)


def _of_cells(name: str, cells: list[Any]) -> Iterator[tuple[str, pa.Array]]:
    first = parsed(next((cell for cell in cells if cell is not None and cell != ""), None))
    if isinstance(first, dict | list) and name.count(".") < _DEEPEST:
        values = [None if cell == "" else parsed(cell) for cell in cells]
        if all(isinstance(value, dict | None) for value in values):
            yield from _of_rows(values, f"{name}.")
            return
        if all(
            value is None or (isinstance(value, list) and _NUMBERS.issuperset(map(type, value))) for value in values
        ):
            yield from _of_vectors(name, values)
            return
    yield name, pa.array([cell.hex() if isinstance(cell, bytes) else as_text(cell) for cell in cells], pa.string())


def _of_vectors(name: str, vectors: list[list[Any] | None]) -> Iterator[tuple[str, pa.Array]]:
    numbers = msgspec.json.decode(msgspec.json.encode(vectors), type=list[list[float] | None])
    longest = max(len(vector or ()) for vector in numbers)
    if longest >= _FEWEST_DIMENSIONS:
        yield name, pa.array(numbers, VECTOR)
        return
    for place in range(longest):
        yield (
            f"{name}[{place}]",
            pa.array([one[place] if one and place < len(one) else None for one in numbers], pa.float64()),
        )


def as_texts(column: pa.Array) -> pa.Array:
    """A blank is null."""
    texts = (
        pc.utf8_trim_whitespace(column.cast(pa.string()))
        if column.type != VECTOR
        else pa.nulls(len(column), pa.string())
    )
    return pc.if_else(pc.equal(texts, ""), None, texts)


def as_vectors(column: pa.Array, dimensions: int) -> tuple[np.ndarray, int]:
    """Of length 1, and how many others there are that have another size."""
    if column.type != VECTOR:
        return np.empty((0, dimensions), np.float32), len(column) - as_texts(column).null_count
    fitting = column.filter(pc.equal(pc.list_value_length(column), dimensions))
    vectors = np.nan_to_num(fitting.flatten().to_numpy(zero_copy_only=False).reshape(-1, dimensions))
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return vectors / lengths, len(column) - column.null_count - len(fitting)
