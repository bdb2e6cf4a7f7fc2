"""A stored run, looked at again: against another baseline, with other gates or by other slices. Nothing is written."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from scoreloop.core.config import NONE, Suite
from scoreloop.core.errors import BadInput, unknown
from scoreloop.core.findings import RowChange
from scoreloop.core.results import Compared, Result
from scoreloop.metrics.profile import Profile
from scoreloop.metrics.protocol import Metric
from scoreloop.ports import Ports
from scoreloop.runs.baselines import COLUMN
from scoreloop.runs.designing import Design
from scoreloop.runs.selection import bind
from scoreloop.runs.summary import summarise
from scoreloop.state.baselines import Snapshot
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState
from scoreloop.state.scores import answered, generated_in, side_by_side
from scoreloop.state.study import BASELINE, PARTNER
from scoreloop.stats.gates import Gate

_MOST_CHARACTERS = 2000


def compare_runs(ports: Ports, baseline: Snapshot, result: Result, given: Suite, worst: int) -> Compared:
    """Only the given gates are judged."""
    run = RunState(ports.store, result.run_id)
    stored = plan_of(run, result)
    study, settings = stored.study, given.model_dump(include={"confidence", "min_coverage"}, exclude_unset=True)
    draft = stored.model_copy(update=settings | {"gates": _gates(stored, given.gates), "must_store_rows": False})
    wishes = {"cluster": given.cluster or study.cluster or NONE, "slices": [*study.slices, *given.slices]}
    suite = given.model_copy(update=wishes | {"compare_with": baseline.about.run_id})
    profile = Profile(names=stored.layout.names, sources=stored.layout.roles)
    design = Design(run, draft, suite, baseline, profile, ports.pins)
    kept = design.plan.study.model_copy(update={"waves": study.waves, "sampled": study.sampled})
    plan = design.plan.model_copy(update={"study": kept})

    def tables() -> Iterable[pa.Table]:
        return (side_by_side(run.scores_and_traits(stored, shard), design.traits(shard)) for shard in plan.shards)

    again = summarise(plan, tables(), result.usage, result.ended_at, run.stopped_after(stored))
    return Compared(**dict(again), worst_rows=_worst_rows(run, plan, tables(), worst))


def with_worst_rows(ports: Ports, result: Result, worst: int) -> Compared:
    run = RunState(ports.store, result.run_id)
    plan = plan_of(run, result)
    tables = (run.scores_and_traits(plan, shard) for shard in plan.shards)
    return Compared(**dict(result), worst_rows=_worst_rows(run, plan, tables, worst))


def rows_at(run: RunState, plan: Plan, positions: Iterable[int]) -> dict[int, dict[str, object]]:
    """With what the run generated for them."""
    wanted, found = np.unique(np.fromiter(positions, int)), dict[int, dict[str, object]]()
    shards = np.searchsorted(plan.bounds, wanted, "right") - 1
    for shard in np.unique(shards).tolist():
        rows, some = run.input(plan, shard), wanted[shards == shard]
        rows = answered(rows, generated_in(run.scores(shard))) if plan.lineup.templates else rows
        found |= dict(zip(some.tolist(), rows.take(some - plan.bounds[shard]).to_pylist(), strict=True))
    return found


def abridged(text: object) -> str | None:
    return text[:_MOST_CHARACTERS] if isinstance(text, str) else None


def plan_of(run: RunState, result: Result) -> Plan:
    plan = run.plan()
    if plan is None or result.status != "completed":
        raise BadInput(f"run {run.run_id} scored no rows")
    return plan


def _gates(plan: Plan, texts: Sequence[str]) -> list[Gate]:
    metrics, gates = plan.usable_metrics(), []

    def stored(name: str) -> Metric:
        if name not in metrics:
            raise unknown(f"metric of run {plan.header.run_id}", name, metrics)
        return metrics[name]

    for text in texts:
        gate, metric = bind(stored, text, list(metrics.values()))
        gates.append(gate.model_copy(update={"metric": next(key for key, one in metrics.items() if one is metric)}))
    return gates


def _worst_rows(run: RunState, plan: Plan, tables: Iterable[pa.Table], most: int) -> dict[str, list[RowChange]]:
    directions = {
        key: one.direction for key, one in plan.usable_metrics().items() if plan.compares(key) and one.direction
    }
    # For each metric: the fall, the position, the two scores and the partner's position.
    falls: dict[str, list[tuple[float, int, float, float, int]]] = {key: [] for key in directions}
    for start, table in zip(plan.bounds, tables, strict=False):
        partners = table[PARTNER].to_numpy() if PARTNER in table.column_names else np.zeros(len(table), int)
        for key, direction in directions.items():
            ours, theirs = (table[f"{side}{key}/score"].to_numpy() for side in ("", BASELINE))
            change = np.where(partners < 0, 0, (ours - theirs) * direction)
            rows = (row for row in np.argsort(change, kind="stable")[:most].tolist() if change[row] < 0)
            found = [(change[row], start + row, theirs[row], ours[row], int(partners[row])) for row in rows]
            falls[key] = sorted(falls[key] + found)[:most]
    every = [fall for some in falls.values() for fall in some]
    rows_of_run, earlier = rows_at(run, plan, (fall[1] for fall in every)), _rows_of_baseline(run, plan, every)

    def row_change(position: int, baseline: float, score: float, partner: int) -> RowChange:
        row = rows_of_run[position]
        texts = {name: row[name] for name in ("id", "prompt")} | {"response": row["response"] or row["prediction"]}
        kind = plan.study.baseline and plan.study.baseline.pairing.kind
        other, prefix = (row, BASELINE) if kind == "file" else (earlier.get(partner, {}), "")
        answer = row[COLUMN] if kind == "column" else other.get(f"{prefix}response") or other.get(f"{prefix}prediction")
        texts = {name: abridged(text) for name, text in (texts | {"baseline_response": answer}).items()}
        return RowChange.model_validate(texts | {"position": position, "baseline": baseline, "score": score})

    return {key: [row_change(*fall[1:]) for fall in some] for key, some in falls.items() if some}


def _rows_of_baseline(
    run: RunState, plan: Plan, falls: list[tuple[float, int, float, float, int]]
) -> dict[int, dict[str, object]]:
    """A pinned baseline has no texts, but the run that it came from may still be there."""
    baseline = plan.study.baseline
    if baseline is None or not baseline.is_scored:
        return {}
    earlier = RunState(run.store, baseline.pairing.source)
    its_plan = earlier.plan()
    return rows_at(earlier, its_plan, (fall[4] for fall in falls)) if its_plan else {}
