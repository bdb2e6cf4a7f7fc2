"""score_shard: scores some rows, and writes them to a warehouse stream that waits for the commit."""

from scoreloop.core.errors import BadInput
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import RunNotice, Shard, message
from scoreloop.core.schema import Status
from scoreloop.core.topology import Topic
from scoreloop.metrics.protocol import Batch, Measurements
from scoreloop.ports import Ports
from scoreloop.runs.stored_rows import scored_rows
from scoreloop.state.outcomes import outcome_of
from scoreloop.state.plan import CHANGED, Plan, PlannedMetric
from scoreloop.state.runs import RunState
from scoreloop.state.scores import to_table


def score_shard(ports: Ports, shard: Shard) -> None:
    current_run.set(shard.run_id)
    run = RunState(ports.store, shard.run_id)
    if outcome_of(ports.store, shard.run_id):
        return
    plan = run.plan()
    if plan is None or shard.shard not in plan.shards:
        raise BadInput("no such shard")
    if run.streams(0, shard.shard) is None:
        _score(ports, run, plan, shard.shard)
    # Whichever shard ends last sees every marker. Looking at one of them first saves most shards a listing.
    if run.streams(0, plan.shards[-1]) and not run.unfinished_shards(plan):
        ports.bus.publish([message(Topic.FINISH, RunNotice(run_id=run.run_id))])


def _score(ports: Ports, run: RunState, plan: Plan, shard: int) -> None:
    rows = run.input(plan, shard)
    scores = run.saved_scores(shard)
    if scores is None:
        batch = Batch(rows)
        scores = run.settle_scores(shard, to_table({key: _measure(item, batch) for key, item in plan.metrics.items()}))
        del batch  # its tokens take more memory than the rows
    # Streams are rationed, so the rows of a run's only shard go in the stream of its summary.
    alone = len(plan.shards) == 1
    streams = [] if alone else [ports.warehouse.write(run.run_id, scored_rows(plan, shard, rows, scores))]
    run.settle_streams(0, shard, streams)
    log("shard scored", shard=shard, rows=len(rows))


def _measure(planned: PlannedMetric, batch: Batch) -> Measurements:
    if planned.obstacle:
        return Measurements.none(len(batch), Status.SKIPPED, planned.obstacle)
    metric = planned.build()
    return metric.measure(batch) if metric else Measurements.none(len(batch), Status.UNJUDGED, CHANGED)
