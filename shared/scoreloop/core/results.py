"""How a run ended. This is what `--json` prints, `evaluate()` returns and the results topic carries."""

from datetime import datetime
from typing import Any, Literal

from scoreloop.core.records import Record, Stored
from scoreloop.core.roles import Role

Verdict = Literal["pass", "fail", "inconclusive"]
RunStatus = Literal["completed", "rejected", "superseded", "failed"]


class _Part(Record):
    def __getitem__(self, field: str) -> Any:
        """So that code written for the JSON form works on this one too."""
        return self.__dict__[field]


class MetricSummary(_Part):
    value: float | None
    low: float | None
    high: float | None
    scored: int
    skipped: int
    failed: int
    unjudged: int
    signature: str
    reason: str | None  # why there is no value


class GateResult(_Part):
    gate: str
    verdict: Verdict
    reason: str


class Usage(_Part):
    calls: int = 0
    cached: int = 0
    cost_usd: float = 0.0


class RunHeader(Record):
    """What is known of a run before its data is read."""

    run_id: str
    suite: str
    dataset: str | None = None
    labels: dict[str, str] = {}
    started_at: datetime


class Result(RunHeader, Stored):
    ended_at: datetime
    status: RunStatus
    verdict: Verdict | None
    reason: str | None = None
    rows: int = 0
    columns: dict[Role, str] = {}
    metrics: dict[str, MetricSummary] = {}
    gates: list[GateResult] = []
    usage: Usage = Usage()

    @property
    def exit_status(self) -> int:
        if self.status != "completed":
            return 4 if self.status == "failed" else 2
        return {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}[self.verdict]


def unscored(header: RunHeader, status: RunStatus, reason: str, now: datetime) -> Result:
    """Inconclusive rather than null, so that nobody reads it as a run with no gates."""
    return Result(**dict(header), ended_at=now, status=status, verdict="inconclusive", reason=reason)
