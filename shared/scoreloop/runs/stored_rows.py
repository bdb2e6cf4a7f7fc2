"""Rows and summaries in the warehouse's schema."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_128_hexdigest

from scoreloop.core.records import FORMAT
from scoreloop.core.results import Result, RunHeader
from scoreloop.core.roles import INPUT_ROLES, Role
from scoreloop.core.schema import SCORE, STORED
from scoreloop.core.tables import blank
from scoreloop.state.plan import Plan
from scoreloop.state.scores import answered, generated_in, readable

_ANSWER: tuple[Role, ...] = ("response", "predicted_trajectory", "prediction", "score")


def scored_rows(plan: Plan, shard: int, rows: pa.Table, scores: pa.Table) -> pa.Table:
    rows = answered(rows, generated_in(scores))
    columns = {
        "position": pa.array(np.arange(plan.bounds[shard], plan.bounds[shard + 1])),
        **dict(zip(rows.column_names, rows.columns, strict=True)),
        "input_hash": _hashes(rows, INPUT_ROLES),
        "answer_hash": _hashes(rows, _ANSWER),
    }
    if plan.metrics:
        columns["scores"] = _score_lists(list(plan.metrics), scores)
    return _table("row", plan.header, len(rows), columns)


def summary_row(result: Result) -> pa.Table:
    values = {
        **result.model_dump(include={"status", "verdict", "reason", "dataset", "ended_at", "gates"}),
        "row_count": result.rows,
        "labels": json.dumps(result.labels, ensure_ascii=False),
        "models": json.dumps(result.models, ensure_ascii=False),
        "metrics": [
            {"metric": key, **dict(summary), "details": json.dumps(summary.details)}
            for key, summary in result.metrics.items()
        ],
        **dict(result.usage),
    }
    return _table(
        "run", result, 1, {name: pa.array([value], STORED.field(name).type) for name, value in values.items()}
    )


def _table(kind: str, header: RunHeader, count: int, columns: dict[str, pa.Array]) -> pa.Table:
    constants = {"format": FORMAT, "kind": kind, **header.model_dump(include={"run_id", "suite", "started_at"})}
    filled = columns | {
        name: pa.repeat(pa.scalar(value, STORED.field(name).type), count) for name, value in constants.items()
    }
    arrays = [filled[field.name] if field.name in filled else blank(field.type, count) for field in STORED]
    return pa.Table.from_arrays(arrays, schema=STORED)


def _score_lists(keys: list[str], scores: pa.Table) -> pa.Array:
    count = len(scores)
    by_metric = pa.concat_arrays(
        [
            pa.StructArray.from_arrays([pa.repeat(key, count), *readable(scores, key).values()], fields=list(SCORE))
            for key in keys
        ]
    )
    by_row = by_metric.take(np.arange(count * len(keys)).reshape(len(keys), count).T.ravel())
    return pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * len(keys), by_row)


def _hashes(rows: pa.Table, roles: tuple[Role, ...]) -> pa.Array:
    parts = (pc.binary_join(rows[role], "\x1e") if role == "reference" else rows[role] for role in roles)
    texts = pc.binary_join_element_wise(*parts, "\x1f", null_handling="replace", null_replacement="\x00")
    texts = texts.cast(pa.binary()).combine_chunks()
    # A classifier's labels repeat, and each is then hashed once.
    repeats = len(texts[:100].unique()) < 50
    distinct = texts.unique() if repeats else texts
    hashes = pa.array(list(map(xxh3_128_hexdigest, distinct.to_pylist())), pa.string())
    return hashes.take(pc.index_in(texts, distinct)) if repeats else hashes
