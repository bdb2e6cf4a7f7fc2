"""Cells as numbers and as classes."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoreloop.stats.intervals import Floats

MISSING, OTHER = -2, -1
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


def numbers(texts: pa.Array) -> Floats:
    """NaN where a text is not plainly a finite number. Either decimal mark, and a percent sign, are understood."""
    try:
        values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        texts = pc.replace_substring(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")), "−", "-")
        values = _as_typed(texts)
    return np.where(np.isfinite(values), values, np.nan)


def _as_typed(texts: pa.Array) -> Floats:
    """`1,234` and `1.234` can each be two numbers. The cells that can be only one show which is meant."""
    by_point, by_comma = _with_marks(texts, ".", ","), _with_marks(texts, ",", ".")
    has_points, has_commas = (
        (np.isnan(other) & ~np.isnan(one)).any() for one, other in ((by_point, by_comma), (by_comma, by_point))
    )
    if has_points != has_commas:
        return by_point if has_points else by_comma
    in_doubt = pc.match_substring(texts.fill_null(""), ",").to_numpy(zero_copy_only=False) & ~np.isnan(by_comma)
    return np.where(np.isnan(by_point), by_comma, np.where(in_doubt, np.nan, by_point))


def _with_marks(texts: pa.Array, decimal: str, thousands: str) -> Floats:
    between = f"[{thousands} '’]"
    number = rf"^[+-]?((\d+|[1-9]\d{{0,2}}({between}\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?( ?%)?$"
    fitting = pc.if_else(pc.match_substring_regex(texts, number), texts, None)
    digits = pc.replace_substring(pc.replace_substring_regex(fitting, f"{between}|%", ""), decimal, ".")
    found = pc.divide(digits.cast(pa.float64()), pc.if_else(pc.ends_with(texts, "%"), 100.0, 1.0))
    return found.to_numpy(zero_copy_only=False)


def is_blank(texts: pa.Array) -> NDArray[np.bool_]:
    return pc.equal(pc.utf8_trim_whitespace(texts.fill_null("")), "").to_numpy(zero_copy_only=False)
