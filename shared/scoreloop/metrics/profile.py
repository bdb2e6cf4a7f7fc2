"""What metrics need to know of a whole dataset before its first row is scored."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.roles import LIST_ROLES, ROLES, Role
from scoreloop.metrics.text.scripts import HAN, OTHER_UNSPACED, count_within

_MOST_LABELS = 1000


@dataclass
class Profile:
    # Of the references:
    words: int = 0
    han_characters: int = 0
    other_unspaced_characters: int = 0

    labels: set[str] = field(default_factory=set)
    # Roles that have some text in some row.
    filled: set[Role] = field(default_factory=set)

    def add(self, rows: pa.Table) -> None:
        for role in set(ROLES) - self.filled:
            values = pc.list_flatten(rows[role]) if role in LIST_ROLES else rows[role]
            if pc.max(pc.binary_length(values)).as_py():
                self.filled.add(role)
        self._count_scripts(pc.list_flatten(rows["reference"]).combine_chunks())
        if len(self.labels) < _MOST_LABELS:
            self.labels.update(pc.unique(rows["label"]).drop_null()[:_MOST_LABELS].to_pylist())

    def _count_scripts(self, texts: pa.Array) -> None:
        if not len(texts):
            return
        _, offsets, data = texts.buffers()
        bounds = np.frombuffer(offsets, np.int32)
        utf8 = np.frombuffer(data or b"", np.uint8)[bounds[texts.offset] : bounds[texts.offset + len(texts)]]
        self.words += int(np.count_nonzero(utf8 <= ord(" "))) + len(texts)
        # Nearly all unspaced text takes three bytes a character, so only those need decoding.
        starts = np.flatnonzero(utf8 & 0xF0 == 0xE0)
        first, second, third = (utf8[starts + index].astype(np.int32) for index in range(3))
        code_points = (first & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
        self.han_characters += count_within(code_points, HAN)
        self.other_unspaced_characters += count_within(code_points, OTHER_UNSPACED)
