"""What a watch finds. This is what `scoreloop watch` prints, and the table `watches` holds."""

from datetime import datetime
from typing import Any, Literal

from scoreloop.core.findings import Figures
from scoreloop.core.records import Stored


class Observation(Figures):
    kind: Literal["traffic", "skew", "drift", "objective", "run", "labels"]
    model_version: str | None
    name: str | None = None  # a feature, an objective or a run
    rows: int
    value: float | None = None
    alarm: bool = False
    status: str
    details: dict[str, Any] = {}


class Reading(Figures, Stored):
    """Of one window: its traffic, the end of one of its runs, or its matured labels."""

    id: str
    watch: str
    start: datetime
    end: datetime
    observations: list[Observation]
    runs: list[str] = []  # that it asks for
