"""Runs on a laptop, by the same handlers as in a deployment."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from scoreloop.adapters.local.store import FolderStore
from scoreloop.core.config import Config, Suite
from scoreloop.core.errors import Unavailable
from scoreloop.core.messages import Delivery, Message, Shard
from scoreloop.core.results import Estimate, Result, RunHeader
from scoreloop.core.source_config import addresses_of
from scoreloop.core.topology import LEDGER_TABLE, TABLE, WATCH_TABLE, Deployment, Topic
from scoreloop.datasets.columns import Layout
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.objects import object_source
from scoreloop.ports import Progress, utc_now
from scoreloop.runs.advance import publish_next
from scoreloop.runs.casting import Casting
from scoreloop.runs.opening import Opener
from scoreloop.runs.planning import plan_run
from scoreloop.runs.selection import Selection
from scoreloop.state.endings import ended
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState
from scoreloop.wiring.folder import Folder
from scoreloop.wiring.routes import Handlers
from scoreloop.wiring.workers import Workers


class Home(Folder):
    def handle(self, message: Message, progress: Progress | None = None) -> None:
        ports = replace(self.ports, progress=progress) if progress else self.ports
        handlers = Handlers(ports, Config(), Deployment.named("local"))
        handlers.handle(message.topic, Delivery("local", message.data, message.attributes))

    def query(self, sql: str, run_id: str | None = None) -> Iterator[pa.RecordBatch]:
        from scoreloop.adapters.local.query import query

        return query(
            {TABLE: self.warehouse, LEDGER_TABLE: self.ledger_table, WATCH_TABLE: self.watch_table}, sql, run_id
        )

    def judgments(self, run_id: str) -> Iterator[pa.RecordBatch]:
        return self.query("SELECT * FROM judgments ORDER BY position, metric", run_id)

    def open(self, data: Any, config: Config, suite: Suite) -> Dataset:
        opener, addresses = Opener(self.ports, config, suite), addresses_of(data)
        return opener.dataset(opener.source(addresses) if addresses else object_source(data))

    def run(self, data: Any, name: str, casting: Casting, selection: Selection, progress: Progress) -> Result:
        header = _header(data, name, casting.suite)
        run = RunState(self.store, header.run_id)
        try:
            with Workers(_handle_in_worker) as workers:
                # Model calls mostly wait, and one process must see them all to keep within the quota.
                alone = selection.calls_models or casting.answerers or self.ports.functions
                expect = (lambda size: None) if alone else workers.expect
                rows = self.open(data, casting.config, casting.suite)
                paths = (Path(address).expanduser() for address in addresses_of(data))
                expect(sum(path.stat().st_size for path in paths if os.path.isfile(path)))  # noqa: PTH113
                plan = plan_run(
                    self.ports, run, header, casting, selection, _Watched(rows, progress, expect, self.keep_out_of_git)
                )
                publish_next(self.ports, run, plan)
                if plan.study.waves:
                    self._score_in_waves(plan, progress)
                else:
                    self._score(plan, workers, progress)
            while self.bus.waiting:
                self.handle(self.bus.waiting.popleft())
        except BaseException:
            # No sweep will take this run up again, so it goes whole. Its models' replies stay in the cache.
            with suppress(Unavailable):
                if ended(self.store, run.run_id) is None:
                    self.warehouse.discard(run.run_id)
                    self.store.delete_folder(f"runs/{run.run_id}")
            raise
        result = ended(self.store, run.run_id)
        assert result is not None
        return result

    def estimate(self, data: Any, name: str, casting: Casting, selection: Selection) -> Estimate:
        from scoreloop.runs.calling import estimate

        header = _header(data, name, casting.suite)
        with TemporaryDirectory() as folder:
            rows = self.open(data, casting.config, casting.suite)
            run = RunState(FolderStore(Path(folder)), header.run_id)
            return estimate(self.ports, run, plan_run(self.ports, run, header, casting, selection, rows))

    def _score_in_waves(self, plan: Plan, progress: Progress) -> None:
        done = [0, *accumulate(wave.rows for wave in plan.study.waves)]
        while self.bus.waiting:
            message = self.bus.waiting.popleft()
            if message.topic == Topic.SHARDS and (wave := Shard.model_validate_json(message.data).wave) is not None:
                progress("Scoring", done[wave], plan.bounds[-1])
            self.handle(message)

    def _score(self, plan: Plan, workers: Workers, progress: Progress) -> None:
        shards = list(self.bus.waiting)
        self.bus.waiting.clear()
        done, sizes = 0, [stop - start for start, stop in pairwise(plan.bounds)]

        def within(size: int, _step: str, answered: int, asked: int | None) -> None:
            progress("Scoring", done + size * answered // (asked or 1), plan.bounds[-1])

        progress("Scoring", done, plan.bounds[-1])
        if plan.lineup.models or self.ports.functions:
            for size, message in zip(sizes, shards, strict=True):
                self.handle(message, partial(within, size))
                done += size
            return
        for shard, published in workers.each([(self.path, message) for message in shards]):
            done += sizes[shard]
            progress("Scoring", done, plan.bounds[-1])
            self.bus.publish(published)


def _header(data: Any, name: str, suite: Suite) -> RunHeader:
    """Ids sort by time."""
    now = utc_now()
    run_id = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03d}{secrets.token_hex(3)}"
    dataset = ", ".join(addresses_of(data)) or None
    return RunHeader(run_id=run_id, suite=name, dataset=dataset, labels=suite.labels, started_at=now)


def _handle_in_worker(job: tuple[Path, Message]) -> list[Message]:
    path, message = job
    home = Home(path)
    home.handle(message)
    return list(home.bus.waiting)


@dataclass(frozen=True)
class _Watched:
    """A dataset that reports its progress, and has the workers started while the rest of it is read."""

    dataset: Dataset
    progress: Progress
    expect: Callable[[int], None]
    before_storing: Callable[[], None]

    @property
    def layout(self) -> Layout:
        return self.dataset.layout

    def tables(self) -> Iterator[pa.Table]:
        count = size = 0
        for table in self.dataset.tables():
            if not count:
                self.before_storing()
            count, size = count + len(table), size + table.nbytes
            self.progress("Reading", count, None)
            self.expect(size)
            yield table
