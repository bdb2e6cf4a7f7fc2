"""finish_run: decides the outcome, commits the run to the warehouse in one step, and publishes the result."""

import logging
from datetime import timedelta
from functools import partial
from itertools import chain, count

import pyarrow as pa

from scoreloop.core.errors import Unavailable
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import Message, RunNotice
from scoreloop.core.results import Result, Usage
from scoreloop.core.topology import Topic
from scoreloop.ports import Ports, StreamsLost
from scoreloop.runs.stored_rows import scored_rows, summary_row
from scoreloop.runs.summary import summarise
from scoreloop.state.attempts import usage_of_run
from scoreloop.state.endings import ended, mark_ended
from scoreloop.state.objects import fetched
from scoreloop.state.open_work import close_work
from scoreloop.state.outcomes import decide_outcome, outcome_of
from scoreloop.state.plan import Plan
from scoreloop.state.runs import Manifest, RunState

_SHARDS_AT_ONCE = 4
# Streams expire after days. If younger ones seem gone, they may yet commit, and writing them again would double rows.
_SURELY_LOST_AFTER = timedelta(hours=1)


def finish_run(ports: Ports, notice: RunNotice) -> None:
    store, run_id = ports.store, notice.run_id
    current_run.set(run_id)
    if not ended(store, run_id):
        run = RunState(store, run_id)
        result, plan = outcome_of(store, run_id), run.plan()
        if result is None:
            if plan is None or run.unfinished_shards(plan):
                return
            scores = fetched(run.scores, plan.shards, _SHARDS_AT_ONCE)
            usage = usage_of_run(store, run_id) if plan.lineup.models else Usage()
            result = decide_outcome(store, summarise(plan, scores, usage, ports.now()))
        _commit(ports, run, plan if result.status == "completed" else None, result)
        ports.bus.publish([_announcement(result)])
        mark_ended(store, result)
        log("run ended", status=result.status, verdict=result.verdict, rows=result.rows)
    close_work(store, run_id)


def _commit(ports: Ports, run: RunState, plan: Plan | None, result: Result) -> None:
    """The streams are named in a manifest first, so every attempt commits the same ones."""
    for round_ in count():
        manifest = run.manifest(round_)
        if manifest is None:
            streams = _write_streams(ports, run, plan, result, round_)
            manifest = run.settle_manifest(round_, Manifest(names=streams, written_at=ports.now()))
        try:
            ports.warehouse.commit(run.run_id, manifest.names)
            return
        except StreamsLost:
            if ports.now() - manifest.written_at < _SURELY_LOST_AFTER:
                raise Unavailable("the warehouse cannot find the run's streams") from None
            log("streams expired before their commit and are written again", logging.WARNING, round=round_)


def _write_streams(ports: Ports, run: RunState, plan: Plan | None, result: Result, round_: int) -> list[str]:
    write = partial(ports.warehouse.write, run.run_id)
    if plan is None:
        return [write(summary_row(result))]

    def rows_of(shard: int) -> pa.Table:
        return scored_rows(plan, shard, run.input(plan, shard), run.scores(shard))

    def streams_of(shard: int) -> list[str]:
        return (run.streams(round_, shard) or run.settle_streams(round_, shard, [write(rows_of(shard))])).names

    if len(plan.shards) == 1:
        return [write(pa.concat_tables([rows_of(0), summary_row(result)]))]
    return [*chain.from_iterable(fetched(streams_of, plan.shards, _SHARDS_AT_ONCE)), write(summary_row(result))]


def _announcement(result: Result) -> Message:
    """The attributes let a subscription filter."""
    attributes = {"run_id": result.run_id, "suite": result.suite, "status": result.status}
    return Message(
        topic=Topic.RESULTS, data=result.to_bytes(), attributes=attributes | {"verdict": result.verdict or "none"}
    )
