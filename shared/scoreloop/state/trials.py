"""A candidate's evaluation against the stable version, from what was handed over to what came of it."""

import re
from datetime import datetime
from typing import Literal, Self

from scoreloop.core.messages import Message, Request
from scoreloop.core.records import Record, Stored
from scoreloop.core.remedy_config import Holdout
from scoreloop.core.results import GateResult, Result, Verdict
from scoreloop.ports import Store
from scoreloop.state.objects import load, settle

# A reason holds text from a row only in quotes or in brackets.
_QUOTED = re.compile(r"(?<!\w)'.*'|\".*\"|(?<=\().*(?=\))", re.DOTALL)


class Training(Record):
    action_id: str
    job: str
    data: str | None
    data_version: str | None
    output: str | None = None
    code: str | None = None


class Entry(Record):
    """A job's future result, or a version that a person names."""

    training: Training | None = None
    name: str | None = None
    cutoff: datetime | None = None  # of its training data


class Contender(Record):
    version: str  # as the target names it
    registered: str | None  # MODEL@VERSION
    called_at: str  # an endpoint, or a Gemini model


class Trial(Stored):
    run_id: str
    suite: str
    target: str
    kind: Literal["vertex_endpoint", "gemini"]
    candidate: Contender
    stable: Contender
    holdout: Holdout | None
    cutoff: datetime | None
    training: Training | None

    @property
    def request(self) -> Message:
        return Request(trial=self.run_id).message()


class TrialResult(Record):
    """What the ledger keeps of the run, which may be deleted long before it."""

    verdict: Verdict
    reason: str | None
    dataset: str | None
    dataset_version: str | None
    rows: int
    values: dict[str, float | None]
    gates: list[GateResult]

    @classmethod
    def of(cls, result: Result) -> Self:
        gates = [gate.model_copy(update={"reason": _QUOTED.sub("…", gate.reason)}) for gate in result.gates]
        decisive = (f"{gate.gate}: {gate.reason}" for gate in gates if gate.verdict == result.verdict != "pass")
        return cls(
            verdict=result.verdict or "inconclusive",
            reason=next(decisive, result.reason and _QUOTED.sub("…", result.reason)),
            values={key: summary.value for key, summary in result.metrics.items()},
            gates=gates,
            **result.model_dump(include={"dataset", "dataset_version", "rows"}),
        )


def settle_trial(store: Store, trial: Trial) -> Trial:
    return settle(store, _key(trial.run_id), trial)


def trial_of(store: Store, run_id: str) -> Trial | None:
    return load(store, _key(run_id), Trial)


def _key(run_id: str) -> str:
    return f"ledger/trials/{run_id}.json"
