"""Rows from Python objects. The caller's data is never changed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from scoreloop.core.errors import BadInput
from scoreloop.datasets.source import BLOCK_ROWS, Broken, Row, Source, check_distinct, in_blocks


def object_source(data: Any, name: str | None = None) -> Source:
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        blocks = _frame_blocks(data)
    elif hasattr(data, "__arrow_c_stream__"):
        blocks = arrow_blocks(pa.RecordBatchReader.from_stream(data))
    elif isinstance(data, Iterable) and not isinstance(data, Mapping | bytes):
        blocks = in_blocks((_copy(row, number), 0) for number, row in enumerate(data, 1))
    else:
        raise BadInput(f"expected a path, a list of dicts, a DataFrame or an Arrow table, not {type(data).__name__}")
    return Source(name or f"<{type(data).__name__}>", blocks)


def arrow_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[list[Row]]:
    for batch in batches:
        check_distinct(batch.schema.names)
        for start in range(0, len(batch), BLOCK_ROWS):
            columns = [_plain(column).to_pylist() for column in batch.slice(start, BLOCK_ROWS).columns]
            yield _zipped(batch.schema.names, columns)


def _plain(column: pa.Array) -> pa.Array:
    """Python has no nanoseconds, and would spell the 32-bit number 0.1 as 0.10000000149011612."""
    if pa.types.is_temporal(column.type) and getattr(column.type, "unit", None) == "ns":
        return column.cast(pa.int64() if pa.types.is_duration(column.type) else pa.string())
    return column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column


def _frame_blocks(frame: Any) -> Iterator[list[Row]]:
    """Not through Arrow, which refuses a column of mixed types."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = list(map(str, frame.columns))
    check_distinct(names)
    for start in range(0, len(frame), BLOCK_ROWS):
        part = frame.iloc[start : start + BLOCK_ROWS].astype(object)
        yield _zipped(names, part.where(part.notna(), None).to_numpy().T.tolist())


def _zipped(names: list[str], columns: list[list[Any]]) -> list[Row]:
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def _copy(row: Any, number: int) -> Row:
    if not isinstance(row, Mapping):
        raise Broken(f"row {number} is {type(row).__name__}, not a dict")
    return {str(name): value for name, value in row.items()}
