"""A shard's measurements as one table: for each metric a score, a status, an explanation and its statistics."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from scoreloop.core.schema import STATUS_NAMES
from scoreloop.metrics.protocol import Measurements


def to_table(measured: Mapping[str, Measurements]) -> pa.Table:
    columns = {}
    for key, measurements in measured.items():
        columns[f"{key}/score"] = measurements.score
        columns[f"{key}/status"] = pa.array(measurements.status)
        columns[f"{key}/explanation"] = measurements.explanation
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
        "explanation": table[f"{key}/explanation"].combine_chunks(),
    }
