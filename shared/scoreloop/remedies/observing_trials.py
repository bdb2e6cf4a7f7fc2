"""Reading what an evaluation, a promotion and their cleaning up need."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from scoreloop.controls import Controls, Declined, Job, Operation, Version
from scoreloop.core.remedy_config import Promote, evaluation_target, target_of
from scoreloop.ports import Ports, Store
from scoreloop.remedies.plans.evaluate import benched
from scoreloop.remedies.plans.releases import release_at
from scoreloop.remedies.steps import Scene
from scoreloop.state.actions import Call, Seen
from scoreloop.state.books import Book, book_of
from scoreloop.state.endings import ended
from scoreloop.state.orders import Deploy, RequestRun, WorkBench
from scoreloop.state.trials import Entry, TrialResult


def of_evaluation(ports: Ports, scene: Scene, remedy: Promote, production: Callable[[], Seen]) -> Seen:
    action, controls = scene.action, ports.controls
    if action.trial:
        call = action.made(RequestRun)
        if call and ((finding := finding_of(ports.store, action.trial.run_id)) or call.reply == "accepted"):
            return Seen(finding=finding)
        benches = {one.called_at: _bench(controls, one.called_at, action.calls) for one in benched(action.trial)}
        return production().model_copy(update={"benches": benches})
    assert action.entry is not None
    training = action.entry.training
    jobs = [job] if training and (job := controls.jobs.job(training.job)) else []
    if training and not any(job.state == "SUCCEEDED" for job in jobs):
        return Seen(jobs=jobs)
    book, seen = book_of(ports.store, target_of(action.remedy, remedy)), production()
    found = {"release": release_at(replace(scene, book=book), seen), "under_way": _under_way(book)}
    return seen.model_copy(update=found | {"jobs": jobs, "versions": _versions(controls, remedy, action.entry, jobs)})


def finding_of(store: Store, run_id: str) -> TrialResult | None:
    result = ended(store, run_id)
    return TrialResult.of(result) if result else None


def of_cleaning(ports: Ports, scene: Scene) -> Seen:
    earlier = scene.undone
    assert earlier is not None
    assert earlier.trial is not None
    calls = [*earlier.calls, *scene.action.calls]
    if earlier.purpose == "evaluate":
        return Seen(
            benches={one.called_at: _bench(ports.controls, one.called_at, calls) for one in benched(earlier.trial)}
        )
    # The endpoint is read first, so whatever deployed a version that it shows is in the book.
    benches, book = (
        {earlier.target: _bench(ports.controls, earlier.target, calls)},
        book_of(ports.store, earlier.target),
    )
    return Seen(benches=benches, release=book.release(earlier.model), under_way=_under_way(book))


def of_last_candidate(store: Store, name: str, remedy: Promote) -> Seen:
    """For a retraining. A promotion that waits for a person holds up none."""
    trials, production = (book_of(store, target) for target in (evaluation_target(name), target_of(name, remedy)))
    every = (one for book in (trials, production) for one in book.actions.values() if one.remedy == name)
    open_ones = (one.id for one in every if one.ended_at is None and one.awaits != "approval")
    return Seen(release=production.release(remedy.model), under_way=next(open_ones, None))


def _under_way(book: Book) -> str | None:
    return next((one.id for one in book.actions.values() if one.has_begun and one.ended_at is None), None)


def _versions(controls: Controls, remedy: Promote, entry: Entry, jobs: list[Job]) -> list[Version]:
    if entry.training:
        return controls.models.versions(remedy.model, since=jobs[0].created_at) if remedy.model else []
    found = controls.models.version(entry.name) if entry.name and "@" in entry.name else None
    return [found] if found else []


def _bench(controls: Controls, name: str, calls: list[Call]) -> Seen:
    """The operation is read first: once it is done, the endpoint must show its result."""
    on_it = (
        call
        for call in reversed(calls)
        if isinstance(call.order, Deploy) or (isinstance(call.order, WorkBench) and call.order.bench.name == name)
    )
    call = next((call for call in on_it if call.may_have_worked), None)
    operation = None
    # A deleted endpoint's operations may go with it.
    with suppress(Declined):
        operation = operation_of(controls, call, name) if call else None
    return Seen(operation=operation, serving=controls.benches.read(name))


def operation_of(controls: Controls, call: Call, endpoint: str) -> Operation | None:
    if call.reply == "accepted":
        return controls.models.operation(call.detail) if call.detail else None
    # Its name was lost with the reply, so any operation on the endpoint may be ours.
    with suppress(Declined):
        return Operation(done=not controls.models.is_busy(endpoint))
    return None
