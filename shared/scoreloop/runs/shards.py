"""score_shard: scores some rows, and writes them to a warehouse stream that waits for the commit."""

import logging
import random

import numpy as np
import pyarrow as pa

from scoreloop.core.errors import BadInput
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import RunNotice, Shard, message
from scoreloop.core.results import unscored
from scoreloop.core.topology import Topic
from scoreloop.models.exchange import ModelUnusable, OutOfTime
from scoreloop.ports import Ports
from scoreloop.runs.measuring import by_formulas
from scoreloop.runs.stored_rows import scored_rows
from scoreloop.state.attempts import usage_of_run
from scoreloop.state.outcomes import decide_outcome, outcome_of
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState
from scoreloop.state.scores import in_order
from scoreloop.state.study import WAVE

_SHARDS_TO_A_LOOK = 20


def score_shard(ports: Ports, shard: Shard) -> None:
    current_run.set(shard.run_id)
    run = RunState(ports.store, shard.run_id)
    finish = message(Topic.FINISH, RunNotice(run_id=run.run_id))
    if outcome := outcome_of(ports.store, shard.run_id):
        if outcome.status == "failed":  # perhaps by an earlier delivery of this shard, which died before it said so
            ports.bus.publish([finish])
        return
    plan = run.plan()
    if plan is None or shard.shard not in plan.shards:
        raise BadInput("no such shard")
    if not _is_due(run, plan, shard):
        return
    try:
        if run.streams(0, shard.shard) is None:
            _score(ports, run, plan, shard)
    except OutOfTime:
        log("shard handed on before its deadline", shard=shard.shard)
        ports.bus.publish([message(Topic.SHARDS, shard)])
        return
    except ModelUnusable as error:
        log("run stopped, since a model cannot be used", logging.ERROR)
        usage = usage_of_run(ports.store, run.run_id)
        decide_outcome(ports.store, unscored(plan.header, "failed", str(error), ports.now(), usage))
        ports.bus.publish([finish])
        return
    if _was_last(run, plan, shard):
        ports.bus.publish([finish])


def _is_due(run: RunState, plan: Plan, piece: Shard) -> bool:
    """A wave that has been looked at is over, and no whole shard is scored while a look remains."""
    return piece.wave == plan.wave_after(run.last_look(plan))


def _was_last(run: RunState, plan: Plan, piece: Shard) -> bool:
    if piece.wave is not None:
        return not run.unfinished_in(plan, piece.wave)
    # Whichever shard ends last sees every marker. Looking at a few first leaves only some dozens of shards to list
    # them all, in whatever order they end, so the pages listed grow no faster than the shards.
    few = [plan.shards[-1], *random.sample(plan.shards, len(plan.shards) // _SHARDS_TO_A_LOOK)]
    return all(run.streams(0, shard) for shard in few) and not run.unfinished_shards(plan)


def _score(ports: Ports, run: RunState, plan: Plan, piece: Shard) -> None:
    shard, rows = piece.shard, run.input(plan, piece.shard)
    scores = _scores_of(ports, run, plan, piece, rows)
    if scores is None or piece.wave is not None:
        return
    # Streams are rationed, so the rows of a run's only shard go in the stream of its summary.
    alone = len(plan.shards) == 1
    streams = [] if alone else [ports.warehouse.write(run.run_id, scored_rows(plan, shard, rows, scores))]
    run.settle_streams(0, shard, streams)
    log("shard scored", shard=shard, rows=len(rows))


def _scores_of(ports: Ports, run: RunState, plan: Plan, piece: Shard, rows: pa.Table) -> pa.Table | None:
    """None if another attempt is at work on them."""
    if (saved := run.saved_scores(piece.shard, piece.wave)) is not None:
        return saved
    if not plan.study.waves:
        return _new_scores(ports, run, plan, piece, rows)
    waves = run.traits(plan, piece.shard)[WAVE].to_numpy()
    if piece.wave is not None:
        return _new_scores(ports, run, plan, piece, rows.filter(waves == piece.wave))
    last = run.stopped_after(plan)
    rest = len(plan.study.waves) if last is None else last + 1
    waves, parts = np.minimum(waves, rest), {}
    for wave in np.unique(waves).tolist():
        if wave < rest:
            parts[wave] = run.scores(piece.shard, wave)
        elif last is not None:
            parts[wave] = by_formulas(plan, rows.filter(waves == rest), ports.functions, has_stopped=True)
        elif (scores := _scores_of(ports, run, plan, piece.model_copy(update={"wave": rest}), rows)) is None:
            return None
        else:
            parts[wave] = scores
    return run.settle_scores(piece, in_order(parts, waves, rows))


def _new_scores(ports: Ports, run: RunState, plan: Plan, piece: Shard, rows: pa.Table) -> pa.Table | None:
    if not plan.lineup.models:
        return run.settle_scores(piece, by_formulas(plan, rows, ports.functions))
    from scoreloop.runs.calling import score_with_models

    return score_with_models(ports, run, plan, piece, rows)
