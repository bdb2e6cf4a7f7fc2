"""Everything that a run was started with. Later steps read this, never the live config."""

from typing import Any

from scoreloop.core.errors import BadInput
from scoreloop.core.records import Record, Stored
from scoreloop.core.results import RunHeader
from scoreloop.datasets.columns import Layout
from scoreloop.metrics.protocol import Metric
from scoreloop.metrics.registry import build_metric
from scoreloop.stats.gates import Gate


class PlannedMetric(Record):
    name: str
    options: dict[str, Any]
    signature: str
    # Why it cannot run on this data. Only a window of single pairs goes ahead in spite of that.
    obstacle: str | None = None

    def build(self) -> Metric | None:
        """None if this release would give other numbers than the one that planned the run."""
        try:
            metric = build_metric(self.name, self.options)
        except BadInput:
            return None
        return metric if metric.signature == self.signature else None


CHANGED = "the metric changed in a deployment while the run was under way"


class Plan(Stored):
    header: RunHeader
    layout: Layout
    metrics: dict[str, PlannedMetric]
    gates: list[Gate]  # each names a key of `metrics`
    confidence: float | None
    min_coverage: float
    staging: str  # which attempt's staged input counts
    bounds: list[int]  # shard n has the rows from bounds[n] up to bounds[n + 1]

    @property
    def shards(self) -> range:
        return range(len(self.bounds) - 1)
