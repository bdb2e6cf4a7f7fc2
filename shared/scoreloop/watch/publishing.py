"""A reading's effects: rows in the warehouse, points in Monitoring, and word to people. Each is safe to repeat."""

import json
from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa

from scoreloop.controls import Notice
from scoreloop.core.readings import Observation, Reading
from scoreloop.core.records import FORMAT, stable_id
from scoreloop.core.schema import WATCHES
from scoreloop.core.watch_config import Watch
from scoreloop.ports import Point, Ports
from scoreloop.state.commits import commit_once
from scoreloop.state.watches import manifests

# Monitoring bills by the series, so only a window's worst features get one.
_MOST_FEATURES = 10


def store_rows(ports: Ports, reading: Reading) -> None:
    about = {"format": FORMAT, "reading_id": reading.id, "watch": reading.watch}
    about |= {"window_start": reading.start, "window_end": reading.end}
    rows = [
        about | dict(one) | {"row_count": one.rows, "details": json.dumps(one.details, ensure_ascii=False)}
        for one in reading.observations
    ]
    if rows:
        table = ports.watch_table
        commit_once(
            ports,
            table,
            reading.id,
            manifests(reading),
            lambda _: [table.write(reading.id, pa.Table.from_pylist(rows, WATCHES))],
        )


def points_of(reading: Reading) -> Iterator[Point]:
    """What has no data writes no point, so that it neither opens an incident nor closes one."""
    compared = defaultdict[tuple[str, str], list[Observation]](list)
    for one in reading.observations:
        labels = {"watch": reading.watch} | ({"model_version": one.model_version} if one.model_version else {})
        if one.kind == "traffic":
            yield Point("watch/rows", labels, one.rows)
        elif one.value is None:
            continue
        elif one.kind in ("skew", "drift"):
            compared[one.kind, one.model_version or ""].append(one)
        elif one.kind == "objective":
            labels |= {"objective": str(one.name)}
            yield from (Point(f"watch/{name}", labels, one.details[name]) for name in ("speed", "budget_left"))
            yield Point("watch/good_share", labels, one.value)
    for (kind, version), features in compared.items():
        labels = {"watch": reading.watch, "against": kind} | ({"model_version": version} if version else {})
        yield Point("watch/drifted", labels, sum(one.alarm for one in features))
        worst = {str(one.name)[:100]: one.value or 0 for one in features[:_MOST_FEATURES]}
        yield from (Point("watch/distance", labels | {"feature": name}, value) for name, value in worst.items())


def silences(reading: Reading) -> dict[str, str | None]:
    """For each thing that the reading speaks of, why it has no data, or None if it has."""
    causes = {
        "traffic": "the window had no requests",
        "run": "its sample could not be scored; is the judge down, or the budget spent?",
        "objective": "no request had a value for the objective {name}",
        "labels": "no request of a matured window has an outcome",
    }
    found: dict[str, str | None] = {}
    for one in reading.observations:
        # An objective on a metric is silent whenever its run is.
        if one.kind in causes and not (one.kind == "objective" and reading.observations[0].status == "no data"):
            subject = f"{one.kind} {one.name}" if one.kind == "objective" else one.kind
            is_silent = one.status == "no data" and found.get(subject, "") is not None
            found[subject] = causes[one.kind].format(name=one.name) if is_silent else None
    return found


def notice_of(watch: Watch, name: str, occasion: str, cause: str, ports: Ports) -> Notice:
    return Notice(
        id=stable_id("notice", name, occasion),
        about="watch",
        subject=name,
        outcome="no data",
        severity=watch.severity,
        team=watch.team,
        at=ports.now(),
        title=f"The watch {name} has no data: {cause}",
        facts={"Source": watch.source},
    )
