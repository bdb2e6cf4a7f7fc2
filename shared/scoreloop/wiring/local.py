"""The same handlers on a laptop: a folder for state and warehouse, and a queue in this process for the bus."""

import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from scoreloop.adapters.local.services import LocalFiles, NoMonitor, QueueBus
from scoreloop.adapters.local.store import FolderStore
from scoreloop.adapters.local.warehouse import FolderWarehouse
from scoreloop.core.config import Config, Suite
from scoreloop.core.messages import Delivery, Message
from scoreloop.core.results import Result, RunHeader
from scoreloop.core.topology import Deployment
from scoreloop.datasets.columns import Layout
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.objects import object_source
from scoreloop.ports import Ports, utc_now
from scoreloop.runs.advance import publish_next
from scoreloop.runs.opening import open_dataset
from scoreloop.runs.planning import plan_run
from scoreloop.runs.selection import Selection
from scoreloop.state.endings import ended
from scoreloop.state.outcomes import outcome_of
from scoreloop.state.runs import RunState
from scoreloop.wiring.routes import Handlers
from scoreloop.wiring.workers import Workers


class Progress(Protocol):
    def __call__(self, step: str, done: int, total: int | None) -> None: ...


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.store = FolderStore(self.path / "state")
        self.warehouse = FolderWarehouse(self.path / "warehouse")
        self.bus = QueueBus()
        self.ports = Ports(self.store, self.bus, self.warehouse, LocalFiles(), NoMonitor())
        self._handlers = Handlers(self.ports, Config(), Deployment.named("local"))

    def handle(self, message: Message) -> None:
        self._handlers.handle(message.topic, Delivery("local", message.data, message.attributes))

    def query(self, sql: str) -> Iterator[pa.RecordBatch]:
        from scoreloop.adapters.local.query import query

        return query(self.warehouse, sql)

    def run(self, data: Any, name: str, suite: Suite, selection: Selection, progress: Progress) -> Result:
        now = utc_now()
        run_id = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03d}{secrets.token_hex(3)}"
        dataset = os.fspath(data) if _is_path(data) else None
        header = RunHeader(run_id=run_id, suite=name, dataset=dataset, labels=suite.labels, started_at=now)
        try:
            with Workers(_handle_in_worker) as workers:
                with open_data(data, suite) as rows:
                    workers.expect(Path(dataset).expanduser().stat().st_size if dataset else 0)
                    self._keep_out_of_git()
                    plan = plan_run(self.store, header, suite, selection, _Watched(rows, progress, workers))
                publish_next(self.ports, RunState(self.store, run_id), plan)
                self._score(plan.bounds, workers, progress)
            while self.bus.waiting:
                self.handle(self.bus.waiting.popleft())
        except BaseException:
            # No sweep will take this run up again, so what it staged would only fill the disk.
            if outcome_of(self.store, run_id) is None:
                self.store.delete_folder(f"runs/{run_id}")
                self.warehouse.discard(run_id)
            raise
        result = ended(self.store, run_id)
        assert result is not None
        return result

    def _score(self, bounds: list[int], workers: Workers, progress: Progress) -> None:
        shards = list(self.bus.waiting)
        self.bus.waiting.clear()
        done = 0
        progress("Scoring", done, bounds[-1])
        for shard, published in workers.each([(self.path, message) for message in shards]):
            done += bounds[shard + 1] - bounds[shard]
            progress("Scoring", done, bounds[-1])
            self.bus.publish(published)

    def _keep_out_of_git(self) -> None:
        """These folders hold users' prompts, and usually lie inside a checkout."""
        for folder in (self.store, FolderStore(self.warehouse.root)):
            if folder.read(".gitignore") is None:
                folder.create(".gitignore", b"*\n")


def open_data(data: Any, suite: Suite) -> AbstractContextManager[Dataset]:
    if _is_path(data):
        return open_dataset(LocalFiles(), os.fspath(data), suite)
    return nullcontext(Dataset(object_source(data), suite.columns))


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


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
    workers: Workers

    @property
    def layout(self) -> Layout:
        return self.dataset.layout

    def tables(self) -> Iterator[pa.Table]:
        count = size = 0
        for table in self.dataset.tables():
            count, size = count + len(table), size + table.nbytes
            self.progress("Reading", count, None)
            self.workers.expect(size)
            yield table
