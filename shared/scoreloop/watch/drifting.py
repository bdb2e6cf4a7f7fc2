"""Counting some rows into a profile's bins, and comparing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa

from scoreloop.core.drift import DataProfile, Drift, Feature, FeatureDrift
from scoreloop.core.nested import name_key
from scoreloop.datasets.columns import assign_roles
from scoreloop.datasets.source import Block
from scoreloop.stats.drift import THRESHOLDS, UNNAMED, binned, compared
from scoreloop.watch.aspects import categories_of, numbers_of
from scoreloop.watch.flattening import flat_columns
from scoreloop.watch.profiling import MOST_CATEGORIES, is_ignored

# Served rows have no answers yet.
_TRUTHS = ("label", "reference", "human_label", "reference_trajectory")


class _Counter:
    def __init__(self, feature: Feature, centres: list[list[float]]) -> None:
        self.feature, self._centres = feature, centres
        self.counts, self.new = np.zeros(len(feature.counts), np.int64), Counter[str]()
        self._places = {name: place for place, name in enumerate(feature.categories)}

    def add(self, column: pa.Array) -> None:
        feature = self.feature
        if not feature.is_categorical:
            values, misfits = numbers_of(feature.aspect, column, self._centres)
            self.counts[:-1] += [*binned(values, feature.edges), misfits]
            return
        for name, count in categories_of(feature.aspect, column).items():
            self.counts[self._places.get(name, -2)] += count
            # Of a baseline with more categories than it could keep, nobody knows which are new.
            if name not in self._places and not feature.counts[-2]:
                self.new[name if name in self.new or len(self.new) < 10 * MOST_CATEGORIES else UNNAMED] += count


def drift_from(profile: DataProfile, blocks: Iterable[Block], ignore: Collection[str] = ()) -> Drift:
    features = [one for one in profile.features if not is_ignored(one.column, ignore)]
    counters = defaultdict[str, list[_Counter]](list)
    for one in features:
        counters[one.column].append(_Counter(one, profile.centres.get(one.column, [])))
    spellings = {name_key(name): name for name in (*counters, *profile.left_out)}
    rows, seen = 0, dict[str, None]()
    for block in blocks:
        rows += len(block)
        columns = flat_columns(block)
        for name, column in columns.items():
            known = spellings.get(name_key(name), name)
            known = name if name in counters or known in columns else known
            seen[known] = None
            for counter in counters.get(known, ()):
                counter.add(column)
    truths = {name for role, name in assign_roles(counters, {}).roles.items() if role in _TRUTHS}
    found = {
        counter.feature.name: _judged(counter, rows, len(features), column in seen, column in truths)
        for column, some in counters.items()
        for counter in some
    }
    return Drift(
        drifted=any(one.drifted for one in found.values()),
        features=dict(sorted(found.items(), key=lambda item: _gravity(item[1]), reverse=True)),
        baseline_rows=profile.rows,
        rows=rows,
        left_out=profile.left_out,
        new_columns=[name for name in seen if name_key(name) not in spellings and not is_ignored(name, ignore)],
    )


def _judged(counter: _Counter, rows: int, tests: int, is_there: bool, is_truth: bool) -> FeatureDrift:
    feature, counts = counter.feature, counter.counts
    counts[-1] = rows - counts[:-1].sum()
    if not rows or not any(feature.counts[:-1]) or (is_truth and counts[-1] == rows):
        measure = "l_infinity" if feature.is_categorical else "jensen_shannon"
        return FeatureDrift.model_validate(
            {"distance": None, "drifted": False, "measure": measure, "status": "no data"}
        )
    found = compared(feature, counts, counter.new, tests)
    if is_there:
        return found
    # A field that few rows have may be absent by chance, so it is tested like a column of nulls.
    return found.model_copy(update={"status": "missing", "reason": "the column is missing"})


def _gravity(found: FeatureDrift) -> tuple[bool, float]:
    return found.drifted, -1 if found.distance is None else found.distance / THRESHOLDS[found.measure]
