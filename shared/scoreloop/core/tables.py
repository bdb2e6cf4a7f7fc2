"""Small helpers for Arrow tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from scoreloop.core.records import FORMAT, unreadable

_FORMAT = {b"format": str(FORMAT).encode()}


def blank(kind: pa.DataType, count: int) -> pa.Array:
    """A column with nothing in it. Lists are empty rather than null, as BigQuery has no null arrays."""
    if pa.types.is_list(kind):
        return pa.ListArray.from_arrays(np.zeros(count + 1, np.int32), pa.nulls(0, kind.value_type))
    return pa.nulls(count, kind)


def row_sizes(table: pa.Table) -> NDArray[np.int64]:
    """About how many bytes each row takes in memory."""
    return sum((_sizes(column.combine_chunks()) for column in table.columns), np.zeros(len(table), np.int64))


def _sizes(column: pa.Array) -> NDArray[np.int64]:
    if pa.types.is_list(column.type):
        parents = pc.list_parent_indices(column).to_numpy()
        return np.bincount(parents, _sizes(pc.list_flatten(column)), len(column)).astype(np.int64) + 4
    if pa.types.is_struct(column.type):
        return sum(map(_sizes, column.flatten()), np.zeros(len(column), np.int64))
    if pa.types.is_string(column.type):
        return np.asarray(pc.binary_length(column).fill_null(0), np.int64) + 4
    return np.full(len(column), 8)


def pieces(table: pa.Table, most_bytes: int) -> Iterator[pa.Table]:
    """Consecutive rows, within the limit unless one row alone is over it."""
    ends = np.cumsum(row_sizes(table))
    start = 0
    while start < len(table):
        stop = max(start + 1, int(np.searchsorted(ends, most_bytes + (ends[start - 1] if start else 0), "right")))
        yield table.slice(start, stop - start)
        start = stop


def to_parquet(table: pa.Table, indexed: tuple[str, ...] = ()) -> bytes:
    """Only the `indexed` columns get dictionaries and statistics: on free text both are wasted work."""
    sink, table = pa.BufferOutputStream(), table.replace_schema_metadata((table.schema.metadata or {}) | _FORMAT)
    pq.write_table(table, sink, compression="lz4", use_dictionary=list(indexed), write_statistics=list(indexed))
    return bytes(sink.getvalue())


def from_parquet(data: bytes, name: str) -> pa.Table:
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    except (pa.ArrowException, OSError):
        raise unreadable(name) from None
    if any((table.schema.metadata or {}).get(key, ours) != ours for key, ours in _FORMAT.items()):
        raise unreadable(name)
    return table
