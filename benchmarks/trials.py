"""One simulated run for each claim about decisions. The tests repeat them less often than the benchmark does."""

from typing import Any

import numpy as np

from benchmarks.simulation import Random, Scores, simulated

_FALL = 0.05


def covers(found: Any, truth: float) -> bool:
    return bool(found.low - 1e-12 <= truth <= found.high + 1e-12)


def intervals(kind: Scores, rows: int, random: Random) -> list[float]:
    """Whether the value's interval covers its truth, and that of a real fall does."""
    before = kind.draw(random, rows)
    after = kind.spoilt(random, before, _FALL)
    found, fall = simulated(kind, [after], baseline=[before]).metrics["m0"], _FALL * (kind.mean - kind.lowest)
    return [covers(found, kind.mean - fall), covers(found.baseline, -fall)]


def clustered(kind: Scores, rows: int, random: Random) -> list[float]:
    """The same where five rows share a task, and with it most of their luck."""
    tasks = np.arange(rows) // 5
    before = kind.again(random, kind.draw(random, rows)[tasks], 0.2)
    after = np.where((random.random(rows) < _FALL)[tasks], kind.lowest, before)
    found = simulated(kind, [after], baseline=[before], clusters=tasks).metrics["m0"]
    fall = _FALL * (kind.mean - kind.lowest)
    return [covers(found, kind.mean - fall), covers(found.baseline, -fall)]


def no_change(kind: Scores, rows: int, metrics: int, stop_early: bool, random: Random) -> list[float]:
    """Whether a rerun fails `no_regression`, whether it is inconclusive, and whether the first interval covers 0."""
    before = [kind.draw(random, rows) for _ in range(metrics)]
    gates = [f"no_regression:m{number}" for number in range(metrics)]
    result = simulated(kind, [kind.again(random, one) for one in before], gates, baseline=before, stop_early=stop_early)
    return [result.verdict == "fail", result.verdict == "inconclusive", covers(result.metrics["m0"].baseline, 0)]


def false_slices(kind: Scores, rows: int, random: Random) -> list[float]:
    before = kind.draw(random, rows)
    result = simulated(kind, [kind.again(random, before)], baseline=[before], slices=np.arange(rows) % 20)
    return [bool(result.regressed_slices)]


def stopping(kind: Scores, rows: int, distance: float, random: Random) -> list[float]:
    """On a file sorted best first: the rows judged, whether all rows give that verdict, and whether it covers."""
    scores, gates = -np.sort(-kind.draw(random, rows)), [f"m0>={kind.mean - distance * kind.width}"]
    # The order of judging is seeded, so each trial moves the rows under it. Sorted stretches remain.
    scores = np.roll(scores, random.integers(rows)) if distance else random.permutation(scores)
    early, whole = (simulated(kind, [scores], gates, stop_early=stop) for stop in (True, False))
    return [early.rows_judged or rows, early.verdict == whole.verdict, covers(early.metrics["m0"], kind.mean)]


def correcting(kind: Scores, rows: int, labels: int, random: Random) -> list[float]:
    """Whether the corrected interval covers people's mean, whether the judge's does, and its width to the labels'."""
    people = kind.draw(random, rows)
    # The judge is off by a tenth of the scale, towards the end where there is room for that.
    end = kind.highest if kind.highest - kind.mean > 0.2 * kind.width else kind.lowest
    judge = np.where(random.random(rows) < 0.1 * kind.width / abs(end - kind.mean), end, people)
    found = simulated(kind, [judge], labels=np.where(np.arange(rows) < labels, people, np.nan)).metrics["m0"]
    if (fixed := found.corrected) is None:
        return [False, covers(found, kind.mean), 1]
    widths = (fixed.high - fixed.low) / (fixed.labels_high - fixed.labels_low)
    return [covers(fixed, kind.mean), covers(found, kind.mean), widths]
