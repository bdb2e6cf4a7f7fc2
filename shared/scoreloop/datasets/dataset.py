"""From a source's rows to tables with one column for each role."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.errors import BadInput, shorten
from scoreloop.core.roles import LIST_ROLES, ROLES, Role
from scoreloop.core.schema import STAGED
from scoreloop.core.tables import blank, row_sizes
from scoreloop.datasets import columnar
from scoreloop.datasets.cells import as_text, as_texts, encoder, is_list, list_in_text
from scoreloop.datasets.columns import Layout, assign_roles, check_chosen
from scoreloop.datasets.shaping import Shape
from scoreloop.datasets.source import (
    MOST_COLUMNS,
    MOST_LEVELS,
    MOST_ROW_BYTES,
    TOO_DEEP,
    TOO_LARGE,
    TOO_WIDE,
    Block,
    Broken,
    Row,
    Source,
    is_too_deep,
    rows_of,
)

_OR = "<OR>"  # between alternative references
_OPENS_A_LIST = re.compile(r"\s*\[")
_PLAIN = {str, type(None)}
_JSON_TYPES = {type(None), bool, int, float, msgspec.Raw, list, dict}


class Dataset:
    """Can be read once. `layout` is complete after that, because a column may first appear in the last row."""

    def __init__(
        self, source: Source, chosen: Mapping[Role, str], has_candidate: bool = False, strict: bool = True
    ) -> None:
        """Unless it is `strict`, a chosen column may be missing."""
        self._strict = strict
        self._source, self._chosen, self._has_candidate = source, chosen, has_candidate
        self._shape: Shape | None = None
        self._layout = Layout()
        self._names: dict[str, None] = {}
        self._types: defaultdict[Role, set[type]] = defaultdict(set)
        self._had_lists: set[Role] = set()
        self._count = 0

    @property
    def layout(self) -> Layout:
        shapes: dict[Role, Literal["json", "list"]] = dict.fromkeys(self._had_lists, "list")
        for role, types in self._types.items():
            if role not in LIST_ROLES and types <= _JSON_TYPES:
                shapes[role] = "json"
        notes = [*self._source.notes, *(self._shape.notes if self._shape else ()), *self._layout.notes]
        return self._layout.model_copy(update={"shapes": shapes, "notes": notes})

    def tables(self) -> Iterator[pa.Table]:
        name = self._source.name
        try:
            for block in filter(len, self._source.blocks):
                yield self._checked(self._staged(block))
                self._count += len(block)
        except Broken as error:
            raise error.of(name) from None
        except RecursionError:
            raise BadInput(f"{name}: a value after row {self._count:,} is nested too deeply") from None
        if not self._count:
            raise BadInput(f"{name}: empty; it has no rows to score")
        if self._strict:
            check_chosen(self._layout, self._chosen, name)

    def _staged(self, block: Block) -> pa.Table:
        shape = self._shape = self._shape or Shape(block, self._chosen, self._has_candidate)
        if not isinstance(block, list) and not shape.changes_rows and (table := self._of_columns(block)) is not None:
            return table
        rows = rows_of(block)
        shape.apply(rows)
        return self._of_rows(rows)

    def _of_columns(self, block: pa.Table) -> pa.Table | None:
        """None if some cell needs a closer look."""
        self._learn_names([dict.fromkeys(block.column_names)])
        roles, count = self._layout.roles, len(block)
        columns = {role: columnar.as_texts(block[name]) for role, name in roles.items() if name in block.column_names}
        for role in columns.keys() & LIST_ROLES:
            if columns[role].null_count or pc.any(pc.match_substring_regex(columns[role], rf"\[|{_OR}")).as_py():
                return None
            columns[role] = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), columns[role])
        extra = columnar.as_objects(block.drop_columns(list({roles[role] for role in columns})), count)
        if extra is None:
            return None
        for role in columns:
            self._types[role].add(str if block[roles[role]].type in (pa.string(), pa.large_string()) else float)
        arrays = [columns[role] if role in columns else blank(STAGED.field(role).type, count) for role in ROLES]
        return pa.Table.from_arrays([*arrays, extra], schema=STAGED)

    def _of_rows(self, rows: list[Row]) -> pa.Table:
        self._learn_names(rows)
        roles = self._layout.roles
        # One column may play two roles.
        values = {name: [row.pop(name, None) for row in rows] for name in set(roles.values())}
        cells: dict[Role, list[Any]] = {role: values[name] for role, name in roles.items()}
        try:
            columns = [self._column(role, cells, len(rows)) for role in ROLES]
            extra = pa.array(self._as_json(rows), pa.binary()).view(pa.string())
        except (ValueError, RecursionError, TypeError) as error:
            first, last = self._count + 1, self._count + len(rows)
            causes = {UnicodeError: "is not valid Unicode text", RecursionError: "is nested too deeply"}
            cause = next((text for kind, text in causes.items() if isinstance(error, kind)), "cannot be stored as JSON")
            raise Broken(f"a value in rows {first:,} to {last:,} {cause}") from None
        return pa.Table.from_arrays([*columns, extra], schema=STAGED)

    def _as_json(self, rows: list[Row]) -> list[bytes]:
        texts = list(map(encoder.encode, rows))
        if max(map(len, texts)) > 2 * MOST_LEVELS and any(too_deep := list(map(is_too_deep, rows, texts))):
            raise Broken(f"row {self._count + too_deep.index(True) + 1:,}: {TOO_DEEP}")
        return texts

    def _checked(self, table: pa.Table) -> pa.Table:
        if table.nbytes > MOST_ROW_BYTES and (too_large := np.flatnonzero(row_sizes(table) > MOST_ROW_BYTES)).size:
            raise Broken(f"row {self._count + too_large[0] + 1:,}: {TOO_LARGE}")
        return table

    def _learn_names(self, rows: list[Row]) -> None:
        earlier = set(self._names)
        if earlier.issuperset(chain.from_iterable(rows)):
            return
        self._names.update(dict.fromkeys(chain.from_iterable(rows)))
        if len(self._names) > MOST_COLUMNS:
            raise Broken(TOO_WIDE)
        assert self._shape is not None
        before, self._layout = self._layout, assign_roles(self._names, self._shape.chosen, self._has_candidate)
        for role in ROLES:
            old, new = before.roles.get(role), self._layout.roles.get(role)
            if old != new and (column := old or new) in earlier:
                raise Broken(
                    f"columns that first appear after row {self._count:,} change whether {shorten(str(column))} is "
                    f"the {role}; choose with --column {role}=NAME"
                )

    def _column(self, role: Role, cells: dict[Role, list[Any]], count: int) -> pa.Array:
        if role not in cells:
            return blank(STAGED.field(role).type, count)
        values = cells[role]
        types = set(map(type, values))
        self._types[role] |= types
        if role not in LIST_ROLES:
            return pa.array(values if types <= _PLAIN else list(map(as_text, values)), pa.string())
        parse = role != "reference" or self._source.lacks_lists()
        if types == {str} and _OR not in "".join(values) and not (parse and any(map(_OPENS_A_LIST.match, values))):
            return pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), pa.array(values, pa.string()))
        responses = cells.get("response") if role == "reference" else None
        lists = [self._list(role, *cell, parse) for cell in zip(values, responses or [None] * count, strict=True)]
        return pa.array(lists, pa.list_(pa.string()))

    def _list(self, role: Role, value: Any, response: Any, parse: bool) -> list[str]:
        items = list_in_text(value) if parse and isinstance(value, str) else value
        if role == "reference" and isinstance(value, str) and _OR in value and not is_list(items):
            self._had_lists.add(role)
            return [part.strip() for part in value.split(_OR)]
        if not is_list(items):
            return as_texts(value)
        # Where the response is a list too, the list is the expected answer and not a choice of answers.
        if is_list(response) or (parse and isinstance(response, str) and list_in_text(response) is not None):
            return as_texts([value])
        self._had_lists.add(role)
        return as_texts(items)
