"""A log's rows as requests, each under the version that served it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from scoreloop.controls import Contested, Declined
from scoreloop.core.addresses import last_part
from scoreloop.core.config import Config
from scoreloop.core.errors import BadInput, Unavailable
from scoreloop.core.nested import found_at, parsed
from scoreloop.core.transcripts import calls_in, messages_in, text_of
from scoreloop.core.watch_config import Watch
from scoreloop.datasets.cells import as_text
from scoreloop.datasets.source import Row
from scoreloop.ports import Ports
from scoreloop.state.watches import SlotVersion, deployed_in, keep_deployed
from scoreloop.watch.logs import Counted, Log, LogSource, Signal, Span, open_log

# Each is a time series. A column with more values than this is no column of versions.
_MOST_VERSIONS = 20


@dataclass
class Served:
    """One version's part of a window."""

    counted: Counted = field(default_factory=Counted)
    logged: list[Row] = field(default_factory=list)  # a sample, in random order
    requests: list[Row] = field(default_factory=list)  # the same, unpacked


class RequestLog:
    def __init__(self, ports: Ports, config: Config, name: str) -> None:
        self._ports, self._config, self._name, self._watch = ports, config, name, config.watches[name]

    @cached_property
    def _log(self) -> Log:
        watch = self._watch
        return open_log(
            self._ports,
            self._config,
            LogSource(watch.source, watch.time_column, watch.version_column, watch.max_gigabytes),
        )

    def within(self, span: Span, signals: Sequence[Signal] = ()) -> dict[str, Served]:
        """By version, which is "" where the log has none."""
        groups, found = self._log.count(span, signals), defaultdict[str, Served](Served)
        versions = {group: version for group in groups if (version := self._version(group)) is not None}
        if len(set(versions.values())) > _MOST_VERSIONS:
            raise BadInput(f"{self._watch.version_column} has over {_MOST_VERSIONS} versions in one window")
        for group, version in versions.items():
            found[version].counted.rows += groups[group].rows
            for signal, cells in groups[group].values.items():
                found[version].counted.values[signal] += cells
        # A little more than is wanted, since each row is drawn by chance.
        wanted = self._watch.sample_rows
        shares = {
            group: min((wanted + 4 * wanted**0.5 + 4) / found[one].counted.rows, 1) for group, one in versions.items()
        }
        for group, row in self._log.sample(span, shares) if shares else ():
            served = found[versions[group]]
            if len(served.requests) < wanted:
                served.logged.append(row)
                served.requests += list(requests_in(self._watch, row))[: wanted - len(served.requests)]
        return dict(sorted(found.items()))

    def _version(self, group: str) -> str | None:
        """None for another model's rows."""
        if self._watch.log == "gemini":
            return group if "/endpoints/" in group else last_part(group)
        if self._watch.log != "endpoint":
            return group[:100]
        if not group.isdecimal():
            return None
        if (known := deployed_in(self._ports.store, self._name, group)) is None:
            self.remember_slots()
            known = deployed_in(self._ports.store, self._name, group)
        if known is None:
            return f"deployed-{group}"
        return known.version if known.model == last_part(str(self._watch.model)) else None

    def remember_slots(self) -> None:
        """A log names only a deployed model, whose version nobody can look up once it has been undeployed."""
        for endpoint in self._watch.endpoints if self._watch.log == "endpoint" else ():
            try:
                serving = self._ports.controls.benches.read(endpoint)
            except (Declined, Contested) as error:
                raise Unavailable(str(error)) from None
            for slot in serving.slots if serving else ():
                keep_deployed(
                    self._ports.store, self._name, slot.id, SlotVersion(model=str(slot.model), version=slot.version)
                )


def requests_in(watch: Watch, row: Row) -> Iterator[Row]:
    if watch.log == "gemini":
        yield _of_gemini(row)
    elif watch.log == "endpoint":
        instances, predictions = (
            _payloads(row.get("request_payload"), "instances"),
            _payloads(row.get("response_payload"), "predictions"),
        )
        for place, instance in enumerate(instances):
            answer = predictions[place] if len(predictions) == len(instances) else None
            # A request that is sent as a list has the features in order.
            if isinstance(instance, list):
                instance = dict(
                    zip(
                        [*watch.features, *(f"feature_{n}" for n in range(len(watch.features), len(instance)))],
                        instance,
                        strict=False,
                    )
                )
            fields = instance if isinstance(instance, dict) else {"prompt": instance}
            yield {
                "request_id": as_text(row.get("request_id")),
                **fields,
                "response" if isinstance(answer, str) else "prediction": answer,
            }
    else:
        yield row


def _payloads(cells: Any, holder: str) -> list[Any]:
    """One for each instance, as JSON; or, from a raw call, the whole body."""
    cells = parsed(cells)
    values = [_decoded(cell) for cell in (cells if isinstance(cells, list) else [cells] * (cells is not None))]
    inner = values[0].get(holder) if len(values) == 1 and isinstance(values[0], dict) else None
    return inner if isinstance(inner, list) else values


def _decoded(cell: Any) -> Any:
    found = parsed(f"[{cell}]") if isinstance(cell, str) else [cell]
    return found[0] if isinstance(found, list) and len(found) == 1 else cell


def _of_gemini(row: Row) -> Row:
    """A streamed reply may be logged as the list of its pieces."""
    reply = parsed(row.get("full_response"))
    pieces = reply if isinstance(reply, list) else [reply] * (reply is not None)
    contents = [content for piece in pieces if (content := found_at(piece, "candidates[0].content"))]
    messages = [
        one for one in messages_in(found_at(row, "full_request.contents")) if one.content and one.role != "tool"
    ]
    last = next((place for place in reversed(range(len(messages))) if messages[place].role == "user"), None)
    return {
        "request_id": as_text(row.get("request_id")),
        "conversation_id": found_at(row, "full_request.labels.conversation_id"),
        "prompt": None if last is None else messages[last].content,
        "history": [{"role": one.role, "content": one.content} for one in messages[: last or 0]] or None,
        "response": "".join(text_of(content) or "" for content in contents) if contents else None,
        "predicted_trajectory": calls_in(contents) or None,
        "finish_reason": next(
            (
                found_at(one, "candidates[0].finishReason") or found_at(one, "promptFeedback.blockReason")
                for one in pieces[-1:]
            ),
            None,
        ),
        "latency_ms": found_at(row, "metadata.request_latency"),
    }
