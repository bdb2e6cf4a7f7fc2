"""Commands on a model's versions."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scoreloop.cli import options
from scoreloop.cli.remedies import LedgerProject, loop_of, print_report
from scoreloop.cli.render import print_finding, print_table, say
from scoreloop.core.config import DEFAULT_HOME

if TYPE_CHECKING:
    from scoreloop.remedies.provenance import Lineage
    from scoreloop.state.actions import ActionReport

_Version = Annotated[str, Argument(metavar="MODEL@VERSION", help="By the model's id or its whole name.")]


def promote(
    version: _Version,
    remedy: Annotated[str | None, Option(metavar="NAME", show_default="the one for that model")] = None,
    cutoff: Annotated[
        str | None, Option(metavar="TIME", help="Where its training data ends.", show_default="when it was registered")
    ] = None,
    project: LedgerProject = None,
    as_json: options.Json = False,
    config: options.ConfigFile = None,
    home: options.HomeFolder = DEFAULT_HOME,
) -> None:
    """Evaluate a version against the stable one, and give it the traffic if it passes.

    Exit status: 0 promoted, 1 a gate failed, 2 refused, 3 inconclusive or waiting, 4 failed.
    """
    report = loop_of(config, home, project).promote(version, remedy, cutoff)
    print_report(report, as_json)
    raise Exit(_status(report))


def _status(report: "ActionReport") -> int:
    if report.verdict in ("fail", "inconclusive"):
        return 1 if report.verdict == "fail" else 3
    last = next((one for one in report.then if one.purpose == "act"), report)
    return {"refused": 2, "waiting": 3, "planned": 3, "failed": 4}.get(last.outcome, 0)


def lineage(
    version: _Version,
    project: LedgerProject = None,
    as_json: options.Json = False,
    config: options.ConfigFile = None,
    home: options.HomeFolder = DEFAULT_HOME,
) -> None:
    """Show which data and code produced a version, what cleared it, and what has become of it."""
    found = loop_of(config, home, project).lineage(version)
    if as_json:
        print(found.model_dump_json())
    else:
        _print_lineage(found)


def _print_lineage(found: "Lineage") -> None:
    if training := found.training:
        say(f"{found.version} was trained by {training.job}")
        say(f"  code: {training.code or 'unknown'}")
        say(f"  data: {training.data} at version {training.data_version}" if training.data else "  data: not named")
    else:
        say(f"{found.version} was not trained by a job that scoreloop started")
    for one in found.evaluations:
        print()
        say(f"Run {one.run_id} of {one.suite}, against version {one.against}: {one.verdict}")
        after = f", from after {one.cutoff:%F %T} UTC" if one.cutoff else ""
        say(f"  data: {one.rows:,} rows of {_hashed(one.dataset, one.dataset_version)}{after}")
        for gate in one.gates:
            print_finding(gate.verdict, f"{gate.gate}: {gate.reason}")
    if found.actions:
        print()
        lines = ([one.action_id, f"{one.opened_at:%F %T}", one.outcome, one.reason] for one in found.actions)
        print_table(["action", "opened (UTC)", "outcome", "reason"], lines)
    if found.runs:
        print()
        runs = ([one.run_id, one.suite, one.verdict, _hashed(one.dataset, one.dataset_version)] for one in found.runs)
        print_table(["run", "suite", "verdict", "data"], runs)


def _hashed(address: str | None, rows_hash: str | None) -> str:
    return (address or "a request") + (f" (hash {rows_hash})" if rows_hash else "")
