"""Whether two sets of counts differ by enough to matter, and by more than sampling does."""

import math
from collections.abc import Sequence

import numpy as np

from scoreloop.core.drift import Feature, FeatureDrift
from scoreloop.stats.intervals import Floats

THRESHOLDS = {"jensen_shannon": 0.02, "l_infinity": 0.1}
# Over all features together. The test is approximate, so a part of the 5% is held back.
_FALSE_ALARMS = 0.03
_QUANTILES = np.array([0.01, *np.arange(1, 10) / 10, 0.99])
UNNAMED = ""  # stands for the new categories that there was no room to tell apart
_POINT_MASS = 0.02
_FEWEST_EXPECTED = 5


def edges_of(ordered: Floats) -> list[float]:
    """Quantiles, which no outlier stretches; a further bin for each tail; and a bin for each very common value."""
    finite = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    if not len(finite):
        return []
    marks = np.unique(finite[(_QUANTILES * (len(finite) - 1)).round().astype(int)])
    times = np.searchsorted(finite, marks, "right") - np.searchsorted(finite, marks)
    common = marks[(times >= _POINT_MASS * len(finite)) & ((times > 2) | (times == len(finite)))]
    with np.errstate(over="ignore"):
        span = marks[-1] - marks[0]
        edges = np.unique([*marks, *np.nextafter(common, np.inf), marks[0] - span, marks[-1] + span])
    return [float(edge) for edge in edges if math.isfinite(edge)]


def binned(values: Floats, edges: Sequence[float]) -> np.ndarray:
    """NaN is in no bin. For so few edges, counting past each is faster than searching."""
    reached = [np.count_nonzero(values >= edge) for edge in (-np.inf, *edges)]
    return -np.diff([*reached, 0])


def jensen_shannon(first: Floats, second: Floats) -> float:
    """The divergence, in bits, so from 0 to 1."""
    shares = np.array([first / first.sum(), second / second.sum()])
    return float(np.clip(_information(shares) / (2 * math.log(2)), 0, 1))


def _information(table: Floats) -> float:
    expected = table.sum(axis=1, keepdims=True) * table.sum(axis=0) / table.sum()
    seen = table > 0
    return float(table[seen] @ np.log(table[seen] / expected[seen]))


def p_value(first: Floats, second: Floats) -> float:
    """A G-test. Bins too sparse for it are taken together, with the next sparsest if they are still too few."""
    from scipy.special import chdtrc

    table = np.array([first, second])
    table = table[:, np.argsort(table.sum(axis=0), kind="stable")]
    expected = table.sum(axis=0) * table.sum(axis=1).min() / table.sum()
    sparse = int(np.count_nonzero(expected < _FEWEST_EXPECTED))
    sparse += bool(0 < expected[:sparse].sum() < 1 and sparse < len(expected) - 1)
    if sparse == len(expected):
        sparse = 0
    table = np.column_stack([table[:, :sparse].sum(axis=1), table[:, sparse:]])
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2:
        return 1.0
    # Williams's correction, which matters only for small counts.
    total, freedom = table.sum(), table.shape[1] - 1
    excess = ((total / table.sum(axis=1)).sum() - 1) * ((total / table.sum(axis=0)).sum() - 1) / (6 * total * freedom)
    return float(chdtrc(freedom, 2 * _information(table) / (1 + excess)))


def _even_handed(before: Floats, after: Floats, new: dict[str, int]) -> Floats:
    """The baseline chose the categories, so on a long tail "all others" is fuller on the other side by chance alone."""
    table = np.array([before, after])
    if before[-2]:
        # Those that only just made the list of the commonest.
        lucky = np.flatnonzero(before[:-2] < 2 * before[:-2].min() + 10)
        table[:, -2] += table[:, lucky].sum(axis=1)
        return np.delete(table, lucky, axis=1)
    apart = np.array([*(times for name, times in new.items() if name != UNNAMED), *[1] * new.get(UNNAMED, 0)], float)
    return np.hstack([np.delete(table, -2, axis=1), [np.zeros(len(apart)), apart]])


def compared(feature: Feature, counts: np.ndarray, new: dict[str, int], tests: int) -> FeatureDrift:
    """`new` counts the categories that the baseline never had, and `tests` is the number of features."""
    before, after = np.array(feature.counts, float), counts.astype(float)
    measure = "l_infinity" if feature.is_categorical else "jensen_shannon"
    nulls = [float(side[-1] / side.sum()) for side in (before, after)]
    chance = p_value(*(_even_handed(before, after, new) if feature.is_categorical else (before, after)))
    distance, findings = jensen_shannon(before, after), list[str]()
    if jensen_shannon(*(np.array([rate, 1 - rate]) for rate in nulls)) > THRESHOLDS["jensen_shannon"]:
        findings.append(f"nulls went from {nulls[0]:.0%} to {nulls[1]:.0%}")
    named = sorted(new.keys() - {UNNAMED}, key=lambda name: (-new[name], name))
    new_share = sum(new.values()) / after.sum() if feature.is_categorical else None
    if new_share is not None:
        gaps = np.abs(before / before.sum() - after / after.sum())
        distance = float(
            max(*(np.delete(gaps, -2) if new else gaps), max((new[name] for name in named), default=0) / after.sum())
        )
        # As many are to be expected as the baseline saw only once (Good, 1953).
        if new_share - np.count_nonzero(before[:-2] == 1) / before.sum() > THRESHOLDS[measure]:
            findings.append(f"{new_share:.0%} of the rows have a new category")
    drifted = bool(distance > THRESHOLDS[measure] or findings) and chance < _FALSE_ALARMS / tests
    return FeatureDrift.model_validate(
        feature.model_dump(include={"edges", "categories"})
        | {
            "distance": distance,
            "drifted": drifted,
            "measure": measure,
            "reason": "; ".join(findings) if drifted and findings else None,
            "p_value": chance,
            "baseline_null_rate": nulls[0],
            "null_rate": nulls[1],
            "new_categories": named[:10],
            "new_share": new_share,
            "baseline_counts": feature.counts,
            "counts": counts.tolist(),
        }
    )
