"""Commands that read a dataset on this machine."""

import json
from typing import Annotated, Any

from typer import Argument, Exit, Option

from scoreloop.cli import options
from scoreloop.cli.options import assignments
from scoreloop.cli.render import print_table, printable
from scoreloop.cli.results import print_estimate, print_result
from scoreloop.core.config import DEFAULT_HOME, DEFAULT_SUITE, Suite, load_config
from scoreloop.core.errors import counted, listed
from scoreloop.core.results import Estimate
from scoreloop.core.topology import project_or_default

_FORMATS = "Files of JSON Lines, JSON, CSV, TSV, xlsx or Parquet; a folder, a wildcard, gs://…, bq://… or query:NAME."
_PREVIEW_CHARACTERS = 200


def run(
    dataset: Annotated[list[str] | None, Argument(help=_FORMATS, show_default="the suite's dataset")] = None,
    metric: options.Metrics = None,
    gate: options.Gates = None,
    suite: options.SuiteName = None,
    column: options.Columns = None,
    join: options.Joins = None,
    on: options.JoinKey = None,
    label: options.Labels = None,
    baseline: options.Baseline = None,
    slices: options.Slices = None,
    cluster: options.Cluster = None,
    confidence: options.Confidence = None,
    min_coverage: options.MinCoverage = None,
    stop_early: Annotated[
        bool | None,
        Option("--stop-early/--no-stop-early", help="Judge rows in random order until the gates are settled."),
    ] = None,
    judge: options.Judge = None,
    judge_url: options.JudgeUrl = None,
    judge_location: Annotated[
        str | None, Option(metavar="LOCATION", help="Where a Gemini judge runs.", show_default="global")
    ] = None,
    candidate: Annotated[str | None, Option(metavar="MODEL", help="Have this model answer the prompts.")] = None,
    candidate_url: Annotated[str | None, Option(metavar="BASE_URL", help="As --judge-url.")] = None,
    baseline_model: Annotated[
        str | None, Option(metavar="MODEL", help="Have this model answer too, for pairwise metrics.")
    ] = None,
    baseline_url: Annotated[str | None, Option(metavar="BASE_URL", help="As --judge-url.")] = None,
    project: options.Project = None,
    budget: Annotated[float | None, Option(metavar="USD", help="Never spend more than this.")] = None,
    max_calls: Annotated[int | None, Option(metavar="N", help="Never make more model calls than this.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate calls and cost, and call nothing.")] = False,
    report: Annotated[list[str] | None, Option(metavar="FILE", help=options.REPORT_HELP)] = None,
    rows_out: options.RowsOut = None,
    judgments_out: options.JudgmentsOut = None,
    as_json: options.Json = False,
    config: options.ConfigFile = None,
    home: options.HomeFolder = DEFAULT_HOME,
) -> None:
    """Score a dataset, store the run and check its gates.

    Exit status: 0 passed or no gates, 1 a gate failed, 2 bad input, 3 inconclusive, 4 could not run.
    """
    from scoreloop.api import evaluate

    result = evaluate(
        dataset or None,
        metric,
        gate,
        suite=suite,
        columns=assignments("--column", column),
        join=join or None,
        on=on,
        labels=assignments("--label", label),
        baseline=baseline,
        slices=slices,
        cluster=cluster,
        stop_early=stop_early,
        confidence=confidence,
        min_coverage=min_coverage,
        judge=judge,
        judge_url=judge_url,
        judge_location=judge_location,
        candidate=candidate,
        candidate_url=candidate_url,
        baseline_model=baseline_model,
        baseline_url=baseline_url,
        project=project,
        budget=budget,
        max_calls=max_calls,
        dry_run=dry_run,
        report=report,
        rows_out=rows_out,
        judgments_out=judgments_out,
        config=config,
        home=home,
    )
    if isinstance(result, Estimate):
        print_estimate(result, as_json)
        return
    print_result(result, as_json)
    raise Exit(result.exit_status)


def preview(
    dataset: Annotated[list[str], Argument(help=_FORMATS)],
    suite: options.SuiteName = None,
    column: options.Columns = None,
    join: options.Joins = None,
    on: options.JoinKey = None,
    project: options.Project = None,
    as_json: options.Json = False,
    config: options.ConfigFile = None,
    home: options.HomeFolder = DEFAULT_HOME,
) -> None:
    """Show how a dataset is read: its rows, which column plays which role, and its first row."""
    from scoreloop.reports.progress import ProgressBar
    from scoreloop.wiring.local import Home

    loaded = load_config(config)
    given = Suite.given(columns=assignments("--column", column), join=join or None, join_on=on)
    rows = Home(home, project=project_or_default(project)).open(
        dataset, loaded, loaded.suite(suite or DEFAULT_SUITE).overlaid(given)
    )
    count, first = 0, dict[str, Any]()
    with ProgressBar() as progress:
        for table in rows.tables():
            first = first or table.slice(0, 1).to_pylist()[0]
            count += len(table)
            progress("Reading", count, None)
    layout = rows.layout
    if len(first["reference"]) <= 1:
        first["reference"] = next(iter(first["reference"]), None)
    first_row = {role: first[role] for role in layout.roles}
    others = [name for name in layout.names if name not in layout.roles.values()]
    if as_json:
        found = {"rows": count, "columns": layout.roles, "first_row": first_row}
        print(json.dumps(found | {"other_columns": others, "ambiguous": layout.contested, "notes": layout.notes}))
        return
    print(f"{counted(count, 'row')}\n")
    cells = ((role, name, _abridged(first_row[role])) for role, name in layout.roles.items())
    print_table(["role", "column", "first row"], cells)
    if others:
        print(printable(f"Kept as they are: {listed(others, 50)}"))
    for note in layout.notes:
        print(printable(note))


def _abridged(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _PREVIEW_CHARACTERS else text[:_PREVIEW_CHARACTERS] + "…"
