"""What the commands print. Users' text is shown as text: it can neither style the output nor steer the terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

_COLOURS = {
    **dict.fromkeys(("pass", "done", "ok"), "green"),
    **dict.fromkeys(("inconclusive", "waiting", "planned", "ignored", "warning"), "yellow"),
    "fail": "red",
}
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


def say(text: str) -> None:
    print(printable(text))


def print_finding(verdict: str, text: str) -> None:
    _console().print(f"{verdict.upper():<5}", style=f"bold {_COLOURS.get(verdict, 'red')}", end=" ")
    say(text)


def print_verdict(verdict: str) -> None:
    _console().print(f"\nVerdict: {verdict}", style=f"bold {_COLOURS[verdict]}")
