"""Runs whose scores are drawn, so that their truth is known. They go through the product's own looks and summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pyarrow as pa

from scoreloop.core.criteria import Criteria
from scoreloop.core.findings import Pairing
from scoreloop.core.results import Result, RunHeader, Usage
from scoreloop.datasets.columns import Layout
from scoreloop.judges.graded import graded_metric
from scoreloop.metrics.protocol import Measurements
from scoreloop.runs.summary import summarise
from scoreloop.runs.waves import is_settled
from scoreloop.state.plan import Lineup, Plan
from scoreloop.state.scores import to_table
from scoreloop.state.study import (
    BASELINE,
    CLUSTER,
    LABELS,
    SLICE,
    WAVE,
    Baseline,
    HumanLabels,
    PlannedMetric,
    Study,
    Wave,
)
from scoreloop.stats.gates import parse_gate
from scoreloop.stats.intervals import Floats
from scoreloop.stats.waves import waves_of

_NOW = datetime(2027, 1, 1, tzinfo=UTC)
Random = np.random.Generator


@dataclass(frozen=True)
class Scores:
    """How often a judge gives each score of its scale."""

    name: str
    lowest: int
    shares: tuple[float, ...]

    @property
    def highest(self) -> int:
        return self.lowest + len(self.shares) - 1

    @property
    def width(self) -> int:
        return self.highest - self.lowest

    @property
    def mean(self) -> float:
        return self.lowest + float(np.arange(len(self.shares)) @ self.shares)

    def draw(self, random: Random, rows: int) -> Floats:
        return self.lowest + np.searchsorted(np.cumsum(self.shares)[:-1], random.random(rows)).astype(float)

    def again(self, random: Random, scores: Floats, changed: float = 0.5) -> Floats:
        """A rerun of the same model, in which some rows are drawn anew."""
        return np.where(random.random(len(scores)) < changed, self.draw(random, len(scores)), scores)

    def spoilt(self, random: Random, scores: Floats, share: float) -> Floats:
        """This lowers the mean by `share` of its distance from the lowest score."""
        return np.where(random.random(len(scores)) < share, self.lowest, scores)


KINDS = [
    Scores("binary, 50%", 0, (0.5, 0.5)),
    Scores("binary, 90%", 0, (0.1, 0.9)),
    Scores("1 to 5", 1, (0.05, 0.1, 0.2, 0.4, 0.25)),
    Scores("97% fives", 1, (0.02, 0.0, 0.005, 0.005, 0.97)),
]


@cache
def _criteria(kind: Scores) -> Criteria:
    return Criteria(criteria="Drawn at random.", scale=(kind.lowest, kind.highest))


def simulated(
    kind: Scores,
    scores: Sequence[Floats],
    gates: Sequence[str] = (),
    *,
    baseline: Sequence[Floats] = (),
    labels: Floats | None = None,
    clusters: np.ndarray | None = None,
    slices: np.ndarray | None = None,
    stop_early: bool = False,
    confidence: float | None = None,
) -> Result:
    """The metrics are m0, m1 and so on, and the slices are by `group`."""
    rows, keys = len(scores[0]), [f"m{number}" for number in range(len(scores))]
    metrics = {key: graded_metric(key, _criteria(kind), pairwise=False)() for key in keys}
    planned = {key: PlannedMetric(name=key, options={}, signature=one.signature) for key, one in metrics.items()}
    sides = dict(zip(keys, scores, strict=True)) | {
        BASELINE + key: one for key, one in zip(keys, baseline, strict=False)
    }
    table = to_table({key: Measurements.of(metrics["m0"].moments(one), one) for key, one in sides.items()})
    waves = waves_of(np.arange(rows) if clusters is None else clusters) if stop_early else None
    for name, trait in {CLUSTER: clusters, f"{LABELS}people": labels, f"{SLICE}group": slices, WAVE: waves}.items():
        table = table if trait is None else table.append_column(name, pa.array(trait))
    pairing = Pairing(kind="run", source="earlier", paired=rows, unpaired=0, baseline_unpaired=0)
    study = Study(
        baseline=Baseline(pairing=pairing, metrics=planned) if baseline else None,
        cluster=None if clusters is None else "task",
        slices={} if slices is None else {"group": [str(number) for number in range(slices.max() + 1)]},
        labels={}
        if labels is None
        else {
            "m0": HumanLabels(
                column="people",
                kind="yes_or_no" if kind.width == 1 else "numbers",
                lowest=kind.lowest,
                highest=kind.highest,
            )
        },
        waves=[] if waves is None else [Wave(rows=count, shards=[0]) for count in np.bincount(waves)[:-1].tolist()],
        sampled=keys,
    )
    plan = Plan(
        header=RunHeader(run_id="simulated", suite="default", started_at=_NOW),
        layout=Layout(),
        metrics=planned,
        gates=list(map(parse_gate, gates)),
        confidence=confidence,
        min_coverage=0.9,
        criteria=dict.fromkeys(keys, _criteria(kind)),
        lineup=Lineup(),
        must_store_rows=False,
        staging="",
        bounds=[0, rows],
        study=study,
    )
    last = next((wave for wave in range(len(study.waves)) if is_settled(plan, [table], wave)), None)
    return summarise(plan, [table], Usage(), _NOW, last)


def rates(trial: Callable[[Random], Sequence[float]], times: int, *seed: int) -> Floats:
    """The mean of each thing that the trial reports."""
    random = np.random.default_rng([7, *seed])
    return np.mean([trial(random) for _ in range(times)], axis=0)
