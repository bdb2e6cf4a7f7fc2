"""Errors, sorted by what to do about them."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from pydantic import ValidationError


class ScoreloopError(Exception):
    """A fault that scoreloop can explain in a line or two."""


class BadInput(ScoreloopError):
    """The data, the config or the request is wrong, so trying again cannot help."""


Place = tuple[str | int, ...]


class Misplaced(ValueError):
    """Faults that a validator found further down than the value that it checks."""

    def __init__(self, faults: list[tuple[Place, str]]) -> None:
        self.faults = faults


class Superseded(BadInput):
    """The uploaded file was replaced or deleted before it was read."""


class Unavailable(ScoreloopError):
    """A service failed, so try again. The message is logged: it must hold nothing from a row."""


def shorten(text: str, limit: int = 60) -> str:
    """Users' text, fit for one line of a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], limit: int = 12) -> str:
    every = list(names)
    more = f" and {len(every) - limit} more" if len(every) > limit else ""
    return ", ".join(shorten(name, 40) for name in every[:limit]) + more


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    choices = list(known)
    if close := get_close_matches(name[:100].lower(), choices, n=1):
        return BadInput(f"unknown {kind} {shorten(name)}; did you mean {close[0]!r}?")
    return BadInput(f"unknown {kind} {shorten(name)}; " + (f"use {listed(choices, 30)}" if choices else "none exists"))


def check_row_count(rows: int, most: int) -> None:
    if not 1 <= rows <= most:
        raise BadInput(f"--rows must be from 1 to {most:,}")


def faults_in(error: ValidationError) -> Iterator[tuple[Place, str]]:
    """What pydantic found, without the offending values, which may be secrets."""
    for fault in error.errors(include_input=False):
        context = fault.get("ctx", {})
        causes = {
            "extra_forbidden": "unknown key",
            "union_tag_not_found": f"{context.get('discriminator')} is missing",
            "union_tag_invalid": f"{context.get('discriminator')} must be one of {context.get('expected_tags')}",
        }
        if isinstance(further := context.get("error"), Misplaced):
            yield from (((*fault["loc"], *place), cause) for place, cause in further.faults)
        else:
            yield fault["loc"], causes.get(fault["type"], fault["msg"].removeprefix("Value error, "))


def invalid(subject: str, error: ValidationError) -> BadInput:
    place, cause = next(faults_in(error))
    return BadInput(": ".join(filter(None, [subject, ".".join(str(part)[:60] for part in place), cause])))
