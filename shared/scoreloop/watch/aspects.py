"""From a column's cells to the numbers or the categories whose distribution is compared."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.drift import Aspect
from scoreloop.metrics.values import numbers, slice_of
from scoreloop.stats.intervals import Floats
from scoreloop.watch.flattening import as_texts, as_vectors

# The first that a text's opening has. Latin letters turn up in every language, and Han in Japanese.
_SCRIPTS = (
    "Hiragana",
    "Katakana",
    "Hangul",
    "Han",
    "Cyrillic",
    "Arabic",
    "Hebrew",
    "Devanagari",
    "Bengali",
    "Thai",
    "Greek",
    "Latin",
)
_REFUSAL = (
    r"(?i)\b(i|we)\s*(can(no|['’])t|(am|['’]m|are|['’]re) (not able|unable) to|won['’]t|will not|must decline)\b"
    r"|\b(i|we) do( not|n['’]t) (know|have (enough|access|any|that))|\bas an ai\b"
)
_NULLS = ("", "na", "n/a", "nan", "null", "none")
_OPENING = 300
MOST_CHARACTERS = 100


def numbers_of(aspect: Aspect, column: pa.Array, centres: Sequence[Sequence[float]] = ()) -> tuple[Floats, int]:
    """With how many cells are neither null nor such a number. Whatever the two leave out is null."""
    if aspect in ("region", "remoteness"):
        vectors, misfits = as_vectors(column, len(centres[0]))
        closeness = vectors @ np.array(centres, np.float32).T
        return (closeness.argmax(axis=1) if aspect == "region" else 1 - closeness.max(axis=1)).astype(float), misfits
    if aspect == "number" and column.type == pa.float64():
        return column.to_numpy(zero_copy_only=False), 0
    texts = as_texts(column).drop_null()
    if aspect == "length":
        return pc.utf8_length(texts).to_numpy().astype(float), 0
    if aspect == "refusal":
        return pc.match_substring_regex(_opening(texts), _REFUSAL).cast(pa.float64()).to_numpy(), 0
    values = numbers(texts)
    unread = texts.filter(np.isnan(values))
    return values, len(unread) - (pc.sum(pc.is_in(pc.utf8_lower(unread), pa.array(_NULLS))).as_py() or 0)


def categories_of(aspect: Aspect, column: pa.Array) -> Counter[str]:
    """Without the nulls."""
    if aspect == "script":
        openings = _opening(as_texts(column).drop_null())
        found = Counter[str]()
        for script in _SCRIPTS:
            has_it = pc.match_substring_regex(openings, rf"\p{{{script}}}")
            found["Kana" if script in _SCRIPTS[:2] else script] += pc.sum(has_it).as_py() or 0
            openings = openings.filter(pc.invert(has_it))
        return found + Counter(other=len(openings))
    encoded = column if pa.types.is_dictionary(column.type) else as_texts(column).dictionary_encode()
    times = np.bincount(encoded.indices.drop_null().to_numpy(), minlength=len(encoded.dictionary))
    found = Counter()
    for text, count in zip(encoded.dictionary.filter(times > 0).to_pylist(), times[times > 0].tolist(), strict=True):
        found[slice_of(text[:MOST_CHARACTERS])] += count
    del found[""]
    return found


def _opening(texts: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(texts, 0, _OPENING)
