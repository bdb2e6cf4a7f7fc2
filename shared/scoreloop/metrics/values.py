"""Cells as numbers and as classes."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoreloop.stats.intervals import Floats

MISSING, OTHER = -2, -1
Mark = Literal[".", ",", "unknown"]
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0+)?")


def class_of(label: str) -> str:
    """`1`, `1.0`, ` 1` and `True` are one class, as are `Cat` and `cat`."""
    text = label.strip().casefold()
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else {"true": "1", "false": "0"}.get(text, text)


def slice_of(value: str) -> str:
    return class_of(unicodedata.normalize("NFKC", value))


def class_codes(texts: pa.Array, classes: Sequence[str]) -> NDArray[np.int64]:
    """Each cell's place among the classes, or MISSING, or OTHER."""
    places, encoded = _places(tuple(classes)), texts.fill_null("").dictionary_encode()
    codes = np.array([places.get(class_of(text), OTHER) for text in encoded.dictionary.to_pylist()], np.int64)
    return codes[encoded.indices.to_numpy()]


@lru_cache(16)
def _places(classes: tuple[str, ...]) -> dict[str, int]:
    return {name: place for place, name in enumerate(classes)} | {"": MISSING}


def numbers(texts: pa.Array, mark: Mark | None = None) -> Floats:
    """NaN where a text is not plainly a finite number. Either decimal mark, and a percent sign, are understood.

    `mark` is that of the whole column, if these are only some of its cells.
    """
    values = None if mark == "," else _plain(texts)
    if values is None:
        by_point, by_comma = readings = _readings(texts)
        mark = mark or _mark_in([readings])
        if mark == "unknown":
            in_doubt = ~np.isnan(by_comma) & pc.match_substring_regex(texts.fill_null(""), "[,，]").to_numpy(False)
            values = np.where(np.isnan(by_point), by_comma, np.where(in_doubt, np.nan, by_point))
        else:
            values = by_point if mark == "." else by_comma
    return np.where(np.isfinite(values), values, np.nan)


def decimal_mark(parts: Callable[[], Iterable[pa.Array]]) -> Mark | None:
    """Of a column that comes in parts. None if all its cells are as programs write numbers."""
    return None if all(_plain(texts) is not None for texts in parts()) else _mark_in(map(_readings, parts()))


def _plain(texts: pa.Array) -> Floats | None:
    try:
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _readings(texts: pa.Array) -> tuple[Floats, Floats]:
    texts = pc.replace_substring(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")), "−", "-")
    return _with_marks(texts, ".", ","), _with_marks(texts, ",", ".")


def _mark_in(readings: Iterable[tuple[Floats, Floats]]) -> Mark:
    """`1,234` and `1.234` can each be two numbers. The cells that can be only one show which is meant."""
    has_points = has_commas = False
    for by_point, by_comma in readings:
        has_points |= bool((np.isnan(by_comma) & ~np.isnan(by_point)).any())
        has_commas |= bool((np.isnan(by_point) & ~np.isnan(by_comma)).any())
    return "unknown" if has_points == has_commas else "." if has_points else ","


def _with_marks(texts: pa.Array, decimal: str, thousands: str) -> Floats:
    between = f"[{thousands} '’]"
    number = rf"^[+-]?((\d+|[1-9]\d{{0,2}}({between}\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?( ?%)?$"
    fitting = pc.if_else(pc.match_substring_regex(texts, number), texts, None)
    digits = pc.replace_substring(pc.replace_substring_regex(fitting, f"{between}|%", ""), decimal, ".")
    found = pc.divide(digits.cast(pa.float64()), pc.if_else(pc.ends_with(texts, "%"), 100.0, 1.0))
    return found.to_numpy(zero_copy_only=False)


def is_blank(texts: pa.Array) -> NDArray[np.bool_]:
    return pc.equal(pc.utf8_trim_whitespace(texts.fill_null("")), "").to_numpy(zero_copy_only=False)
