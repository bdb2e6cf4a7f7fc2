"""Figures as shares of a chart's width and height."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from scoreloop.core.drift import FeatureDrift
from scoreloop.core.tabulating import number, span
from scoreloop.stats.intervals import Floats

_BINS, _MOST_CATEGORIES, _MOST_POINTS = 20, 12, 200


def bars(names: Sequence[str], ours: Sequence[float], theirs: Sequence[float] | None) -> list[dict[str, Any]]:
    shares = [np.divide(side, max(sum(side), 1)) for side in (ours, theirs) if side is not None]
    tallest = np.max(shares) or 1
    return [
        {"name": name, "sides": [(float(side[place]), float(side[place] / tallest)) for side in shares]}
        for place, name in enumerate(names)
    ]


def distribution(ours: Floats, theirs: Floats | None) -> list[dict[str, Any]]:
    """A bar for each score if there are few, and otherwise for each twentieth of their range."""
    if not len(ours):
        return []
    levels = np.unique(ours if theirs is None else np.concatenate([ours, theirs]))
    starts = levels if len(levels) <= 11 else np.linspace(levels[0], levels[-1], _BINS + 1)[:-1]
    names = list(map(number, starts))
    if len(levels) > 11:
        names = [
            span(*np.round([low, high], 2 - int(np.floor(np.log10(np.ptp(levels))))))
            for low, high in zip(starts, [*starts[1:], levels[-1]], strict=True)
        ]

    def counts(values: Floats) -> Sequence[float]:
        return np.bincount(np.searchsorted(starts, values, "right") - 1, minlength=len(starts)).tolist()

    return bars(names, counts(ours), None if theirs is None else counts(theirs))


def both_sides(feature: FeatureDrift) -> list[dict[str, Any]]:
    if not feature.counts:
        return []
    counts = np.array([feature.counts, feature.baseline_counts])
    if feature.measure == "l_infinity":
        order = np.argsort(-(counts / counts.sum(axis=1, keepdims=True)).max(axis=0)[:-2], kind="stable")
        counts[:, -2] += counts[:, order[_MOST_CATEGORIES:]].sum(axis=1)
        kept = order[:_MOST_CATEGORIES].tolist()
        names, counts = [feature.categories[place] for place in kept], counts[:, [*kept, -2, -1]]
    else:
        names = _bin_names(feature.edges) if feature.edges else ["any"]
    used = counts.sum(axis=0) > 0
    names = [name for name, is_used in zip([*names, "(other)", "(null)"], used, strict=True) if is_used]
    return bars(names, *counts[:, used].tolist())


def _bin_names(edges: list[float]) -> list[str]:
    """A very common value has a bin of its own, which ends at the very next number."""
    common = {high: low for low, high in pairwise(edges) if high == np.nextafter(low, np.inf)}
    marks = [number(common.get(edge, edge)) for edge in edges]
    spans = (low if low == high else f"{low} to {high}" for low, high in pairwise(marks))
    return [f"under {marks[0]}", *spans, f"{'over' if edges[-1] in common else 'from'} {marks[-1]}"]


def places(values: Sequence[float | None]) -> list[float | None]:
    """In percent of an axis that holds them all, with room at its ends."""
    known = [value for value in values if value is not None]
    low, reach = min(known), max(known) - min(known)
    return [None if one is None else round(10 + 80 * (one - low) / reach, 2) if reach else 50 for one in values]


def line(across: Floats, up: Floats) -> str:
    """An SVG path's points in a box of 100 by 100, at even steps along the curve."""
    travelled = np.cumsum(np.abs(np.diff(across, prepend=0)) + np.abs(np.diff(up, prepend=0)))
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_POINTS)).clip(0, len(up) - 1))
    return " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in zip(across[kept], up[kept], strict=True))
