"""scoreloop from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scoreloop.core.config import DEFAULT_HOME, DEFAULT_SUITE, Suite, load_config
from scoreloop.core.errors import BadInput
from scoreloop.core.results import Result
from scoreloop.reports.progress import ProgressBar
from scoreloop.reports.rows_out import check_destination, write_rows
from scoreloop.runs.selection import Selection
from scoreloop.state.runs import RunState
from scoreloop.wiring.local import Home

PathLike = str | os.PathLike[str]


def evaluate(
    data: Any = None,
    metrics: str | Sequence[str] | None = None,
    gates: str | Sequence[str] | None = None,
    *,
    suite: str | None = None,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, object] | None = None,
    confidence: float | None = None,
    min_coverage: float | None = None,
    rows_out: PathLike | None = None,
    config: PathLike | None = None,
    home: PathLike | None = None,
) -> Result:
    """Score a dataset, store the run and check its gates.

    Args:
        data: A path, a list of dicts, a DataFrame or an Arrow table. Left out, it is the suite's `dataset`.
        metrics: Such as `"rouge_l:stem=true"`. They replace the suite's. With none, those that the columns allow.
        gates: Such as `"rouge_l>=0.3"`. They add to the suite's.
        suite: The name of a suite in the config.
        columns: The column for each role, where its name is not one that scoreloop knows.
        labels: Stored with the run.
        confidence: Such as 0.95. A gate then passes only if the whole interval clears its bar.
        min_coverage: A gate is inconclusive if its metric applies to a smaller share of the rows. 0.9 unless given.
        rows_out: A .jsonl, .csv or .parquet file for the rows with their scores.
        config: The config file. `scoreloop.yaml` unless given.
        home: The folder for stored runs. `.scoreloop` unless given.

    Raises:
        BadInput: The data or an argument is wrong. A failed gate is not an error: see `Result.verdict`.
        Unavailable: The run could not be carried out, as when the disk is full.
    """
    name = suite or DEFAULT_SUITE
    configured = load_config(Path(config) if config else None).suite(name)
    given = Suite.given(
        metrics=metrics, gates=gates, columns=columns, labels=labels, confidence=confidence, min_coverage=min_coverage
    )
    selection = Selection.of(configured, given.metrics, given.gates)
    data = configured.dataset if data is None else data
    if data is None:
        raise BadInput(f"no dataset was given, and the suite {name!r} has none")
    if rows_out is not None:
        check_destination(Path(rows_out))
        if isinstance(data, str | os.PathLike) and Path(rows_out).resolve() == Path(data).resolve():
            raise BadInput(f"{rows_out}: the rows would be written over the dataset")

    local = Home(Path(home or DEFAULT_HOME))
    with ProgressBar() as progress:
        result = local.run(data, name, configured.overlaid(given), selection, progress)
    if rows_out is not None:
        write_rows(RunState(local.store, result.run_id), Path(rows_out))
    return result
