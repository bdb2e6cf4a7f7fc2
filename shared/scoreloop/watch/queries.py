"""The GoogleSQL by which BigQuery filters, counts and samples a log. Each names its span, so partitions are pruned."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp

from scoreloop.core.nested import root_of

GROUP, DRAW = "scoreloop_group", "scoreloop_draw"
_DRAWS = 10**9
# A query may have a million characters.
_KEYS_AT_ONCE = 5000


@dataclass(frozen=True)
class Queries:
    table: str
    time_column: str | None
    group_column: str | None

    def counting(self, start: datetime, end: datetime, signals: Sequence[tuple[str, bool]]) -> str:
        """How often each cell occurs. Numbers are rounded to six digits, so that there are few."""
        cells = [
            f"FORMAT('%.6g', SAFE_CAST({_text(column)} AS FLOAT64))" if is_number else _text(column)
            for column, is_number in signals
        ]
        return " UNION ALL ".join(
            f"SELECT {self._group} AS group_name, {number} AS signal, {cell} AS cell, COUNT(*) AS times "
            f"{self._rows(start, end)} GROUP BY 1, 3"
            for number, cell in enumerate(["''", *cells], -1)
        )

    def sampling(self, start: datetime, end: datetime, shares: Mapping[str, float]) -> str:
        draw = f"ABS(MOD(FARM_FINGERPRINT(TO_JSON_STRING(log)), {_DRAWS}))"
        bars = " ".join(f"WHEN {_literal(group)} THEN {round(share * _DRAWS)}" for group, share in shares.items())
        drawn = f"SELECT log.*, {self._group} AS {GROUP}, {draw} AS {DRAW} {self._rows(start, end)}"
        return f"SELECT * FROM ({drawn}) WHERE {DRAW} < CASE {GROUP} {bars} ELSE 0 END"

    def finding(self, key: str, values: Sequence[str], since: datetime) -> Iterator[str]:
        recent = f" AND {_column(self.time_column)} >= '{since:%F %T}'" if self.time_column else ""
        for start in range(0, len(values), _KEYS_AT_ONCE):
            keys = ", ".join(map(_literal, values[start : start + _KEYS_AT_ONCE]))
            yield f"SELECT * FROM `{self.table}` AS log WHERE {_text(key)} IN ({keys}){recent}"

    @property
    def _group(self) -> str:
        return f"COALESCE({_text(self.group_column)}, '')" if self.group_column else "''"

    def _rows(self, start: datetime, end: datetime) -> str:
        # A bare literal suits both TIMESTAMP and DATETIME.
        time = _column(str(self.time_column))
        return f"FROM `{self.table}` AS log WHERE {time} >= '{start:%F %T}' AND {time} < '{end:%F %T}'"


def _column(path: str) -> str:
    return f"log.`{root_of(path)}`{path.removeprefix(root_of(path))}"


def _text(path: str) -> str:
    """A path may lead into a record or into JSON."""
    root = root_of(path)
    if root == path:
        return f"CAST({_column(root)} AS STRING)"
    return f"JSON_VALUE(TO_JSON_STRING({_column(root)}), '${path.removeprefix(root)}')"


def _literal(text: str) -> str:
    return exp.Literal.string(text).sql("bigquery")
