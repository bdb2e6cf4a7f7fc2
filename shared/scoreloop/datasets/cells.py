"""Values of any type as the text that is scored and stored."""

from typing import Any

import msgspec

from scoreloop.core.nested import QUOTED, parsed


def _plain(value: Any) -> Any:
    """For the types that msgspec does not know."""
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas
        return None
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return value.isoformat() if hasattr(value, "isoformat") else str.__str__(str(value))


encoder = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


def as_text(value: Any) -> str | None:
    """Text as it is, a missing value (NaN too) as None, and anything else as JSON."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, bytes):
        return value.decode()
    encoded = encoder.encode(value)
    if encoded == b"null":
        return None
    return msgspec.json.decode(encoded, type=str) if encoded.startswith(b'"') else encoded.decode()


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0


def as_texts(value: Any) -> list[str]:
    return [text for text in map(as_text, value if is_list(value) else [value]) if text is not None]


def list_in_text(text: str) -> list[str] | None:
    """The strings of `["a","b"]` or `['a', 'b']`. None for other text, such as `[1] See the manual` or `[1, 2]`."""
    text = text.strip()
    if not (text.startswith("[") and text.endswith("]") and text[1:].lstrip().startswith(("'", '"', "]"))):
        return None
    # NumPy prints no commas, and Python would then read the strings as one.
    if not QUOTED.sub("", text[1:-1]).strip():
        text = f"[{','.join(QUOTED.findall(text))}]"
    items = parsed(text)
    return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else None
