"""scoreloop.yaml."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from scoreloop.core.criteria import Criteria
from scoreloop.core.errors import BadInput, unknown
from scoreloop.core.model_config import Budget, Model, Price, Template
from scoreloop.core.records import Section
from scoreloop.core.roles import ROLES, Role

DEFAULT_FILE = Path("scoreloop.yaml")
DEFAULT_HOME = Path(".scoreloop")
DEFAULT_SUITE = "default"
_NAMED_PARTS = ("judge", "candidate", "baseline")


def _metric_text(entry: Any) -> Any:
    """`rouge_l: {stem: true}` is another spelling of `rouge_l:stem=true`."""
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, options)] = entry.items()
        if isinstance(options, dict):
            options = ",".join(f"{key}={value}" for key, value in options.items())
        return f"{name}:{options or ''}"
    return entry


def _as_list(entries: Any) -> Any:
    return [entries] if isinstance(entries, str) else entries


_Expression = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
MetricTexts = Annotated[
    list[Annotated[_Expression, BeforeValidator(_metric_text)]], BeforeValidator(_as_list), Field(max_length=100)
]
Labels = Annotated[
    dict[Annotated[str, Field(min_length=1, max_length=128)], Annotated[str, Field(max_length=1024)]],
    Field(max_length=64),
]
_Template = Annotated[Template, BeforeValidator(lambda given: {"text": given} if isinstance(given, str) else given)]
_MetricName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,62}$")]
SuiteName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")]


class Suite(Section):
    metrics: MetricTexts = []
    gates: Annotated[list[_Expression], BeforeValidator(_as_list)] = []
    columns: dict[Role, str] = {}
    labels: Labels = {}
    confidence: float | None = Field(default=None, ge=0.5, le=0.999)
    min_coverage: float = Field(default=0.9, ge=0, le=1)

    # A name in `models`, a Gemini model, or with a URL a model of an OpenAI-compatible server.
    judge: str | None = None
    candidate: str | None = None
    baseline: str | None = None
    judge_url: str | None = None
    candidate_url: str | None = None
    baseline_url: str | None = None
    judge_location: str | None = None
    model_armor: str | None = None
    prompt_template: _Template = Template()
    baseline_prompt_template: _Template | None = None
    budget: Budget = Budget()

    dataset: str | None = None
    schedule: str | None = None
    time_zone: ZoneInfo | None = None
    window_seconds: int = Field(default=60, ge=1, le=3600)
    shard_rows: int | None = Field(default=None, ge=1, le=100_000)

    def overlaid(self, given: "Suite") -> Self:
        """With the given settings, and with the given columns and labels added to its own."""
        settings = {name: getattr(given, name) for name in given.model_fields_set - {"metrics", "gates"}}
        merged = {"columns": self.columns | given.columns, "labels": self.labels | given.labels}
        budget = self.budget.model_copy(update=given.budget.model_dump(exclude_none=True))
        # Another model is not at the suite's model's URL.
        urls = {f"{part}_url": None for part in _NAMED_PARTS if part in settings}
        return self.model_copy(update=urls | settings | merged | {"budget": budget})

    @model_validator(mode="after")
    def _urls_have_models(self) -> Self:
        for part in _NAMED_PARTS:
            if getattr(self, f"{part}_url") and not getattr(self, part):
                raise ValueError(f"the {part}'s URL is given but not the {part}: which model of that server?")
        return self

    @field_validator("columns", mode="before")
    @classmethod
    def _known_roles(cls, columns: Any) -> Any:
        for role in columns if isinstance(columns, dict) else ():
            if role not in ROLES:
                raise ValueError(unknown("role", str(role), ROLES))
        return columns

    @model_validator(mode="after")
    def _runnable_schedule(self) -> Self:
        if self.schedule is not None:
            from cronsim import CronSim, CronSimError

            if self.dataset is None:
                raise ValueError("a suite with a schedule needs a dataset")
            try:
                CronSim(self.schedule, datetime.now())
            except CronSimError as error:
                raise ValueError(f"the schedule is not a cron expression ({str(error).lower()})") from None
        return self


class Config(Section):
    models: dict[str, Model] = {}
    prices: dict[str, Price] = {}
    metrics: dict[_MetricName, Criteria] = {}
    suites: dict[SuiteName, Suite] = {}
    # Besides the datasets bucket.
    allowed_buckets: list[str] = []

    def suite(self, name: str) -> Suite:
        if name in self.suites:
            return self.suites[name]
        if name == DEFAULT_SUITE:
            return Suite()
        raise unknown("suite", name, self.suites)


def load_config(path: Path | None) -> Config:
    """With no path: scoreloop.yaml if there is one, else an empty config."""
    if path is None and not DEFAULT_FILE.exists():
        return Config()
    from scoreloop.core.yaml_file import read_yaml

    path = path or DEFAULT_FILE
    try:
        return Config.checked(read_yaml(path), str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
