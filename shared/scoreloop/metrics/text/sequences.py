"""Texts as arrays of small numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]

# Symbol 0 ends a response and symbol 1 a reference. An n-gram that runs past its text takes in that text's end mark,
# so it can match nothing on the other side and needs no masking.
END_MARKS = 2


@dataclass(frozen=True)
class Sequences:
    """Pairs of texts laid end to end (response, reference, response, …), each followed by its end mark."""

    symbols: Integers
    marks: Integers  # where each text's end mark is
    distinct: int  # every symbol is below this

    @cached_property
    def lengths(self) -> Integers:
        """Of each text, without its end mark."""
        return np.diff(self.marks, prepend=-1) - 1

    @property
    def starts(self) -> Integers:
        return self.marks - self.lengths

    def spread(self, per_text: NDArray[Any]) -> NDArray[Any]:
        """Each text's value, once for each of its symbols."""
        return np.repeat(per_text, self.lengths + 1)

    def only(self, keep: NDArray[np.bool_]) -> "Sequences":
        """These texts with some symbols left out. End marks must be kept."""
        kept = np.flatnonzero(keep)
        return Sequences(self.symbols.take(kept), np.searchsorted(kept, self.marks), self.distinct)


@dataclass(frozen=True)
class Characters(Sequences):
    """Texts over their own alphabet, which is small enough to pack several characters into one number."""

    alphabet: str  # the character of each symbol after the end marks

    @classmethod
    def of(cls, texts: list[str]) -> Self:
        code_points = np.frombuffer((" ".join(texts) + " ").encode("utf-32-le"), "<u4").astype(np.intp)
        marks = np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)) + 1) - 1
        present = np.zeros(code_points.max() + 1, bool)
        present[code_points] = True
        used = np.flatnonzero(present)
        distinct = len(used) + END_MARKS
        symbol_of = np.empty(len(present), np.min_scalar_type(distinct))
        symbol_of[used] = np.arange(END_MARKS, distinct)
        return cls(with_end_marks(symbol_of.take(code_points), marks), marks, distinct, as_text(used))

    def classify(self, kind_of: Callable[[str], int], end_mark: int) -> NDArray[np.uint8]:
        """`kind_of` each character, asked once for each character of the alphabet."""
        kinds = bytes([end_mark] * END_MARKS) + bytes(map(kind_of, self.alphabet))
        return np.frombuffer(kinds, np.uint8).take(self.symbols)


def with_end_marks(symbols: Integers, marks: Integers) -> Integers:
    symbols[marks[0::2]] = 0
    symbols[marks[1::2]] = 1
    return symbols


def as_text(code_points: Integers) -> str:
    return code_points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
