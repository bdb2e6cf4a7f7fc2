"""Starting one training job."""

import json
import re
from datetime import datetime, timedelta

from scoreloop.controls import SURELY_OVER, JobOrder
from scoreloop.core.addresses import last_part
from scoreloop.core.placeholders import fill_json
from scoreloop.core.remedy_config import Retrain
from scoreloop.remedies.plans.pause import cancel
from scoreloop.remedies.steps import Do, End, Scene, Step, Wait
from scoreloop.state.actions import Seen
from scoreloop.state.orders import CancelJob, StartJob
from scoreloop.state.quarantine import obstacle

_MOST_MISSES = 2
# In parameters and arguments. A table may be written bare, and with a colon after its project.
_OBJECT = re.compile(r"gs://[^\s\"',]+")
_TABLE = re.compile(r"(?<![\w.-])([a-z][a-z0-9-]*)[.:](\w+\.[\w*-]+)")


def act(scene: Scene, seen: Seen) -> Step:
    action, remedy, call = scene.action, scene.remedy, scene.action.made(StartJob)
    assert isinstance(remedy, Retrain)
    if call and (seen.jobs or call.reply == "accepted"):
        return End("done", f"started {seen.jobs[0].name if seen.jobs else call.detail}")
    job = call.order.job if call and isinstance(call.order, StartJob) else _order(scene, remedy, seen)
    if reason := obstacle(seen.bans, _addresses_in(job)):
        return End("refused", reason)
    step = Do(StartJob(job=job), f"start a {job.kind.replace('_', ' ').removesuffix(' job')} job in {job.location}")
    if call is None:
        return _reason_not_to(scene, remedy, seen) or _counting_misses(scene, seen, step)
    if job.kind == "pipeline":
        return step
    if scene.now < call.at + SURELY_OVER:
        return Wait("call", f"the call to {call.summary} gave no answer, and its job may yet appear")
    doubt = f"an earlier call gave no answer, and no job has the label scoreloop-action={action.id}"
    return step.doubting(doubt)


def _reason_not_to(scene: Scene, remedy: Retrain, seen: Seen) -> End | Wait | None:
    turn, cause = scene.book.last_turn(), scene.action.cause
    if remedy.data and seen.data is None:
        return End("refused", f"there is no data at {remedy.data}")
    if turn and seen.data and cause.kind == "data" and turn.data_version == seen.data.version:
        return End("ignored", f"action {turn.action_id} has trained on this data")
    # With older evidence, the guards find it answered by that job.
    if turn and seen.earlier_job and seen.earlier_job.running and turn.began_at < cause.at and not scene.approval:
        return Wait("later", f"the job {last_part(seen.earlier_job.name)} is still running")
    if seen.under_way and not scene.approval:
        return Wait("later", f"action {seen.under_way} has not finished with the last candidate")
    return None


def _counting_misses(scene: Scene, seen: Seen, step: Do) -> Do:
    """Training again on what has failed twice would only cost money. A person's approval starts the count anew."""
    turn = next((turn for turn in reversed(scene.book.turns) if turn.job), None)
    if seen.release is None or turn is None or scene.approval:
        return step.pinning(misses=0)
    promoted_at = seen.release.promoted_at
    misses = 0 if promoted_at and promoted_at >= turn.began_at else turn.misses + 1
    doubt = f"the last {misses} retrainings were not promoted" if misses >= _MOST_MISSES else None
    return step.pinning(misses=misses).doubting(doubt)


def _cutoff(scene: Scene, remedy: Retrain, seen: Seen) -> datetime:
    """It leaves the holdout out. Tuning takes a whole file, which can hold nothing later than itself."""
    holdout = scene.promotion.holdout if scene.promotion else None
    if remedy.tuning and seen.data:
        return seen.data.changed_at
    kept_back = timedelta(days=holdout.days + holdout.label_delay_days if holdout else 0)
    return scene.now.replace(microsecond=0) - kept_back


def _order(scene: Scene, remedy: Retrain, seen: Seen) -> JobOrder:
    version = seen.data.version if seen.data else None
    cutoff = _cutoff(scene, remedy, seen)
    values = {"data": remedy.data, "data_version": version, "cutoff": f"{cutoff:%FT%TZ}", "action_id": scene.action.id}
    source, parameters = (
        fill_json(part, values.get, lambda name: values[name] or "")
        for part in (remedy.pipeline or remedy.tuning or remedy.custom_job, remedy.parameters)
    )
    return JobOrder(
        kind=remedy.job_kind,
        action_id=scene.action.id,
        remedy=scene.action.remedy,
        source=source,
        parameters=parameters,
        data_version=version,
        cutoff=cutoff,
        **remedy.model_dump(include={"location", "data", "output", "service_account"}),
    )


def _addresses_in(job: JobOrder) -> list[str]:
    text = json.dumps([job.source, job.parameters], ensure_ascii=False)
    whole = [value for value in (job.data, *job.parameters.values()) if isinstance(value, str) and "://" in value]
    return [*whole, *_OBJECT.findall(text), *(f"bq://{project}.{table}" for project, table in _TABLE.findall(text))]


def undo(scene: Scene, seen: Seen) -> Step:
    if not seen.jobs:
        return End("refused", "it started no job")
    action, [job] = scene.action, seen.jobs
    if step := cancel(action, job, follows_through=False):
        return step
    if action.made(CancelJob):
        return End("done", f"asked to cancel {job.name}, which may yet finish")
    if action.calls:
        return End("failed", f"could not cancel {job.name}: {action.calls[-1].detail}")
    return End("refused", f"its job is already {job.state.lower()}")
