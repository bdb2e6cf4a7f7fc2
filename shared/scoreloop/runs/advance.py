"""Starting a run, and taking it up again from wherever it stopped."""

import logging
from collections.abc import Callable

from scoreloop.core.errors import BadInput, Superseded
from scoreloop.core.gauges import Event
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import Message, RunNotice, message
from scoreloop.core.results import RunHeader, RunStatus, unscored
from scoreloop.core.topology import Topic
from scoreloop.ports import Ports
from scoreloop.state.attempts import usage_of_run
from scoreloop.state.endings import ended
from scoreloop.state.open_work import RETRY_AFTER, close_work, open_work
from scoreloop.state.outcomes import decide_outcome, outcome_of
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState

# Counted once per RETRY_AFTER, so a stuck run is given at least two hours.
MOST_ATTEMPTS = 9
_STALLED_AT = 3


def advance(
    ports: Ports, header: RunHeader, resumption: Message, make_plan: Callable[[], Plan], may_give_up: bool = True
) -> None:
    """`resumption` is the message that leads here again. `sweep` sends it for as long as the run has not ended."""
    store, run_id, now = ports.store, header.run_id, ports.now()
    current_run.set(run_id)
    if ended(store, run_id):
        close_work(store, run_id)
        return
    is_new = open_work(store, run_id, resumption, now + RETRY_AFTER)
    run = RunState(store, run_id)

    def end_as(status: RunStatus, reason: str) -> None:
        decide_outcome(store, unscored(header, status, reason, ports.now(), usage_of_run(store, run_id)))

    attempts = 0 if is_new else _attempts_without_progress(ports, run)
    if attempts >= _STALLED_AT:
        log(Event.RUN_STALLED, logging.ERROR, attempts=attempts)
    if outcome_of(store, run_id) is None:
        if may_give_up and attempts > MOST_ATTEMPTS:
            log("run given up", logging.ERROR)
            end_as("failed", f"no progress in {MOST_ATTEMPTS} attempts; the logs for this run id have the cause")
        else:
            try:
                publish_next(ports, run, run.plan() or make_plan())
                return
            except BadInput as error:
                end_as("superseded" if isinstance(error, Superseded) else "rejected", str(error))
    ports.bus.publish([message(Topic.FINISH, RunNotice(run_id=run_id))])


def _attempts_without_progress(ports: Ports, run: RunState) -> int:
    period = int(ports.now().timestamp() // RETRY_AFTER.total_seconds())
    progress = len(run.finished_shards()) + usage_of_run(ports.store, run.run_id).calls
    return run.count_attempt(period, progress)


def publish_next(ports: Ports, run: RunState, plan: Plan) -> None:
    shards = [message(Topic.SHARDS, piece) for piece in run.due(plan)]
    ports.bus.publish(shards or [message(Topic.FINISH, RunNotice(run_id=run.run_id))])
