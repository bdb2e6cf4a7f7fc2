"""The `remedies` of the config. They are all that an alert can touch."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scoreloop.core import addresses
from scoreloop.core.addresses import is_within, written_as
from scoreloop.core.cron import Scheduled
from scoreloop.core.errors import unknown
from scoreloop.core.model_config import JsonObject
from scoreloop.core.placeholders import placeholders
from scoreloop.core.records import Section, as_list
from scoreloop.core.route_config import Severity, Webhook

ActionKind = Literal["rollback", "disable", "pause", "quarantine", "retrain", "promote", "notify"]
JobKind = Literal["pipeline", "custom_job", "tuning"]
# It must fit into an alert policy's label.
LabelValue = Annotated[str, written_as(r"[a-z0-9][a-z0-9_-]{0,62}", "up to 63 small letters, digits, _ and -")]
_Template = Annotated[
    str, written_as(r"gs://.+/.+|https://[a-z0-9-]+-kfp\.pkg\.dev/.+", "gs://BUCKET/FILE or https://L-kfp.pkg.dev/…")
]
_CHANGING = ("data_version", "cutoff", "action_id")
_WEEK_MINUTES = 7 * 24 * 60


class _Remedy(Section):
    mode: Literal["auto", "approve", "dry_run"] = "auto"
    cooldown_minutes: float = Field(default=30, ge=0, le=_WEEK_MINUTES)
    max_per_day: int = Field(default=3, ge=1, le=1000)
    stale_after_minutes: float = Field(default=120, gt=0, le=_WEEK_MINUTES)
    team: LabelValue | None = None
    severity: Severity | None = None
    then: Annotated[list[str], BeforeValidator(as_list)] = []
    monitoring_jobs: Annotated[list[addresses.MonitoringJobName], BeforeValidator(as_list)] = []

    def _one_of(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")


class _MovesTraffic(_Remedy):
    @model_validator(mode="after")
    def _not_on_drift_alone(self) -> Self:
        if self.monitoring_jobs and self.mode == "auto":
            raise ValueError("drift does not show that a version is bad, so monitoring_jobs needs `mode: approve` here")
        return self


class Switch(_MovesTraffic):
    """One that changes which version serves."""

    endpoint: addresses.EndpointName | None = None
    model: addresses.ModelName | None = None
    service: addresses.ServiceName | None = None
    pointer: addresses.ObjectAddress | None = None
    webhook: Webhook | None = None
    # The one that the service or the deployed model runs as. Changing either takes the right to act as it.
    service_account: addresses.Account | None = None
    watch: str | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self._one_of("endpoint", "service", "pointer", "webhook")
        if bool(self.endpoint) != bool(self.model):
            raise ValueError("`endpoint` and `model` go together")
        return self


class Rollback(Switch):
    action: Literal["rollback"]


class Holdout(Section):
    time_column: str
    days: float = Field(gt=0, le=3650)
    label_delay_days: float = Field(default=0, ge=0, le=3650)


class Promote(Switch):
    action: Literal["promote"]
    suite: str
    holdout: Holdout | None = None
    steps: Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1, max_length=10)] = [100]
    margin: float = Field(default=0.05, gt=0, le=0.5)  # of a signal's range
    step_hours: float = Field(default=24, gt=0, le=30 * 24)

    @model_validator(mode="after")
    def _can_be_evaluated(self) -> Self:
        if self.service or self.webhook:
            raise ValueError("a version can be evaluated and promoted on an `endpoint` or behind a `pointer`")
        if self.steps != sorted(set(self.steps)) or self.steps[-1] != 100:
            raise ValueError("`steps` must rise and end at 100, as in [10, 50, 100]")
        if self.pointer and len(self.steps) > 1:
            raise ValueError("a pointer names one version, so it has no steps")
        return self


class Disable(_MovesTraffic):
    action: Literal["disable"]
    endpoint: addresses.EndpointName


class Pause(_Remedy):
    action: Literal["pause"]
    schedule: addresses.ScheduleName
    cancel_running: bool = False


class Quarantine(_Remedy):
    action: Literal["quarantine"]
    dataset: addresses.DataAddress
    copy_to: addresses.DataPlace | None = None

    @model_validator(mode="after")
    def _copy_in_the_same_service(self) -> Self:
        if self.copy_to and (self.copy_to[:2] != self.dataset[:2] or is_within(self.copy_to, self.dataset)):
            raise ValueError(f"copy_to must be a {self.dataset[:5]} address outside the dataset")
        return self


class Retrain(_Remedy, Scheduled):
    action: Literal["retrain"]
    location: addresses.LocationName
    pipeline: _Template | None = None
    custom_job: JsonObject | None = None  # a CustomJobSpec
    tuning: str | None = None  # the base model
    data: addresses.DataAddress | None = None
    output: addresses.FolderAddress | None = None
    parameters: JsonObject = {}
    service_account: addresses.Account | None = None
    on_new_data: bool = False
    promote: str | None = None  # the remedy that evaluates its result
    cooldown_minutes: float = Field(default=360, ge=0, le=_WEEK_MINUTES)
    max_per_day: int = Field(default=2, ge=1, le=1000)

    @property
    def job_kind(self) -> JobKind:
        return "pipeline" if self.pipeline else "tuning" if self.tuning else "custom_job"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._one_of("pipeline", "custom_job", "tuning")
        used = placeholders([self.parameters, self.custom_job])
        for name in set(used) - {"data", *_CHANGING}:
            raise ValueError(unknown("placeholder", name, ["data", *_CHANGING]))
        faults = {
            "give a service_account, or the job runs as Compute Engine's default account": not (
                self.service_account or self.tuning
            ),
            "a pipeline needs an `output` folder": self.pipeline and not self.output,
            "tuning needs `data`, a JSON Lines object in Cloud Storage": self.tuning
            and (not (self.data or "").startswith("gs://") or (self.data or "").endswith("/")),
            "`data` is missing": not self.data and (self.on_new_data or {"data", "data_version"} & set(used)),
            "pass {data_version} or {cutoff} as a parameter, or Vertex AI reuses the last run's steps": (
                (self.pipeline or "").startswith("https://") and not set(_CHANGING) & set(used)
            ),
        }
        for fault in filter(faults.get, faults):
            raise ValueError(fault)
        return self


class Notify(_Remedy):
    action: Literal["notify"]


Remedy = Rollback | Disable | Pause | Quarantine | Retrain | Promote | Notify


def target_of(name: str, remedy: Remedy) -> str:
    """What a remedy acts on. Remedies with one target take turns, and share its cooldown."""
    match remedy:
        case Rollback(webhook=Webhook(url=url)):
            return url
        case Switch():
            return str(remedy.endpoint or remedy.service or remedy.pointer)
        case Disable():
            return remedy.endpoint
        case Pause():
            return remedy.schedule
        case Quarantine():
            return remedy.dataset
    return f"{remedy.action}:{name}"


def evaluation_target(name: str) -> str:
    """Evaluations take turns with each other, and never hold up a rollback."""
    return f"evaluate:{name}"


def model_of(remedy: Remedy | None) -> str | None:
    return remedy.model if isinstance(remedy, Switch) else None
