"""A dataset's version: a hash of its rows as they were read, wherever they came from and however they were cut."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64

from scoreloop.core.records import stable_id


class Fingerprint:
    def __init__(self) -> None:
        self._hashes = defaultdict[str, xxh3_64](xxh3_64)
        self._rows = 0

    def add(self, rows: pa.Table) -> None:
        for name in rows.column_names:
            if rows[name].null_count < len(rows):
                self._add(name, rows[name].combine_chunks())
        self._rows += len(rows)

    def _add(self, name: str, column: pa.Array) -> None:
        is_list = pa.types.is_list(column.type)
        sizes = (pc.list_value_length if is_list else pc.binary_length)(column).fill_null(0).to_numpy()
        filled = np.flatnonzero(sizes)
        self._hashes[f"{name} rows"].update(((filled + self._rows) << 24 ^ sizes[filled]).tobytes())
        texts = pc.binary_join(column, "\x1e").drop_null() if is_list else column.drop_null()
        _, offsets, data = texts.buffers()
        bounds = np.frombuffer(offsets, np.int32)[texts.offset :]
        self._hashes[name].update(memoryview(data or b"")[bounds[0] : bounds[len(texts)]])

    @property
    def version(self) -> str:
        digests = {name: one.hexdigest() for name, one in sorted(self._hashes.items())}
        return stable_id(self._rows, [item for item in digests.items() if item[1] != xxh3_64().hexdigest()])[:16]
