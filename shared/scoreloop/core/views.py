"""The views over the results table, in GoogleSQL. On a laptop they are translated for DuckDB."""

from scoreloop.core.roles import ROLES

_KEY = "run_id, suite, started_at, COALESCE(id, CAST(position AS STRING)) AS row_id, position"
_SPECIAL = {
    "reference": "reference[SAFE_OFFSET(0)] AS reference, reference AS all_references",
    "score": "SAFE_CAST(score AS FLOAT64) AS score",
}
_ROLES = ", ".join(_SPECIAL.get(role, role) for role in ROLES if role != "id")


def views(table: str) -> dict[str, str]:
    return {
        "runs": f"""
            SELECT run_id, suite, status, verdict, reason, dataset, row_count, started_at, ended_at, labels,
                   metrics, gates
            FROM {table} WHERE kind = 'run'""",
        "responses": f"""
            SELECT {_KEY}, {_ROLES}, extra, input_hash, answer_hash
            FROM {table} WHERE kind = 'row'""",
        "scores": f"""
            SELECT {_KEY}, one.metric, one.score, one.status, one.explanation
            FROM {table} AS stored CROSS JOIN UNNEST(stored.scores) AS one WHERE kind = 'row'""",
    }
