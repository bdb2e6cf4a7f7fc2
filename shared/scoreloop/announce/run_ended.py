"""on_run_ended: writes a run's summary to Cloud Monitoring."""

from scoreloop.core.errors import BadInput
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import RunNotice
from scoreloop.core.results import Result
from scoreloop.ports import Point, Ports
from scoreloop.state.outcomes import is_announced, mark_announced, outcome_of

# A rejected message may name any suite, and each new label value is a new time series.
_UNKNOWN_SUITE = "unknown"


def announce_run(ports: Ports, suites: set[str], notice: RunNotice) -> None:
    current_run.set(notice.run_id)
    if is_announced(ports.store, notice.run_id):
        return
    result = outcome_of(ports.store, notice.run_id)
    if result is None:
        raise BadInput("no such run")
    suite = result.suite if result.status == "completed" or result.suite in suites else _UNKNOWN_SUITE
    ports.monitor.write(_points(result, suite))
    mark_announced(ports.store, notice.run_id)
    log("run announced", suite=suite)


def _points(result: Result, suite: str) -> list[Point]:
    """Each run writes a 0 or a 1 for every ending, so that an incident closes when a good run follows a bad one."""
    of_run = {
        "rows": result.rows,
        "failed_gates": sum(gate.verdict == "fail" for gate in result.gates),
        "inconclusive": result.status == "completed" and result.verdict == "inconclusive",
        "rejected": result.status == "rejected",
        "failed": result.status == "failed",
        "calls": result.usage.calls,
        "cost_usd": result.usage.cost_usd,
    }
    points = [Point(f"run/{name}", {"suite": suite}, value) for name, value in of_run.items() if value is not None]
    for metric, summary in result.metrics.items():
        labels = {"suite": suite, "metric": metric}
        of_metric = {name: summary[name] for name in ("value", "low", "high", "scored")}
        points += [Point(f"metric/{name}", labels, value) for name, value in of_metric.items() if value is not None]
    return points
