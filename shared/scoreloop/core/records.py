"""Base classes for typed records."""

import hashlib
import json
from contextlib import suppress
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from scoreloop.core.errors import Unavailable, invalid


class Record(BaseModel):
    """Written by us. Unknown fields are passed over, because two releases overlap during a deployment."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()


# Of everything that is stored: records, Parquet files, cached replies and tables' rows.
FORMAT: Final = 1


def unreadable(what: str) -> Unavailable:
    """Not bad input: in a deployment, the later release will take the message up."""
    return Unavailable(f"{what} is damaged, or in a format after {FORMAT} that needs a later scoreloop")


class Stored(Record):
    """A record that outlives the release that wrote it."""

    format: Literal[1] = FORMAT


class Strict(Record):
    """Written by a user, so an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def checked(cls, fields: Any, subject: str = "") -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise invalid(subject, error) from None

    @classmethod
    def given(cls, **options: Any) -> Self:
        """From a command's or a call's options. None means not given."""
        return cls.checked({name: value for name, value in options.items() if value is not None})


class Section(Strict):
    """A part of the config."""

    @model_validator(mode="before")
    @classmethod
    def _blank_means_unset(cls, section: Any) -> Any:
        if isinstance(section, dict):
            return {key: value for key, value in section.items() if value is not None or key not in cls.model_fields}
        return {} if section is None else section


class Unquoted(str):
    """A YAML value such as `3` or `true`. It is text unless its field says otherwise, or takes any JSON."""

    @staticmethod
    def typed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: Unquoted.typed(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(Unquoted.typed, value))
        if isinstance(value, Unquoted):
            with suppress(ValueError):
                return json.loads(value.lower())
        return str(value) if isinstance(value, Unquoted) else value


def as_list(entries: Any) -> Any:
    """Where the config takes a list, one entry may stand alone."""
    return [entries] if isinstance(entries, str) else entries


def stable_id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
