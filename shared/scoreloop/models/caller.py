"""The synchronous face of the models, for one attempt at one shard."""

import asyncio
import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Lock
from typing import Any, Protocol, TypeVar

import msgspec

from scoreloop.core.model_config import Model, Part
from scoreloop.core.records import unreadable
from scoreloop.core.results import Usage
from scoreloop.core.schema import Status
from scoreloop.models import loop
from scoreloop.models.exchange import NoResult, OutOfTime
from scoreloop.models.jobs import Job, Outcome
from scoreloop.models.line import Account, Client, Line, most_concurrent
from scoreloop.ports import Ports, ReplyCache

T = TypeVar("T")
_OUTCOME = msgspec.json.Decoder(Outcome)


class Asker(Protocol):
    def ask(self, part: Part, jobs: Sequence[Job], at_once: int | None = None) -> list[Outcome]:
        """The outcomes, in the jobs' order."""


def _lasts(part: Part, model: Model, job: Job) -> bool:
    """Whether a later run may reuse the outcome. Behind one URL or function, the model may have changed."""
    is_pinned = model.version is not None or (part == "judge" and model.kind in ("gemini", "openai"))
    return job.binding or (is_pinned and job.lasting)


@dataclass(frozen=True)
class Memory:
    """Where outcomes are kept: for good, or for this shard alone so that a later attempt at it does not pay again."""

    cache: ReplyCache
    shard_id: str
    resumed: bool

    def keys(self, part: Part, model: Model, jobs: Sequence[Job]) -> list[str]:
        # The same model may be both candidate and baseline, to see how much it varies.
        prefix = model.fingerprint + part
        return [_hash(prefix if _lasts(part, model, job) else prefix + self.shard_id, job.identity) for job in jobs]

    def key_for(self, key: str, outcome: Outcome) -> str:
        return key if outcome.ok else _hash(self.shard_id, key)

    def recall(self, part: Part, model: Model, jobs: Mapping[str, Job]) -> dict[str, Outcome]:
        found = self.cache.get([key for key, job in jobs.items() if self.resumed or _lasts(part, model, job)])
        if self.resumed:
            failures = {_hash(self.shard_id, key): key for key in jobs if key not in found}
            found |= {failures[key]: data for key, data in self.cache.get(list(failures)).items()}
        try:
            return {key: _OUTCOME.decode(data) for key, data in found.items()}
        except msgspec.DecodeError:
            raise unreadable("a cached reply") from None


def _hash(scope: str, identity: Any) -> str:
    return hashlib.sha256(msgspec.json.encode([scope, identity])).hexdigest()


class Caller:
    def __init__(self, ports: Ports, models: Mapping[Part, Model], memory: Memory, account: Account) -> None:
        self._ports, self._models, self._memory, self.account = ports, models, memory, account
        self._lines: dict[Part, Line] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._unsaved: deque[tuple[str, bytes]] = deque()
        self._saving = Lock()
        self._closed = False
        self._asked = self._answered = 0

    def ask(self, part: Part, jobs: Sequence[Job], at_once: int | None = None) -> list[Outcome]:
        model = self._models[part]
        keys = self._memory.keys(part, model, jobs)
        distinct = dict(zip(keys, jobs, strict=True))
        outcomes = self._memory.recall(part, model, distinct)
        fresh = {key: job for key, job in distinct.items() if key not in outcomes}
        loop.start(self._do_all(part, fresh, outcomes, len(jobs) - len(fresh), at_once)).result()
        if binding := {key: job for key, job in fresh.items() if job.binding}:
            self.save()
            outcomes |= self._memory.recall(part, model, binding)
        return [outcomes[key] for key in keys]

    def together(self, steps: Sequence[Callable[[], T]]) -> list[T]:
        """Each on a thread, so that one's last slow calls do not leave the quota idle."""
        with ThreadPoolExecutor(max(len(steps), 1)) as pool:
            futures = [pool.submit(step) for step in steps]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except OutOfTime:
                raise  # the others stop by themselves, once their calls under way are in
            except BaseException:
                self.close()
                raise
        return [future.result() for future in futures]

    def save(self) -> None:
        with self._saving:
            saving = list(self._unsaved)
            if saving:
                self._memory.cache.put(dict(saving))
            for _ in saving:
                self._unsaved.popleft()

    def close(self) -> None:
        """Stops every call."""
        loop.start(self._close()).result()

    async def _close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        while self._lines:
            await self._lines.popitem()[1].client.close()

    async def _do_all(
        self, part: Part, jobs: Mapping[str, Job], outcomes: dict[str, Outcome], cached: int, at_once: int | None
    ) -> None:
        if self._closed:
            raise CancelledError
        self.account.usage += Usage(cached=cached)
        if not jobs:
            return
        self._asked += len(jobs)
        if part not in self._lines:
            self._lines[part] = Line(self._models[part], self._client(part), self.account)
        waiting, count = iter(jobs.items()), min(len(jobs), at_once or most_concurrent(self._models[part]))
        workers = [asyncio.create_task(self._work(self._lines[part], waiting, outcomes)) for _ in range(count)]
        self._tasks.update(workers)
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        if not outcomes.keys() >= jobs.keys():
            raise OutOfTime

    async def _work(self, line: Line, waiting: Iterator[tuple[str, Job]], outcomes: dict[str, Outcome]) -> None:
        for key, job in waiting:
            try:
                outcome = await job.do(line)
            except NoResult as fault:
                outcome = Outcome(status=fault.status, reason=fault.reason)
            except OutOfTime:
                return
            outcomes[key] = outcome
            if outcome.status != Status.UNJUDGED:
                self._unsaved.append((self._memory.key_for(key, outcome), msgspec.json.encode(outcome)))
            self._answered += 1
            self._ports.progress("Calling models", self._answered, self._asked)

    def _client(self, part: Part) -> Client:
        model = self._models[part]
        if model.kind == "python":
            from scoreloop.models.functions import FunctionClient

            return FunctionClient(model, self._ports.functions.get(part))
        from scoreloop.models.http import HttpClient

        return HttpClient(model, self._ports.identity)
