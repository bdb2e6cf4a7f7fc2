"""scoreloop.yaml."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from scoreloop.core.errors import BadInput, unknown
from scoreloop.core.records import Strict
from scoreloop.core.roles import ROLES, Role

DEFAULT_FILE = Path("scoreloop.yaml")
DEFAULT_HOME = Path(".scoreloop")
DEFAULT_SUITE = "default"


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
SuiteName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")]


class _Section(Strict):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_unset(cls, section: Any) -> Any:
        if isinstance(section, dict):
            return {key: value for key, value in section.items() if value is not None or key not in cls.model_fields}
        return {} if section is None else section


class Suite(_Section):
    metrics: MetricTexts = []
    gates: Annotated[list[_Expression], BeforeValidator(_as_list)] = []
    columns: dict[Role, str] = {}
    labels: Labels = {}
    confidence: float | None = Field(default=None, ge=0.5, le=0.999)
    min_coverage: float = Field(default=0.9, ge=0, le=1)

    dataset: str | None = None
    schedule: str | None = None
    time_zone: ZoneInfo | None = None
    window_seconds: int = Field(default=60, ge=1, le=3600)
    shard_rows: int = Field(default=10_000, ge=1, le=100_000)

    def overlaid(self, given: "Suite") -> Self:
        """With the given settings, and with the given columns and labels added to its own."""
        settings = {name: getattr(given, name) for name in given.model_fields_set - {"metrics", "gates"}}
        merged = {"columns": self.columns | given.columns, "labels": self.labels | given.labels}
        return self.model_copy(update=settings | merged)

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


class Config(_Section):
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
