"""The hashes by which a row is found in another run."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from scoreloop.core.roles import INPUT_ROLES, LIST_ROLES
from scoreloop.datasets.columns import Layout
from scoreloop.metrics.predictive.classes import SCORE_OF
from scoreloop.metrics.protocol import Batch
from scoreloop.metrics.values import class_of
from scoreloop.stats.pairing import ID, Keys


def keys_of(tables: Iterable[pa.Table], layout: Layout) -> Keys:
    roles = [role for role in (ID, *INPUT_ROLES) if role in layout.roles]
    # A classifier's inputs are its other columns.
    others = (name for name in layout.names if name not in layout.roles.values() and not SCORE_OF.fullmatch(name))
    features = tuple(sorted(others)) if set(roles) <= {"label"} else ()
    parts: dict[str, list[np.ndarray]] = {}
    for rows in tables:
        texts: dict[str, pa.Array] = {
            role: pc.binary_join(rows[role], "\x1e") if role in LIST_ROLES else rows[role] for role in roles
        }
        if features:
            texts["features"] = pc.binary_join_element_wise(
                *Batch(rows).others(features), "\x1f", null_handling="replace"
            )
        for name, column in texts.items():
            parts.setdefault(name, []).append(hashes(column, as_classes=name == "label"))
    return {name: np.concatenate(some) for name, some in parts.items()}


def hashes(texts: pa.Array | pa.ChunkedArray, as_classes: bool = False) -> np.ndarray:
    """0 for a blank."""
    encoded = pc.utf8_trim_whitespace(pa.chunked_array(texts).combine_chunks().fill_null("")).dictionary_encode()
    distinct = pc.replace_substring(pc.utf8_normalize(encoded.dictionary, "NFKD"), "\r\n", "\n").to_pylist()
    spellings = map(class_of, distinct) if as_classes else distinct
    hashed = np.array([xxh3_64_intdigest(text.encode()) if text else 0 for text in spellings], np.uint64)
    return hashed[encoded.indices.to_numpy()]
