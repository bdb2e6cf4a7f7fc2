"""The `watches` of the config."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scoreloop.core.addresses import EndpointName, ModelName, written_as
from scoreloop.core.model_config import DailyBudget
from scoreloop.core.records import Section, as_list
from scoreloop.core.remedy_config import LabelValue
from scoreloop.core.route_config import Severity

# It may go into a query.
ColumnPath = Annotated[
    str, written_as(r"[^\W\d][\w -]*(\.\w+|\[\d+\])*", "a column, or a path such as metadata.latency")
]
_Names = Annotated[list[str], BeforeValidator(as_list)]
_Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
# The columns of Vertex AI's own logs.
_OF_LOGS = {
    "endpoint": {"time_column": "logging_time", "version_column": "deployed_model_id"},
    "gemini": {"time_column": "logging_time", "version_column": "model"},
}


class Objective(Section):
    """The share of requests that must be good, by a column of the log or by a metric of the watch's suite."""

    target: float = Field(ge=0.5, lt=1)
    column: ColumnPath | None = None
    metric: str | None = None
    at_most: float | None = None
    at_least: float | None = None
    one_of: _Names = []
    none_of: _Names = []

    @property
    def is_numeric(self) -> bool:
        return not (self.one_of or self.none_of)

    @model_validator(mode="after")
    def _says_what_is_good(self) -> Self:
        if bool(self.column) == bool(self.metric):
            raise ValueError("give either a `column` or a `metric`")
        tests = [self.at_most is not None, self.at_least is not None, bool(self.one_of), bool(self.none_of)]
        if sum(tests) != 1 or (self.metric and not self.is_numeric):
            raise ValueError("say what is good with one of at_most and at_least, or for a column one_of and none_of")
        return self


class Outcomes(Section):
    source: str
    key: ColumnPath
    label: ColumnPath = "label"
    request_key: str | None = None  # if the requests call it something else
    time_column: ColumnPath | None = None  # lets a table's partitions be pruned
    mature_days: float = Field(ge=0, le=3650)
    suite: str


class Watch(Section):
    source: str
    log: Literal["endpoint", "gemini"] | None = None
    time_column: ColumnPath = ""  # which a `log` gives
    version_column: ColumnPath | None = None
    model: ModelName | None = None
    endpoints: Annotated[list[EndpointName], BeforeValidator(as_list)] = []
    features: _Names = []  # the names of an instance that is a list
    window_minutes: int = Field(default=60, ge=1, le=7 * 1440)
    late_minutes: float = Field(default=10, ge=0, le=7 * 1440)
    sample_rows: int = Field(default=5000, ge=1, le=100_000)
    max_gigabytes: float = Field(default=20, gt=0)

    training_data: str | None = None
    drift: bool = True
    lag_windows: int | None = Field(default=None, ge=1)
    golden: _Time | None = None
    ignore: _Names = []
    embedding_model: str | None = None
    embedding_budget: DailyBudget = DailyBudget()

    suite: str | None = None
    suite_rows: int = Field(default=100, ge=1, le=10_000)
    outcomes: Outcomes | None = None
    objectives: Annotated[dict[LabelValue, Objective], Field(max_length=20)] = {}
    team: LabelValue | None = None
    severity: Severity = "warning"

    @property
    def addresses(self) -> list[str]:
        return list(filter(None, (self.source, self.training_data, self.outcomes.source if self.outcomes else None)))

    @property
    def window(self) -> timedelta:
        return timedelta(minutes=self.window_minutes)

    @property
    def lateness(self) -> timedelta:
        return timedelta(minutes=self.late_minutes)

    @property
    def lag(self) -> timedelta:
        """A day, unless it is given, since traffic at night is unlike that at noon."""
        return self.window * (self.lag_windows or max(round(timedelta(days=1) / self.window), 1))

    def boundary(self, time: datetime) -> datetime:
        """The latest start of a window up to that time."""
        seconds = self.window.total_seconds()
        return datetime.fromtimestamp(time.timestamp() // seconds * seconds, UTC)

    @model_validator(mode="before")
    @classmethod
    def _columns_of_a_log(cls, given: object) -> object:
        return _OF_LOGS.get(str(given.get("log")), {}) | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.time_column:
            raise ValueError("give its `time_column`, or say which `log` of Vertex AI it is")
        if self.log == "endpoint" and not (self.model and self.endpoints):
            raise ValueError("an endpoint's log names no versions, so give the `model` and its `endpoints`")
        if not self.suite and any(one.metric for one in self.objectives.values()):
            raise ValueError("an objective on a metric needs a `suite`")
        if self.golden and self.lag_windows:
            raise ValueError("give either `golden` or `lag_windows`")
        return self
