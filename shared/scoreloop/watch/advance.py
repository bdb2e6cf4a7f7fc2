"""watch_traffic: takes each reading that is due, oldest first, and moves the watch's cursor past it."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from scoreloop.core.config import Config
from scoreloop.core.errors import BadInput
from scoreloop.core.logs import log
from scoreloop.core.messages import Request
from scoreloop.core.readings import Observation, Reading
from scoreloop.core.records import stable_id
from scoreloop.ports import Point, Ports
from scoreloop.state.endings import ended
from scoreloop.state.notices import post_notice
from scoreloop.state.unchecked import note_objectives
from scoreloop.state.watches import AwaitedRun, Cursor, cursor_of, reading_of, settle_reading, swap_cursor
from scoreloop.stats.burn import PERIOD, Count, with_count
from scoreloop.watch.logs import Span
from scoreloop.watch.measuring import Measured, Meter
from scoreloop.watch.objectives import with_burn
from scoreloop.watch.publishing import notice_of, points_of, silences, store_rows

# As long as a function may run.
_CLAIM = timedelta(minutes=10)
_LONGEST_RUN = timedelta(hours=3)


@dataclass(frozen=True)
class _Due:
    id: str
    span: Span
    measure: Callable[[], Measured]
    changes: dict[str, object]  # of the cursor


def watch_traffic(ports: Ports, config: Config, project: str | None, name: str) -> None:
    if name not in config.watches:
        raise BadInput("no such watch")
    watcher, now = Watcher(ports, config, name, project), ports.now()
    cursor = cursor_of(ports.store, name)
    # Before anything that can fail, so that a watch which is stuck shows it.
    ports.monitor.write([Point("watch/minutes_behind", {"watch": name}, watcher.behind(cursor) / timedelta(minutes=1))])
    if cursor.busy_until and now < cursor.busy_until:
        return
    watcher.meter.traffic.remember_slots()
    try:
        for reading in watcher.catch_up(cursor):
            log("reading taken", watch=name, reading=reading.id)
    except BadInput as error:
        # The cause may quote a row, so people are sent to look.
        log("watch cannot read its source", logging.ERROR, watch=name)
        cause = f"its source cannot be read; `scoreloop watch {name}` says why, unless watch_traffic lacks a right"
        post_notice(ports, notice_of(config.watches[name], name, f"{now:%F} {type(error).__name__}", cause, ports))


class Watcher:
    def __init__(self, ports: Ports, config: Config, name: str, project: str | None) -> None:
        self._ports, self._name, self._watch = ports, name, config.watches[name]
        self.meter = Meter(ports, config, name, project)

    def behind(self, cursor: Cursor) -> timedelta:
        due = cursor.until and self._watch.boundary(cursor.until) + self._watch.window + self._watch.lateness
        return max(self._ports.now() - due, timedelta(0)) if due else timedelta(0)

    def catch_up(self, cursor: Cursor) -> Iterator[Reading]:
        """A new watch begins with the last whole window."""
        ports, watch = self._ports, self._watch
        deadline = time.monotonic() + (ports.calling_seconds or math.inf) / 2
        first = watch.boundary(ports.now() - watch.lateness) - watch.window
        cursor = cursor.model_copy(update={"until": cursor.until or first})
        if self._next(cursor, ports.now()) is None:
            return
        # A laptop's command that is killed must not keep the next one waiting.
        claim = ports.now() + _CLAIM if ports.calling_seconds else None
        held = swap_cursor(ports.store, self._name, cursor.model_copy(update={"busy_until": claim}))
        while held and (due := self._next(held, ports.now())):
            reading, cursor = self._take(due, held, is_live=True)
            is_last = time.monotonic() > deadline or self._next(cursor, ports.now()) is None
            held = swap_cursor(
                ports.store, self._name, cursor.model_copy(update={"busy_until": None if is_last else claim})
            )
            yield reading
            if is_last and ports.calling_seconds:
                return

    def look_back(self, since: datetime, until: datetime) -> Iterator[Reading]:
        """It leaves the watch's cursor alone, and tells nobody."""
        start = self._watch.boundary(since)
        cursor = Cursor(until=start, labelled_until=start)
        while due := self._next(cursor, until):
            reading, cursor = self._take(due, cursor, is_live=False)
            yield reading

    def _next(self, cursor: Cursor, until: datetime) -> _Due | None:
        watch, now = self._watch, self._ports.now()
        for one in cursor.awaited:
            if (result := ended(self._ports.store, one.run_id)) or now - one.since > _LONGEST_RUN:
                others = [other for other in cursor.awaited if other != one]
                return _Due(
                    self._id(one.run_id),
                    (one.start, one.end),
                    partial(self.meter.run, one, result),
                    {"awaited": others},
                )
        assert cursor.until is not None
        span = cursor.until, watch.boundary(cursor.until) + watch.window
        if span[1] + watch.lateness <= now and span[0] < until:
            return _Due(self._id("window", *span), span, partial(self.meter.window, span), {"until": span[1]})
        if watch.outcomes:
            matured = now - watch.lateness - timedelta(days=watch.outcomes.mature_days)
            start = cursor.labelled_until or watch.boundary(matured) - watch.window
            span = start, watch.boundary(start) + watch.window
            if span[1] <= matured and span[0] < until:
                return _Due(
                    self._id("labels", *span), span, partial(self.meter.labels, span), {"labelled_until": span[1]}
                )
        return None

    def _id(self, *parts: object) -> str:
        return stable_id(self._name, *map(str, parts))

    def _take(self, due: _Due, cursor: Cursor, is_live: bool) -> tuple[Reading, Cursor]:
        ports, (start, end) = self._ports, due.span
        reading = reading_of(ports.store, self._name, due.id)
        if reading is None:
            found, runs = due.measure()
            counts = self._counted(cursor, found, end)
            found = [self._with_burn(one, counts, end) for one in found]
            reading = settle_reading(
                ports.store, Reading(id=due.id, watch=self._name, start=start, end=end, observations=found, runs=runs)
            )
        ports.bus.publish([Request(sample=run_id).message() for run_id in reading.runs])
        store_rows(ports, reading)
        cursor = cursor.model_copy(update=due.changes | {"counts": self._counted(cursor, reading.observations, end)})
        awaited = [
            AwaitedRun(run_id=one.details["run_id"], version=one.model_version, start=start, end=end, since=ports.now())
            for one in reading.observations
            if one.kind == "traffic" and "run_id" in one.details
        ]
        cursor = cursor.model_copy(update={"awaited": [*cursor.awaited, *awaited]})
        return reading, self._announced(reading, cursor) if is_live else cursor

    def _announced(self, reading: Reading, cursor: Cursor) -> Cursor:
        """Windows that are caught up with after an outage are stored, but only the present may set off an alert."""
        ports, watch = self._ports, self._watch
        is_labels = any(one.kind == "labels" for one in reading.observations)
        if not is_labels and reading.end + watch.window < watch.boundary(ports.now() - watch.lateness):
            return cursor
        note_objectives(ports.store, reading)
        ports.monitor.write(list(points_of(reading)))
        found = silences(reading)
        for subject, cause in found.items():
            if cause and subject not in cursor.silent:
                post_notice(ports, notice_of(watch, self._name, f"{reading.id} {subject}", cause, ports))
        silent = [*(one for one in cursor.silent if one not in found), *filter(found.get, found)]
        return cursor.model_copy(update={"silent": silent})

    def _counted(self, cursor: Cursor, found: list[Observation], end: datetime) -> dict[str, dict[str, list[Count]]]:
        counts = {
            name: {
                version: some for version, some in cursor.counts.get(name, {}).items() if end - some[-1].end < PERIOD
            }
            for name in self._watch.objectives
        }
        for one in found:
            if one.kind == "objective" and one.rows and one.name in counts:
                by_version, version = counts[one.name], one.model_version or ""
                by_version[version] = with_count(by_version.get(version, []), Count(end, one.details["bad"], one.rows))
        return counts

    def _with_burn(self, one: Observation, counts: dict[str, dict[str, list[Count]]], end: datetime) -> Observation:
        if one.kind != "objective" or not one.rows or one.name is None:
            return one
        so_far = [count for count in counts[one.name][one.model_version or ""] if count.end <= end]
        return with_burn(one, self._watch.objectives[one.name], so_far) if so_far else one
