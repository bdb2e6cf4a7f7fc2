"""Which row of a baseline is the same case as each of a run's. A key that is not unique on both sides pairs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scoreloop.stats.intervals import scrambled

ID, UNPAIRED = "id", -1
# A hash of each row's id and of each of its inputs, by name. It is 0 where the row has none.
Keys = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Partners:
    places: np.ndarray  # each row's place in the baseline
    by_id_alone: int


def partners(ours: Keys, theirs: Keys, count: int) -> Partners:
    """Inputs outrank ids, since ids are often row numbers, which a sort or an added row shifts."""
    shared = [name for name in ours if name in theirs and ours[name].any() and theirs[name].any()]
    inputs, places = [name for name in shared if name != ID], np.full(count, UNPAIRED)

    def pair_by(names: Sequence[str]) -> np.ndarray:
        rows, others = _matches(*(_combined(keys, names) for keys in (ours, theirs)))
        free = (places[rows] == UNPAIRED) & ~np.isin(others, places)
        places[rows[free]] = others[free]
        return rows[free]

    for names in dict.fromkeys(map(tuple, (shared, inputs))):
        if names and (places == UNPAIRED).any():
            pair_by(names)
    if not (ID in shared and inputs and (places == UNPAIRED).any()):
        return Partners(places, 0)
    rows = pair_by([ID])
    if len(inputs) > 1:  # a new prompt template changes one input, and another dataset changes them all
        alike = np.any([ours[name][rows] == theirs[name][places[rows]] for name in inputs], axis=0)
        places[rows[~alike]], rows = UNPAIRED, rows[alike]
    return Partners(places, len(rows))


def _combined(keys: Keys, names: Sequence[str]) -> np.ndarray:
    key = keys[names[0]]
    for name in names[1:]:
        key = scrambled(key) ^ keys[name]
    return key


def _matches(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (our_keys, our_rows), (their_keys, their_rows) = _unique(ours), _unique(theirs)
    _, mine, others = np.intersect1d(our_keys, their_keys, assume_unique=True, return_indices=True)
    return our_rows[mine], their_rows[others]


def _unique(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, rows, counts = np.unique(keys, return_index=True, return_counts=True)
    usable = (counts == 1) & (values != 0)
    return values[usable], rows[usable]
