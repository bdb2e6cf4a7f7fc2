"""Where a dataset comes from. A message can ask for one of the config's queries by name, and can never supply SQL."""

import os
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from scoreloop.core.records import Section

QUERY = "query:"
PathLike = str | os.PathLike[str]


class Query(Section):
    sql: str = Field(min_length=1)
    max_gigabytes: float = Field(default=100, gt=0)  # that it may bill


QueryEntry = Annotated[
    Query,
    BeforeValidator(
        lambda given: {"sql": given} if isinstance(given, str) else given, json_schema_input_type=str | Query
    ),
]


def is_remote(address: str) -> bool:
    return "://" in address or address.startswith(QUERY)


def split_sheet(address: str) -> tuple[str, str | None]:
    """`book.xlsx#Results` names one sheet."""
    match = re.fullmatch(r"(.+\.xls[xm])#(.+)", address, re.IGNORECASE)
    return (match[1], match[2]) if match else (address, None)


def addresses_of(data: Any) -> list[str]:
    """Empty for data that is in memory."""
    given = data if isinstance(data, list | tuple) else [data]
    return list(map(os.fspath, given)) if all(isinstance(one, str | os.PathLike) for one in given) else []
