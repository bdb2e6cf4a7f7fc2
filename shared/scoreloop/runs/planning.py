"""Staging a run's input, once, and pinning its plan."""

import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import pyarrow as pa

from scoreloop.core.config import Suite
from scoreloop.core.errors import BadInput
from scoreloop.core.logs import log
from scoreloop.core.results import RunHeader
from scoreloop.core.tables import pieces
from scoreloop.datasets.columns import Layout
from scoreloop.metrics.profile import Profile
from scoreloop.ports import Store
from scoreloop.runs.selection import Selection
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState

SHARD_BYTES = 16 * 2**20
# One BigQuery commit takes 10,000 streams, and the run's summary needs one.
MOST_SHARDS = 9_999


class Rows(Protocol):
    def tables(self) -> Iterable[pa.Table]: ...

    @property
    def layout(self) -> Layout:
        """Complete once the tables have been read."""


def plan_run(
    store: Store, header: RunHeader, suite: Suite, selection: Selection, rows: Rows, must_fit: bool = True
) -> Plan:
    """Attempts that overlap each stage their own copy. The first to write the plan wins, and the others adopt it."""
    run, staging = RunState(store, header.run_id), secrets.token_hex(8)
    try:
        bounds, profile = _stage(run, staging, _shards(rows.tables(), suite.shard_rows))
        metrics, gates = selection.planned(rows.layout, profile, must_fit)
    except BadInput:
        run.discard_staging(staging)
        raise
    plan = run.settle_plan(
        Plan(
            header=header,
            layout=rows.layout,
            metrics=metrics,
            gates=gates,
            confidence=suite.confidence,
            min_coverage=suite.min_coverage,
            staging=staging,
            bounds=bounds,
        )
    )
    if plan.staging == staging:
        log("run planned", suite=header.suite, rows=bounds[-1], shards=len(plan.shards))
    else:
        run.discard_staging(staging)
    return plan


def _stage(run: RunState, staging: str, shards: Iterator[pa.Table]) -> tuple[list[int], Profile]:
    bounds, profile = [0], Profile()

    def keep(shard: int, rows: pa.Table) -> None:
        profile.add(rows)
        run.stage(staging, shard, rows)

    # Each shard is written while the next is read.
    with ThreadPoolExecutor(1) as writer:
        writing: Future[None] | None = None
        for shard, rows in enumerate(shards):
            if shard == MOST_SHARDS:
                raise BadInput(f"over the limit of {MOST_SHARDS:,} shards; raise shard_rows or split the dataset")
            if writing:
                writing.result()
            writing = writer.submit(keep, shard, rows)
            bounds.append(bounds[-1] + len(rows))
        if writing:
            writing.result()
    return bounds, profile


def _shards(tables: Iterable[pa.Table], most_rows: int) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    count = size = 0
    for table in tables:
        for piece in pieces(table, SHARD_BYTES) if table.nbytes > SHARD_BYTES else [table]:
            while len(piece):
                taken, piece = piece.slice(0, most_rows - count), piece.slice(min(most_rows - count, len(piece)))
                waiting.append(taken)
                count, size = count + len(taken), size + taken.nbytes
                if count == most_rows or size >= SHARD_BYTES:
                    yield pa.concat_tables(waiting)
                    waiting, count, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)
