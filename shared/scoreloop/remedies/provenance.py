"""Which data and code produced a version and cleared it, from the ledger. It needs no call to Vertex AI."""

from datetime import datetime

from scoreloop.core.records import Record
from scoreloop.core.results import Verdict
from scoreloop.ports import Store
from scoreloop.state import ledger
from scoreloop.state.actions import Action, ActionReport
from scoreloop.state.endings import ended
from scoreloop.state.objects import fetched
from scoreloop.state.trials import Training, TrialResult
from scoreloop.state.versions import mentions, note_mention

_MOST_RUNS = 10


class Evaluated(TrialResult):
    run_id: str
    suite: str
    against: str
    cutoff: datetime | None


class Scored(Record):
    run_id: str
    suite: str
    verdict: Verdict | None
    dataset: str | None
    dataset_version: str | None
    labels: dict[str, str]


class Lineage(Record):
    """Each list is oldest first."""

    version: str
    training: Training | None
    evaluations: list[Evaluated]
    actions: list[ActionReport]
    runs: list[Scored]  # the latest others


def note_versions(store: Store, action: Action) -> None:
    named = [f"{action.model}@{one}" if action.model else one for one in action.suspects or ()]
    if action.trial and action.purpose in ("evaluate", "act"):
        named.append(action.trial.candidate.registered or action.trial.candidate.version)
    for version in set(named):
        note_mention(store, version, "actions", action.opened_at, action.id)


def lineage_of(store: Store, version: str) -> Lineage:
    actions = _actions(store, version)
    trials = [(one, one.trial) for one in actions if one.trial and one.purpose == "evaluate"]
    training = next((trial.training for _, trial in trials if trial.training), None)
    # A pointer knows a tuned model by its endpoint.
    for other in {trial.candidate.version for _, trial in trials if trial.kind == "gemini"}:
        actions += _actions(store, other)
    if training and (retraining := ledger.current(store, training.action_id)):
        actions.insert(0, retraining)
    evaluations = [
        Evaluated(
            **dict(one.after.finding),
            run_id=trial.run_id,
            suite=trial.suite,
            against=trial.stable.version,
            cutoff=trial.cutoff,
        )
        for one, trial in trials
        if one.after and one.after.finding
    ]
    others = [one for one in mentions(store, version, "runs") if all(one != known.run_id for known in evaluations)]
    results = fetched(lambda run_id: ended(store, run_id), others[-_MOST_RUNS:], _MOST_RUNS)
    return Lineage(
        version=version,
        training=training,
        evaluations=evaluations,
        actions=[
            one.report() for one in sorted({one.id: one for one in actions}.values(), key=lambda one: one.opened_at)
        ],
        runs=[Scored.model_validate(dict(result)) for result in results if result],
    )


def _actions(store: Store, version: str) -> list[Action]:
    return list(filter(None, fetched(lambda one: ledger.current(store, one), mentions(store, version, "actions"), 16)))
