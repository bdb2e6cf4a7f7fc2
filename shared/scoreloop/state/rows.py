"""Some of a run's rows, by their positions."""

from collections.abc import Iterable, Iterator

import numpy as np

from scoreloop.core.errors import BadInput
from scoreloop.core.results import Result
from scoreloop.datasets.source import Row
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState
from scoreloop.state.scores import answered, generated_in
from scoreloop.state.study import BASELINE


def plan_of(run: RunState, result: Result) -> Plan:
    plan = run.plan()
    if plan is None or result.status != "completed":
        raise BadInput(f"run {run.run_id} scored no rows")
    return plan


def by_shard(plan: Plan, positions: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each shard that has any, with their places in it."""
    wanted = np.unique(np.fromiter(positions, int))
    shards = np.searchsorted(plan.bounds, wanted, "right") - 1
    return ((shard, wanted[shards == shard] - plan.bounds[shard]) for shard in np.unique(shards).tolist())


def rows_at(run: RunState, plan: Plan, positions: Iterable[int]) -> dict[int, Row]:
    """With what the run generated for them."""
    found: dict[int, Row] = {}
    for shard, places in by_shard(plan, positions):
        rows = run.input(plan, shard)
        rows = answered(rows, generated_in(run.scores(shard))) if plan.lineup.templates else rows
        found |= zip((places + plan.bounds[shard]).tolist(), rows.take(places).to_pylist(), strict=True)
    return found


def baseline_answers(
    run: RunState, plan: Plan, rows: dict[int, Row], partners: dict[int, int]
) -> dict[int, str | None]:
    """By position. A pinned baseline has no texts, but the run that it came from may still be there."""
    baseline = plan.study.baseline
    if baseline is None or baseline.pairing.kind == "column":
        return {position: row["baseline_model_response"] for position, row in rows.items()}
    if not baseline.is_scored:
        return {position: _answer(row, BASELINE) for position, row in rows.items()}
    earlier = RunState(run.store, baseline.pairing.source)
    its_plan = earlier.plan()
    theirs = rows_at(earlier, its_plan, (one for one in partners.values() if one >= 0)) if its_plan else {}
    return {position: _answer(theirs.get(partners[position], {}), "") for position in rows}


def _answer(row: Row, prefix: str) -> str | None:
    return row.get(f"{prefix}response") or row.get(f"{prefix}prediction")
