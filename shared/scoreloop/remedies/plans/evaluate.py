"""Evaluating a candidate against the stable version. Production is only read."""

from datetime import timedelta

from scoreloop.controls import BenchOrder, Job, Version
from scoreloop.core.addresses import is_within, last_part
from scoreloop.core.errors import listed, shorten
from scoreloop.core.promotion_checks import is_decisive
from scoreloop.core.remedy_config import Promote, target_of
from scoreloop.remedies.plans.releases import incumbent
from scoreloop.remedies.plans.traffic import operating, ours, serving_in, slot_for
from scoreloop.remedies.steps import Do, End, Scene, Step, Wait, clock
from scoreloop.state.actions import Seen
from scoreloop.state.orders import RequestRun, WorkBench
from scoreloop.state.trials import Contender, Entry, Training, Trial

_LONGEST_JOB, _LONGEST_RUN = timedelta(days=30), timedelta(hours=12)


def act(scene: Scene, seen: Seen) -> Step:
    action, remedy = scene.action, scene.remedy
    assert isinstance(remedy, Promote)
    assert action.entry is not None
    if scene.withdrawal:
        return End("ignored", f"{scene.withdrawal.by} withdrew it")
    trial = action.trial or _trial(scene, seen, remedy, action.entry)
    if not isinstance(trial, Trial):
        return trial
    return (_conclusion(scene, seen, trial) or _preparation(scene, seen, trial)).pinning(trial=trial)


def _trial(scene: Scene, seen: Seen, remedy: Promote, entry: Entry) -> Trial | End | Wait:
    action, training = scene.action, entry.training
    found = _trained(scene, seen, remedy, training) if training else _named(seen, remedy, str(entry.name))
    if not isinstance(found, Version):
        return found
    if seen.under_way:
        return Wait("operation", f"action {seen.under_way} is changing what is served")
    assert seen.release is not None
    version = found.version if remedy.endpoint else found.endpoint
    stable = incumbent(action, serving_in(seen), seen.release)
    if version is None:
        return End("refused", f"{found.name} has no endpoint for the pointer to name")
    if stable is None or not ours(action, serving_in(seen)):
        return End("refused", "there is no stable version to compare with; deploy one, and `scoreloop mark-stable` it")
    if version == stable:
        return End("ignored", f"version {version} is the stable one already")
    if version in seen.release.rejected:
        return End("refused", f"version {version} was rolled back; only `scoreloop mark-stable` trusts it again")
    # A version cannot have been trained on what came after it.
    cutoff = entry.cutoff or found.created_at
    if remedy.holdout and cutoff is None:
        return End("refused", "the holdout needs the training data's cut-off; give it with --cutoff")

    def contender(part: str, version: str, registered: str | None) -> Contender:
        if remedy.endpoint is None:
            return Contender(version=version, registered=registered, called_at=version)
        bench = f"{remedy.endpoint.rpartition('/')[0]}/scoreloop-{action.id}-{part}"
        return Contender(version=version, registered=f"{remedy.model}@{version}", called_at=bench)

    return Trial(
        run_id=f"{scene.now:%Y%m%d-%H%M%S}-{action.id}",
        suite=remedy.suite,
        target=target_of(action.remedy, remedy),
        kind="vertex_endpoint" if remedy.endpoint else "gemini",
        candidate=contender("candidate", version, found.name),
        stable=contender("stable", stable, None),
        holdout=remedy.holdout,
        cutoff=cutoff,
        training=training and training.model_copy(update={"code": seen.jobs[0].code}),
    )


def _named(seen: Seen, remedy: Promote, name: str) -> Version | End:
    if remedy.pointer and "@" not in name:  # a Gemini model, or a tuned one's endpoint
        return Version(name=None, version=name, endpoint=name)
    return seen.versions[0] if seen.versions else End("refused", f"the Model Registry has no {shorten(name, 200)}")


def _trained(scene: Scene, seen: Seen, remedy: Promote, training: Training) -> Version | End | Wait:
    name = last_part(training.job)
    if not seen.jobs:
        return End("failed", f"the job {name} has gone")
    [job] = seen.jobs
    if job.running:
        if scene.now - scene.action.opened_at > _LONGEST_JOB:
            return End("failed", f"the job {name} has not ended since {clock(scene.action.opened_at)}")
        return Wait("later", f"the job {name} is still running")
    if job.state != "SUCCEEDED":
        return End("failed", f"the job {name} ended as {job.state.lower().replace('_', ' ')}")
    if remedy.pointer:
        return Version(name=next(iter(job.models), None), version="", endpoint=job.endpoint)
    made = [one for one in seen.versions if _is_from(one, job, training)]
    if len(made) == 1:
        return made[0]
    found = f"the versions {listed(one.version for one in made)}" if made else "no version"
    advice = f"it must register one, with the label scoreloop-action={training.action_id}"
    return End("failed", f"the job {name} made {found} of {remedy.model}; {advice}")


def _is_from(version: Version, job: Job, training: Training) -> bool:
    if version.action_id:
        return version.action_id == training.action_id
    in_its_folder = training.output and is_within(
        version.artifacts, f"{training.output.rstrip('/')}/{training.action_id}"
    )
    return bool(in_its_folder) or last_part(str(version.name)) in map(last_part, job.models)


def _preparation(scene: Scene, seen: Seen, trial: Trial) -> Step:
    """An endpoint splits its requests at random, so each version needs one to itself. Both are set up at once."""
    steps = [step for one in benched(trial) if (step := _setting_up(scene, seen, trial, one))]
    steps.sort(key=lambda step: [End, Do, Wait].index(type(step)))
    return next(iter(steps), Do(RequestRun(trial=trial), f"run {trial.suite} on both versions"))


def benched(trial: Trial) -> list[Contender]:
    return [trial.candidate, trial.stable] if trial.kind == "vertex_endpoint" else []


def _setting_up(scene: Scene, seen: Seen, trial: Trial, one: Contender) -> Step | None:
    bench, order = (
        seen.benches.get(one.called_at, Seen()),
        BenchOrder(verb="create", name=one.called_at, like=trial.target),
    )
    if bench.serving is None:
        summary = f"create an endpoint for evaluating version {one.version}"
    elif not bench.serving.split:
        example = max(ours(scene.action, serving_in(seen)), key=lambda slot: slot.share, default=None)
        if example is None:
            return End("refused", "the model has left its endpoint")
        deployment = {"version": one.registered, "slot": slot_for(scene.action, one.version), "like_slot": example.id}
        order, summary = order.model_copy(update=deployment | {"verb": "deploy"}), f"deploy version {one.version} there"
    else:
        return None
    return operating(scene, bench, Do(WorkBench(bench=order), summary))


def _conclusion(scene: Scene, seen: Seen, trial: Trial) -> End | Wait | None:
    call, found = scene.action.made(RequestRun), seen.finding
    if found is None:
        if call is None or call.reply != "accepted":
            return None
        if scene.now - call.at > _LONGEST_RUN:
            return End("failed", f"run {trial.run_id} has not ended since {clock(call.at)}")
        return Wait("operation", f"run {trial.run_id} is under way")
    subject = f"version {trial.candidate.version}, against {trial.stable.version} in run {trial.run_id},"
    if found.verdict != "pass":
        return End(
            "refused", f"{subject} {'failed' if found.verdict == 'fail' else 'was inconclusive'}: {found.reason}"
        )
    if not any(is_decisive(gate.gate) for gate in found.gates):
        return End("refused", f"{subject} passed no bar and no margin; no_regression alone never promotes")
    return End("done", f"{subject} passed {', '.join(gate.gate for gate in found.gates)}")
