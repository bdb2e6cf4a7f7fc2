"""What remedies need from the world.

A call that changes something ends in one of four ways. It returns; it raises `Declined` or `Contested`, and surely
changed nothing; or it raises `Unavailable`, and may have.
"""

from datetime import datetime, timedelta
from typing import Any, Literal, Protocol

from scoreloop.core.errors import ScoreloopError
from scoreloop.core.records import Record
from scoreloop.core.remedy_config import Disable, JobKind, Switch
from scoreloop.core.route_config import Route, SeverityName

ACTION_LABEL = "scoreloop-action"
# The longest that such a call takes. The ledger relies on it to know when a silent call is over.
CALL_SECONDS = 20
# A call is sent soon after it is recorded or not at all, so one that has been silent for this long is over.
SEND_WITHIN = timedelta(seconds=5)
SURELY_OVER = SEND_WITHIN + timedelta(seconds=CALL_SECONDS + 5)


class Declined(ScoreloopError):
    """Trying again cannot help."""


class Contested(ScoreloopError):
    """The resource has changed since it was read, or is busy. Look at it again."""


class Slot(Record):
    """Something that can take traffic: a deployed model, a revision, or the version that a pointer names."""

    id: str
    version: str
    model: str = ""  # its id, on an endpoint
    share: int = 0
    since: datetime | None = None
    by_us: bool = False  # scoreloop deployed it


class Serving(Record):
    slots: list[Slot]
    token: str  # a write that carries it succeeds only if nothing has changed
    changed_at: datetime | None = None
    settled: bool = True
    fault: str | None = None  # why the traffic is not going where the slots say

    @property
    def split(self) -> dict[str, int]:
        return {slot.id: slot.share for slot in self.slots if slot.share}


class Traffic(Protocol):
    def read(self) -> Serving: ...

    def write(self, split: dict[str, int], token: str, action_id: str) -> None:
        """Except on an endpoint, a version is its own slot's id."""


class Operation(Record):
    done: bool
    error: str | None = None


class Version(Record):
    name: str | None  # MODEL@VERSION
    version: str
    created_at: datetime | None = None
    action_id: str | None = None  # by its label
    artifacts: str = ""
    endpoint: str | None = None


class Models(Protocol):
    """The Model Registry, and models on endpoints."""

    def version(self, name: str) -> Version | None:
        """By its id or an alias."""

    def versions(self, model: str, since: datetime | None) -> list[Version]: ...

    def merge_aliases(self, model: str, version: str, aliases: list[str]) -> None:
        """One that begins with `-` is removed."""

    def deploy(self, endpoint: str, model_version: str, slot: str, like: str) -> str:
        """With no traffic, on machines like those of another slot. Returns the operation's name."""

    def undeploy(self, endpoint: str, slot: str) -> str: ...

    def operation(self, name: str) -> Operation: ...

    def is_busy(self, endpoint: str) -> bool:
        """Whether any operation on it is under way."""


class BenchOrder(Record):
    verb: Literal["create", "deploy", "drain", "undeploy", "delete"]
    name: str
    slot: str | None = None
    version: str | None = None
    # The endpoint, and the slot on it, whose settings are copied.
    like: str | None = None
    like_slot: str | None = None


class Benches(Protocol):
    """Endpoints for evaluating one version each."""

    def read(self, name: str) -> Serving | None: ...

    def carry_out(self, order: BenchOrder, action_id: str) -> str | None:
        """Returns the operation's name, if it starts one."""


class Schedule(Record):
    state: str
    paused_at: datetime | None = None


class JobOrder(Record):
    kind: JobKind
    location: str
    action_id: str
    remedy: str
    source: str | dict[str, Any]  # a template's address, a CustomJobSpec or a base model
    parameters: dict[str, Any]
    data: str | None
    data_version: str | None
    cutoff: datetime | None = None
    output: str | None
    service_account: str | None


class Job(Record):
    name: str
    state: str  # without its prefix, such as RUNNING
    running: bool
    created_at: datetime | None = None
    code: str | None = None
    # What it says that it made: versions, and a tuned model's endpoint.
    models: list[str] = []
    endpoint: str | None = None


class Jobs(Protocol):
    def schedule(self, name: str) -> Schedule: ...

    def pause(self, name: str) -> None: ...

    def resume(self, name: str) -> None:
        """Runs that were missed are not made up for."""

    def running_jobs(self, schedule: str) -> list[Job]: ...

    def start(self, order: JobOrder) -> str:
        """Sent once. Only a pipeline has an id of ours, and so is safe to start again."""

    def find(self, order: JobOrder) -> Job | None: ...

    def job(self, name: str) -> Job | None: ...

    def cancel(self, name: str) -> None: ...


class DataVersion(Record):
    version: str
    changed_at: datetime


class Data(Protocol):
    """Objects, folders and tables."""

    def version(self, address: str) -> DataVersion | None:
        """None if there is nothing there."""

    def copy(self, address: str, place: str | None, action_id: str) -> str:
        """Beside the original if no place is given. Returns the copy's address. Repeating it overwrites nothing."""


class Notice(Record):
    id: str
    about: Literal["action", "run", "watch"]
    subject: str  # the remedy, the suite or the watch
    outcome: str
    severity: SeverityName
    team: str | None
    at: datetime
    title: str
    facts: dict[str, str]


class Node(Record):
    id: str
    schema_title: str
    name: str
    metadata: dict[str, Any]
    uri: str | None = None


class LineageStep(Record):
    execution: Node
    state: str
    inputs: list[Node]
    outputs: list[Node]


class ExperimentRun(Record):
    location: str
    experiment: str
    context: Node
    steps: list[LineageStep]


class Evaluation(Record):
    version: str  # MODEL@VERSION
    name: str
    kind: str
    metrics: dict[str, Any]
    metadata: dict[str, Any]


class LineageStore(Protocol):
    def record(self, run: ExperimentRun) -> None:
        """Repeating it adds nothing."""

    def has_evaluation(self, evaluation: Evaluation) -> bool: ...

    def attach(self, evaluation: Evaluation) -> None:
        """Each call adds one."""


class Controls(Protocol):
    def traffic(self, remedy: Switch | Disable) -> Traffic: ...

    @property
    def models(self) -> Models: ...

    @property
    def jobs(self) -> Jobs: ...

    @property
    def data(self) -> Data: ...

    @property
    def benches(self) -> Benches: ...

    @property
    def lineage(self) -> LineageStore: ...

    def send(self, route: Route, notice: Notice) -> None: ...
