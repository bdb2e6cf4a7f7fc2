"""A baseline's profile: what kind each column is, its bins and its counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.drift import Aspect, DataProfile, Feature
from scoreloop.core.errors import BadInput
from scoreloop.core.nested import name_key
from scoreloop.datasets.columns import assign_roles
from scoreloop.datasets.source import Block
from scoreloop.datasets.times import time_in
from scoreloop.stats.drift import binned, edges_of
from scoreloop.stats.intervals import SEED
from scoreloop.watch.aspects import categories_of, numbers_of
from scoreloop.watch.flattening import VECTOR, as_texts, as_vectors, flat_columns

# Past this, the profile is of a seeded random sample.
_MOST_BYTES = 192 * 2**20
_TO_JUDGE_BY = 2000
MOST_CATEGORIES = 1000
_REGIONS, _ROWS_FOR_REGIONS = 12, 2000
_NAMED_AS_ID = re.compile(r"(?i:(^|[\s_.-])(id|uuid|guid|key)|unnamed: 0|index)$|[a-z](Id|ID)$")
_NAMED_AS_TIME = re.compile(r"time|date|epoch|(^|_)(at|ts)$", re.IGNORECASE)


def profile_of(blocks: Iterable[Block], ignore: Collection[str] = ()) -> DataProfile:
    parts, rows = _held(blocks)
    features, centres, left_out = list[Feature](), dict[str, list[list[float]]](), dict[str, str]()
    roles = {name: role for role, name in assign_roles(parts, {}).roles.items()}
    for name in list(parts):
        column = _joined(parts.pop(name))
        aspects = "ignored" if is_ignored(name, ignore) else _aspects(name, column, roles.get(name))
        if isinstance(aspects, str):
            left_out[name] = aspects
            continue
        total = rows
        if "region" in aspects:
            centres[name], rest = _regions(column)
            column, total = rest, rows - len(column) + len(rest)
        features += [_feature(name, aspect, column, total, centres.get(name, [])) for aspect in aspects]
    return DataProfile(rows=rows, features=features, centres=centres, left_out=left_out)


def is_ignored(name: str, ignore: Collection[str]) -> bool:
    return not {name_key(name), name_key(re.split(r"[.\[]", name)[0])}.isdisjoint(map(name_key, ignore))


def _held(blocks: Iterable[Block]) -> tuple[dict[str, list[pa.Array]], int]:
    random, share, size = np.random.default_rng(SEED), 1.0, 0
    held: list[tuple[int, dict[str, pa.Array]]] = []

    def thinned(count: int, columns: dict[str, pa.Array], share: float) -> tuple[int, dict[str, pa.Array]]:
        kept = random.random(count) < share
        return int(kept.sum()), {name: column.filter(kept) for name, column in columns.items()}

    for block in blocks:
        part = len(block), {name: _compact(column) for name, column in flat_columns(block).items()}
        held.append(part if share == 1 else thinned(*part, share))
        if (size := size + sum(column.nbytes for column in held[-1][1].values())) > _MOST_BYTES:
            for place, part in enumerate(held):
                held[place] = thinned(*part, 0.5)
            share, size = share / 2, size // 2
    parts = defaultdict[str, list[pa.Array]](list)
    for _, columns in held:
        for name, column in columns.items():
            parts[name].append(column)
    return parts, sum(count for count, _ in held)


def _compact(column: pa.Array) -> pa.Array:
    """Numbers take less room than their text. With a leading zero they are codes."""
    if pa.types.is_dictionary(column.type):
        # Parquet's reader leaves a megabyte or two to spare in each dictionary.
        return pa.DictionaryArray.from_arrays(column.indices, pa.concat_arrays([column.dictionary]))
    if pa.types.is_string(column.type) and not pc.any(pc.match_substring_regex(column[:200], r"^0\d")).as_py():
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
    return column


def _joined(parts: list[pa.Array]) -> pa.Array:
    parts = [part for part in parts if part.null_count < len(part)] or parts[:1]
    if len({part.type for part in parts}) > 1:
        parts = [part for part in parts if part.type == VECTOR] or list(map(as_texts, parts))
    return pa.concat_arrays(parts)


def _aspects(name: str, column: pa.Array, role: str | None) -> list[Aspect] | str:
    """Or why the column is left out."""
    if pa.types.is_temporal(column.type):
        return "a time"
    if column.type == VECTOR:
        return ["region", "remoteness"] if len(column) - column.null_count >= 4 else "too few embeddings"
    # Runs of rows from all over the column, since a file may be sorted.
    runs = pa.concat_arrays(
        [column.slice(start, 50) for start in range(0, len(column), max(len(column) // 40, 50))] or [column]
    )
    texts = as_texts(runs if runs.null_count < len(runs) else column.drop_null()[:_TO_JUDGE_BY]).drop_null()
    distinct = len(texts.unique())
    if _NAMED_AS_ID.search(name) and (distinct > 20 or distinct == len(texts) > 1):
        return "an id"
    values, misfits = numbers_of("number", texts)
    if misfits <= len(texts) / 20 and not (
        pa.types.is_string(column.type) and pc.any(pc.match_substring_regex(texts, r"^0\d")).as_py()
    ):
        return _why_no_quantity(name, values[~np.isnan(values)]) or ["number"]
    if all(map(_is_time, texts[:: max(len(texts) // 10, 1)].to_pylist())):
        return "a time"
    length, spaced = (
        pc.mean(one).as_py() for one in (pc.utf8_length(texts), pc.match_substring(texts, " ").cast(pa.int8()))
    )
    is_unspaced = pc.mean(pc.binary_length(texts)).as_py() > 2 * length  # as Chinese is
    is_prose = (spaced > 0.5 or is_unspaced) and (length > 40 or distinct > max(len(texts) / 2, 20))
    if is_prose or (role in ("prompt", "response") and length > 15):
        return ["length", "script"] if role in ("prompt", "context", "history") else ["length", "script", "refusal"]
    return "an id" if distinct > 0.9 * len(texts) >= 18 else ["category"]


def _why_no_quantity(name: str, values: np.ndarray) -> str | None:
    if len(values) and _NAMED_AS_TIME.search(name) and values.min() > 5e8:
        return "a time"
    if len(values) < 20 or len(np.unique(values)) < len(values) or (values != values.round()).any():
        return None
    steps = np.diff(values)
    counts_rows = np.mean(steps == np.median(steps)) > 0.8 or np.ptp(values) < 2 * len(values)
    return "an id" if counts_rows or np.abs(values).min() > 1e14 else None


def _is_time(text: str) -> bool:
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b", text):  # whichever way round it is
        return True
    with suppress(BadInput):
        return bool(time_in(text, ""))
    return False


def _regions(column: pa.Array) -> tuple[list[list[float]], pa.Array]:
    """Centres by k-means on some rows, and the other rows. Those that placed the centres lie misleadingly close."""
    order = np.random.default_rng(SEED).permutation(len(column))
    taken = min(len(column) // 2, _ROWS_FOR_REGIONS)
    placing = column.take(order[:taken]).drop_null()
    placing = placing if len(placing) else column.drop_null()
    vectors, _ = as_vectors(placing, pc.mode(pc.list_value_length(placing))[0]["mode"].as_py())
    centres = vectors[: max(min(_REGIONS, len(vectors) // 10), 1)]
    for _ in range(10):
        sums = np.eye(len(centres))[(vectors @ centres.T).argmax(axis=1)].T @ vectors
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)
    return centres.astype(float).round(4).tolist(), column.take(order[taken:])


def _feature(name: str, aspect: Aspect, column: pa.Array, rows: int, centres: list[list[float]]) -> Feature:
    if aspect in ("category", "script"):
        found = categories_of(aspect, column)
        kept = Counter(dict(found.most_common(MOST_CATEGORIES)))
        counts = [*kept.values(), found.total() - kept.total(), rows - found.total()]
        return Feature(column=name, aspect=aspect, categories=list(kept), counts=counts)
    values, misfits = numbers_of(aspect, column, centres)
    fixed = {"region": np.arange(len(centres) - 1) + 0.5, "refusal": np.array([0.5])}
    # A large column's quantiles are as good from a part of it.
    some = values if len(values) < 200_000 else values[np.random.default_rng(SEED).integers(len(values), size=100_000)]
    edges = fixed[aspect].tolist() if aspect in fixed else edges_of(np.sort(some))
    counts = binned(values, edges).tolist()
    return Feature(column=name, aspect=aspect, edges=edges, counts=[*counts, misfits, rows - sum(counts) - misfits])
