"""What the commands print. Users' text is shown as text: it can neither style the output nor steer the terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from scoreloop.core.results import MetricSummary, Result

if TYPE_CHECKING:
    from rich.console import Console

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_UNWRAPPED_WIDTH = 10_000


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _console() -> "Console":
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    return console


def print_table(names: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Iterable[str] = ()) -> None:
    from rich.table import Column, Table

    right = set(numeric)
    columns = (Column(printable(name), justify="right" if name in right else "left", overflow="fold") for name in names)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    _console().print(table)


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print(result.model_dump_json())
        return
    console = _console()

    def line(verdict: str, text: str) -> None:
        console.print(f"{verdict.upper():<5}", style=f"bold {_COLOURS.get(verdict, 'red')}", end=" ")
        console.print(printable(text), soft_wrap=True)

    source = f" of {printable(result.dataset)}" if result.dataset else ""
    if result.status != "completed":
        console.print(f"Run {result.run_id}{source}", soft_wrap=True)
        line(result.status, result.reason or "")
        return
    console.print(f"Run {result.run_id}: {result.rows:,} row{'s' * (result.rows != 1)}{source}", soft_wrap=True)
    if renamed := [f"{role} from {name!r}" for role, name in result.columns.items() if name != role]:
        console.print(printable(f"Read {', '.join(renamed)}"), soft_wrap=True)
    console.print()
    _print_metrics(result)
    notes = [("inconclusive", f"{key}: {summary.reason}") for key, summary in result.metrics.items() if summary.reason]
    if findings := [(gate.verdict, f"{gate.gate}: {gate.reason}") for gate in result.gates] + notes:
        console.print()
        for finding in findings:
            line(*finding)
    if result.verdict:
        console.print(f"\nVerdict: {result.verdict}", style=f"bold {_COLOURS[result.verdict]}")


def _print_metrics(result: Result) -> None:
    summaries = result.metrics.values()
    counts = ["scored", *(name for name in ("skipped", "failed", "unjudged") if any(one[name] for one in summaries))]

    def row(key: str, summary: MetricSummary) -> list[str]:
        numbers = (
            ["none", ""]
            if summary.value is None
            else [f"{summary.value:.4f}", f"{summary.low:.4f} to {summary.high:.4f}"]
        )
        settings = " ".join(summary.signature.split("|")[1:-1])
        return [key, *numbers, *(f"{summary[name]:,}" for name in counts), settings]

    names = ["metric", "value", "95% interval", *counts, "settings"]
    print_table(names, (row(*item) for item in result.metrics.items()), numeric=["value", *counts])
