"""A staged row's values as a model is shown them."""

import json
from typing import Any

import msgspec

from scoreloop.core.placeholders import COLUMN
from scoreloop.models.exchange import Turn

Row = dict[str, Any]
_SPEAKERS = {
    "user": "user",
    "human": "user",
    "system": "system",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
}
_OTHER_COLUMNS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def value_in(row: Row, name: str) -> Any:
    return json.loads(row["extra"]).get(name.removeprefix(COLUMN)) if name.startswith(COLUMN) else row[name]


def text_in(row: Row, name: str) -> str | None:
    """None where the value is missing or blank."""
    value = value_in(row, name)
    if name == "history" and (turns := turns_in(value)) is not None:
        value = "\n\n".join(f"{turn.role}: {turn.content}" for turn in turns)
    elif isinstance(value, list) and not name.startswith(COLUMN):
        items = items_in(row, name)
        value = items[0] if len(items) == 1 else "\n\n".join(f"[{n}] {item}" for n, item in enumerate(items, 1))
    elif value is not None and not isinstance(value, str):
        value = bytes(_OTHER_COLUMNS.decode(row["extra"])[name.removeprefix(COLUMN)]).decode()  # as it was spelt
    return value if value and not value.isspace() else None


def items_in(row: Row, role: str) -> list[str]:
    return [item for item in row[role] if item.strip()]


def turns_in(history: str | None) -> list[Turn] | None:
    """From a list of messages in OpenAI's or Gemini's form. None for anything else, which is then just text."""
    try:
        return [_turn(message) for message in json.loads(history or "[]")]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None


def _turn(message: Any) -> Turn:
    content = message["content"] if "content" in message else message["parts"]
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    return Turn._make([_SPEAKERS[message["role"].lower()], text])
