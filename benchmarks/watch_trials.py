"""Simulated windows and canaries, decided by the product's own code."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from benchmarks.simulation import Random
from scoreloop.remedies.weighing import contests
from scoreloop.watch.drifting import drift_from
from scoreloop.watch.profiling import profile_of


def traffic(random: Random, rows: int) -> pa.Table:
    """Twenty columns of ten awkward kinds."""

    def named(numbers: np.ndarray) -> pa.Array:
        return pa.DictionaryArray.from_arrays(numbers.astype(np.int32), [f"c{n}" for n in range(500)])

    def kinds() -> list[pa.Array | np.ndarray]:
        return [
            random.normal(size=rows),
            random.lognormal(0, 2, rows),
            random.standard_cauchy(rows),
            random.poisson(2, rows),
            random.exponential(size=rows) * (random.random(rows) < 0.1),
            (random.random(rows) < 0.02).astype(int),
            pa.array(random.random(rows), mask=random.random(rows) < 0.3),
            named(random.integers(2, size=rows)),
            named(random.integers(12, size=rows)),
            named(random.zipf(1.5, rows) % 500),
        ]

    return pa.table({f"x{n}": column for n, column in enumerate([*kinds(), *kinds()])})


def false_alarms(random: Random, baseline_rows: int, rows: int, times: int) -> float:
    """Each baseline serves five windows."""

    def alarms() -> Iterator[bool]:
        for _ in range(times // 5):
            profile = profile_of([traffic(random, baseline_rows)])
            yield from (drift_from(profile, [traffic(random, rows)]).drifted for _ in range(5))

    return float(np.mean(list(alarms())))


def rolled_back_at(random: Random, old: float, new: float, looks: list[int], signals: int = 1) -> float:
    """After how many rows for each version, or infinity. The first signal alone has changed."""
    sides = random.random((signals, 2, looks[-1])) < old
    sides[0, 0] = random.random(looks[-1]) < new
    for rows in looks:
        pairs = {
            str(name): (new[:rows].astype(float).tolist(), old[:rows].astype(float).tolist())
            for name, (new, old) in enumerate(sides)
        }
        if any(one.worse for one in contests(pairs, 0.05)):
            return rows
    return np.inf
