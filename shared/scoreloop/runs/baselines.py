"""Finding what a run is to be compared with."""

import re
from dataclasses import dataclass

import pyarrow as pa

from scoreloop.core.config import NONE, Config, Suite
from scoreloop.core.errors import BadInput, shorten
from scoreloop.core.messages import RUN_ID
from scoreloop.core.roles import Role
from scoreloop.core.schema import STAGED
from scoreloop.datasets.columns import Layout
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.shaping import unpacked
from scoreloop.ports import Ports, Store
from scoreloop.runs.keys import keys_of
from scoreloop.runs.opening import Opener
from scoreloop.state.baselines import ENDING, KEY, About, Snapshot, pinned_baseline
from scoreloop.state.outcomes import outcome_of
from scoreloop.state.runs import RunState

COLUMN: Role = "baseline_model_response"
_MOST_BYTES = 2**29


@dataclass(frozen=True)
class Answers:
    """A dataset that is yet to be scored."""

    address: str
    rows: pa.Table
    layout: Layout


# The column, or with None nothing.
Found = Snapshot | Answers | Role | None


def find_baseline(ports: Ports, config: Config, name: str, suite: Suite) -> Found:
    given = suite.compare_with
    if given is None:
        return pinned_baseline(ports.pins, name) or COLUMN
    if given in (NONE, COLUMN):
        return None if given == NONE else COLUMN
    if re.fullmatch(RUN_ID, given) and outcome_of(ports.store, given):
        return snapshot_of(ports.store, given)
    try:
        if given.endswith(ENDING):
            with ports.datasets.open(given, None) as file:
                return Snapshot.read(file.read(_MOST_BYTES), given)
        return _answers(Opener(ports, config, suite), given)
    except BadInput as error:
        raise BadInput(f"the baseline{' is no run, and' * bool(re.fullmatch(RUN_ID, given))} {error}") from None


def snapshot_of(store: Store, run_id: str) -> Snapshot:
    run, result = RunState(store, run_id), outcome_of(store, run_id)
    plan = run.plan()
    if plan is None or result is None or result.status != "completed":
        raise BadInput(f"run {shorten(run_id)} scored no rows, so it is no baseline")
    if result.stopped_early:
        raise BadInput(f"run {run_id} stopped early; a baseline needs all its rows, so run it without --stop-early")
    wanted = tuple(f"{key}/{part}" for key in plan.metrics for part in ("score", "status", "statistics/"))
    shards = (run.scores(shard) for shard in plan.shards)
    kept = [scores.select([name for name in scores.column_names if name.startswith(wanted)]) for scores in shards]
    table = pa.concat_tables(kept, promote_options="default")
    for name, hashed in keys_of(run.inputs(plan), plan.layout).items():
        table = table.append_column(KEY + name, pa.array(hashed))
    metrics = {key: one.model_copy(update={"signature": plan.signature(key)}) for key, one in plan.metrics.items()}
    return Snapshot(About(run_id=run_id, metrics=metrics), table)


def _answers(opener: Opener, address: str) -> Answers:
    """It takes the run's choice of columns where it has them, and none of its joins, which may hold the answers."""
    chosen = {role: name for role, name in opener.suite.columns.items() if name or role not in ("response", COLUMN)}
    while True:
        dataset, tables, size = Dataset(unpacked(opener.source([address])), chosen, strict=False), [], 0
        for table in dataset.tables():
            if (size := size + table.nbytes) > _MOST_BYTES:
                raise BadInput(f"{address} is over {_MOST_BYTES >> 20} MiB; score it first, and name that run")
            tables.append(table)
        found = {role: name for role, name in chosen.items() if not name or role in dataset.layout.roles}
        if found == chosen:
            return Answers(address, pa.concat_tables(tables).cast(STAGED), dataset.layout)
        chosen = found
