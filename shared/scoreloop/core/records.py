"""Base classes for typed records."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from scoreloop.core.errors import invalid


class Record(BaseModel):
    """Written by us. Unknown fields are passed over, because two releases overlap during a deployment."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()


class Stored(Record):
    """A record that outlives the release that wrote it."""

    format: Literal[1] = 1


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
