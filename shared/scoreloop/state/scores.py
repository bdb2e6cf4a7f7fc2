"""A shard's measurements as one table: for each metric a score, a status, an explanation and its statistics.

It also holds whatever the run generated, so that answers and their scores are written together.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from scoreloop.core.schema import STATUS_NAMES
from scoreloop.metrics.protocol import Measurements

_GENERATED = "/generated/"


def to_table(measured: Mapping[str, Measurements], generated: Mapping[str, pa.Array] | None = None) -> pa.Table:
    columns = {_GENERATED + name: column for name, column in (generated or {}).items()}
    for key, measurements in measured.items():
        columns[f"{key}/score"] = measurements.score
        columns[f"{key}/status"] = pa.array(measurements.status)
        columns[f"{key}/explanation"] = measurements.explanation
        if measurements.details is not None:
            columns[f"{key}/details"] = measurements.details
        for index, statistic in enumerate(measurements.statistics.T):
            columns[f"{key}/statistics/{index}"] = pa.array(statistic)
    return pa.table(columns)


def measurements_of(table: pa.Table, key: str) -> Measurements:
    statistics = [table[name].to_numpy() for name in table.column_names if name.startswith(f"{key}/statistics/")]
    return Measurements(
        table[f"{key}/status"].to_numpy(),
        table[f"{key}/explanation"].combine_chunks(),
        table[f"{key}/score"].combine_chunks(),
        np.array(statistics).T if statistics else np.empty((len(table), 0)),
    )


def readable(table: pa.Table, key: str) -> dict[str, pa.Array]:
    """One metric's outcomes as users see them."""
    return {
        "score": table[f"{key}/score"].combine_chunks(),
        "status": pa.array(STATUS_NAMES).take(table[f"{key}/status"].combine_chunks()),
        **{part: texts_of(table, key, part) for part in ("explanation", "details")},
    }


def texts_of(table: pa.Table, key: str, part: str) -> pa.Array:
    name = f"{key}/{part}"
    return table[name].combine_chunks() if name in table.column_names else pa.nulls(len(table), pa.string())


def generated_in(table: pa.Table) -> dict[str, pa.Array]:
    return {name.removeprefix(_GENERATED): table[name] for name in table.column_names if name.startswith(_GENERATED)}


def answered(rows: pa.Table, generated: Mapping[str, pa.Array]) -> pa.Table:
    """The rows with what the models said in its place, and the facts of each answer after it."""
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | dict(generated))


def side_by_side(*tables: pa.Table) -> pa.Table:
    """Of two columns with one name, the later counts."""
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def in_order(parts: Mapping[int, pa.Table], waves: np.ndarray, rows: pa.Table | None = None) -> pa.Table:
    """One table from those of a shard's waves. What only some of them generated, the others keep from `rows`."""
    generated = {name for part in parts.values() for name in generated_in(part)} & set(
        rows.column_names if rows else ()
    )
    filled = []
    for wave, part in sorted(parts.items()):
        kept = [rows.select(list(generated)).filter(waves == wave)] if rows and generated else []
        filled.append(
            side_by_side(*(one.rename_columns([_GENERATED + n for n in one.column_names]) for one in kept), part)
        )
    return pa.concat_tables(filled, promote_options="default").take(np.argsort(np.argsort(waves, kind="stable")))
