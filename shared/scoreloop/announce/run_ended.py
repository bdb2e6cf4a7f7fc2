"""on_run_ended: passes a verdict on to its remedy and to people, and writes the summary to Cloud Monitoring."""

from scoreloop.controls import Notice
from scoreloop.core.config import DOCTOR_SUITE, Config, Suite
from scoreloop.core.errors import BadInput, counted
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import RunNotice, message
from scoreloop.core.records import stable_id
from scoreloop.core.results import Result
from scoreloop.core.route_config import SeverityName
from scoreloop.core.topology import Topic
from scoreloop.ports import Point, Ports
from scoreloop.state.lineage import open_lineage
from scoreloop.state.notices import post_notice
from scoreloop.state.outcomes import is_announced, mark_announced, outcome_of
from scoreloop.state.unchecked import note_unchecked


def announce_run(ports: Ports, config: Config, notice: RunNotice) -> None:
    current_run.set(notice.run_id)
    if is_announced(ports.store, notice.run_id):
        return
    result = outcome_of(ports.store, notice.run_id)
    if result is None:
        raise BadInput("no such run")
    settings = config.suites.get(result.suite)
    if settings and settings.remedy and result.verdict in ("pass", "fail"):
        ports.bus.publish([message(Topic.ALERTS, notice, "run")])
    if ports.keeps_lineage and config.deployment.lineage and result.suite != DOCTOR_SUITE:
        open_lineage(ports, result.run_id)
    ending = result.verdict if result.status == "completed" else result.status
    if settings and ending in settings.notify:
        post_notice(ports, _notice(result, settings, ending))
    suite = config.name_of_suite(result)
    # With a series for each version, an alert names the one to remove, and a second bad one opens its own incident.
    version = result.model_version if settings and settings.production else None
    if settings and settings.production and result.status == "completed":
        note_unchecked(ports.store, result)
    ports.monitor.write(_points(result, {"suite": suite} | ({"model_version": version[:100]} if version else {})))
    mark_announced(ports.store, notice.run_id)
    log("run announced", suite=suite)


def _notice(result: Result, suite: Suite, ending: str) -> Notice:
    usual: SeverityName = (
        "info" if ending == "pass" else "error" if ending == "fail" and suite.production else "warning"
    )
    values = (f"{name} {summary.value:.4g}" for name, summary in result.metrics.items() if summary.value is not None)
    facts = {"Run": result.run_id, "Dataset": result.dataset, "Metrics": ", ".join(values), "Report": result.report}
    # Any other reason may quote a row, and a chat is not where rows are kept.
    reasons = [f"{gate.gate}: {gate.reason}" for gate in result.gates if gate.verdict == "fail"]
    return Notice(
        id=stable_id("notice", result.run_id),
        about="run",
        subject=result.suite,
        outcome=ending,
        severity=usual if ending == "pass" else suite.severity or usual,
        team=suite.team,
        at=result.ended_at,
        title=f"{result.suite} {ending}: {'; '.join(reasons) or counted(result.rows, 'row')}",
        facts={name: text for name, text in facts.items() if text},
    )


def _points(result: Result, of_suite: dict[str, str]) -> list[Point]:
    """Each run writes a 0 or a 1 for every ending, so that an incident closes when a good run follows a bad one."""
    of_run = {
        "rows": result.rows,
        "failed_gates": sum(gate.verdict == "fail" for gate in result.gates),
        "inconclusive": result.status == "completed" and result.verdict == "inconclusive",
        "rejected": result.status == "rejected",
        "failed": result.status == "failed",
        "calls": result.usage.calls,
        "tokens": result.usage.input_tokens + result.usage.output_tokens,
        "cost_usd": result.usage.cost_usd,
    }
    points = [Point(f"run/{name}", of_suite, value) for name, value in of_run.items() if value is not None]
    for metric, summary in result.metrics.items():
        labels = of_suite | {"metric": metric}
        of_metric = {name: summary[name] for name in ("value", "low", "high", "scored")}
        points += [Point(f"metric/{name}", labels, value) for name, value in of_metric.items() if value is not None]
    return points
