"""The rows that a candidate cannot have been trained on."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from scoreloop.core.errors import BadInput
from scoreloop.core.remedy_config import Holdout
from scoreloop.datasets.columns import Layout
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.times import seconds_in
from scoreloop.metrics.columns import Column, find_column
from scoreloop.metrics.profile import Profile
from scoreloop.metrics.protocol import Batch
from scoreloop.metrics.values import is_blank

_MOST_BYTES = 2**29


class HeldOut:
    """The labelled rows from after the cut-off, as far back from the newest of them as the holdout goes."""

    def __init__(self, dataset: Dataset, holdout: Holdout, cutoff: datetime) -> None:
        self._dataset, self._holdout, self._cutoff = dataset, holdout, cutoff
        self._notes: list[str] = []

    @property
    def layout(self) -> Layout:
        layout = self._dataset.layout
        return layout.model_copy(update={"notes": layout.notes + self._notes})

    def tables(self) -> Iterator[pa.Table]:
        kept: list[tuple[pa.Table, np.ndarray]] = []
        span, oldest, total = timedelta(days=self._holdout.days).total_seconds(), -np.inf, 0
        for table in self._dataset.tables():
            times, total = self._times(table), total + len(table)
            if (later := times > self._cutoff.timestamp()).any():
                oldest = max(oldest, times[later].max() - span)
                kept = [part for part in kept if part[1].max() > oldest] + [(table.filter(later), times[later])]
            if sum(rows.nbytes for rows, _ in kept) > _MOST_BYTES:
                raise BadInput(f"the holdout is over {_MOST_BYTES >> 20} MiB; give it fewer days")
        if not kept:
            raise BadInput(f"no labelled row is from after the training data's cut-off, {self._cutoff:%F %T} UTC")
        times = np.concatenate([times[times > oldest] for _, times in kept])
        first, last = (f"{datetime.fromtimestamp(end, UTC):%F %T}" for end in (times.min(), times.max()))
        self._notes.append(f"The holdout is {len(times):,} of {total:,} rows, from {first} to {last} UTC")
        yield from filter(len, (rows.filter(times > oldest) for rows, times in kept))

    def _times(self, table: pa.Table) -> np.ndarray:
        """NaN for a row with no time or no label."""
        layout, batch = self._dataset.layout, Batch(table)
        column = find_column(
            self._holdout.time_column, Profile(names=layout.names, sources=layout.roles), "the holdout"
        )
        times = seconds_in(column.texts(batch), column.column)
        truths = [Column(column=role, role=role) for role in ("label", "reference") if role in layout.roles]
        return np.where(is_blank(truths[0].texts(batch)), np.nan, times) if truths else times
