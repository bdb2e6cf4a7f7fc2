"""`{prompt}` and the like in users' templates. Every other brace is text, so a template can show JSON."""

import re
from collections.abc import Callable, Collection
from typing import Any

from scoreloop.core.errors import unknown

COLUMN = "column."
_PLACEHOLDER = re.compile(r"(?<!\{)\{(column\.[^{}\n]+|[A-Za-z_]\w*)\}|\{\{\s*(\w+)\s*\}\}")


def placeholders(template: Any) -> list[str]:
    """Of a text, or of every text inside a JSON value."""
    if isinstance(template, str):
        return [match[1] for match in _PLACEHOLDER.finditer(template) if match[1]]
    parts = template.values() if isinstance(template, dict) else template if isinstance(template, list) else ()
    return [name for part in parts for name in placeholders(part)]


def check_placeholders(template: Any, known: Collection[str]) -> None:
    for name in placeholders(template):
        if name not in known and not name.startswith(COLUMN):
            raise ValueError(unknown("placeholder", name, [*known, f"{COLUMN}NAME"]))
    for match in _PLACEHOLDER.finditer(str(template)):
        if match[2] in known:
            raise ValueError(f"write {{{match[2]}}} with single braces")


def fill(template: str, text_of: Callable[[str], str]) -> str:
    """In one pass, so that a placeholder inside a value is only text."""
    return _PLACEHOLDER.sub(lambda match: text_of(match[1]) if match[1] else match[0], template)


def fill_json(template: Any, value_of: Callable[[str], Any], text_of: Callable[[str], str]) -> Any:
    """A string that is nothing but a placeholder becomes the value itself, which may be a list."""
    if isinstance(template, dict):
        return {key: fill_json(part, value_of, text_of) for key, part in template.items()}
    if isinstance(template, list):
        return [fill_json(part, value_of, text_of) for part in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return value_of(whole[1]) if whole and whole[1] else fill(template, text_of)
