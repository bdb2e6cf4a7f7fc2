"""What metrics need to know of a whole dataset before its first row is scored."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.roles import LIST_ROLES, ROLES, Role
from scoreloop.metrics.text.scripts import HAN, OTHER_UNSPACED, count_within
from scoreloop.metrics.values import Mark, class_codes, class_of, numbers

MOST_CLASSES = 2000


@dataclass
class Profile:
    # Of the references:
    words: int = 0
    han_characters: int = 0
    other_unspaced_characters: int = 0

    # The distinct labels and predictions, up to a little over the limit.
    values: dict[Role, set[str]] = field(default_factory=lambda: {"label": set(), "prediction": set()})
    # The lowest and highest score, for each predicted class; under "" for rows with no prediction.
    score_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    # Roles that have some text in some row.
    filled: set[Role] = field(default_factory=set)
    coming: set[Role] = field(default_factory=set)  # those of them that a model is yet to fill
    # Of the layout:
    names: list[str] = field(default_factory=list)
    sources: dict[Role, str] = field(default_factory=dict)
    has_reference_lists: bool = False
    # The rows again, for the few choices that need a look of their own.
    tables: Callable[[], Iterable[pa.Table]] = tuple
    marks: dict[tuple[str, Role | None], Mark | None] = field(default_factory=dict)  # by column, once looked for

    @property
    def other_names(self) -> list[str]:
        return [name for name in self.names if name not in self.sources.values() and name not in ROLES]

    @property
    def scores_by_prediction(self) -> dict[str, tuple[float, float]]:
        return {name: ends for name, ends in self.score_ranges.items() if name}

    @property
    def has_probabilities(self) -> bool:
        return all(low >= 0 and high <= 1 for low, high in self.score_ranges.values())

    def classes_in(self, role: Role) -> set[str]:
        return set(map(class_of, self.values[role])) - {""}

    def add(self, rows: pa.Table) -> None:
        for role in set(ROLES) - self.filled:
            values = pc.list_flatten(rows[role]) if role in LIST_ROLES else rows[role]
            shortest = len("[]") if role.endswith("_trajectory") else 0
            if values.null_count < len(values) and pc.max(pc.binary_length(values)).as_py() > shortest:
                self.filled.add(role)
        self._count_scripts(pc.list_flatten(rows["reference"]).combine_chunks())
        for role, values in self.values.items():
            if role in self.filled and len(values) < 4 * MOST_CLASSES:
                values.update(pc.unique(rows[role]).drop_null()[: 4 * MOST_CLASSES].to_pylist())
        if "score" in self.filled and "label" in self.filled:
            self._note_scores(rows)

    def _note_scores(self, rows: pa.Table) -> None:
        scores, classes = numbers(rows["score"].combine_chunks()), sorted(self.classes_in("prediction"))
        # Only two classes say anything about what one score means.
        codes = (
            class_codes(rows["prediction"].combine_chunks(), classes) if len(classes) <= 2 else np.full(len(rows), -1)
        )
        for code, name in [(-1, ""), *enumerate(classes[:2])]:
            if len(found := scores[(np.maximum(codes, -1) == code) & ~np.isnan(scores)]):
                low, high = self.score_ranges.get(name, (np.inf, -np.inf))
                self.score_ranges[name] = min(low, float(found.min())), max(high, float(found.max()))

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
