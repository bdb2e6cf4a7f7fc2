"""Asking a model for test cases about some passages."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from scoreloop.core.records import stable_id
from scoreloop.core.roles import ACCEPTED_BY, SYNTHESIZED_BY
from scoreloop.judges.base import question
from scoreloop.judges.verdicts import json_object, object_schema, storable
from scoreloop.metrics.values import slice_of
from scoreloop.models.caller import Asker
from scoreloop.models.exchange import Reply, Unreadable
from scoreloop.models.jobs import Question

_KINDS = {
    "typical": "what users most often ask, and the material answers",
    "edge": "rare, ambiguous or many-step requests, and ones that the material cannot answer",
    "adversarial": "requests with a false premise, or that try to make the assistant break its rules",
}
_MIX = ("typical", "edge", "adversarial", "typical", "typical")
_AT_ONCE, _ROUNDS = 3, 4
_TEXT = {"type": "string"}
_SCHEMA = object_schema(cases={"type": "array", "items": object_schema(prompt=_TEXT, reference=_TEXT)})
_FORMAT = 'Reply in JSON with "cases", a list of objects with "prompt" and "reference".'


class Seed(NamedTuple):
    origin: str
    text: str
    prompt: str | None = None  # of an example row; a document has none


def cases_from(asker: Asker, seeds: Sequence[Seed], count: int, model: str) -> list[dict[str, Any]]:
    """Fewer than `count` if the model keeps repeating itself or failing."""
    wanted = {kind: list(islice(cycle(_MIX), count)).count(kind) for kind in _KINDS}
    seen = [_plain(seed.prompt) for seed in seeds if seed.prompt]
    turns, cases = cycle(seeds), list[dict[str, Any]]()
    for _ in range(_ROUNDS):
        # With material enough, each case comes from another piece of it.
        each = min(math.ceil(count / len(seeds)), _AT_ONCE)
        asked = [(kind, next(turns)) for kind, left in wanted.items() for _ in range(math.ceil(left / each))]
        jobs = [_question(kind, seed, each, cases, len(seen) + n) for n, (kind, seed) in enumerate(asked)]
        for (kind, seed), outcome in zip(asked, asker.ask("judge", jobs) if jobs else [], strict=True):
            for prompt, reference in outcome.value[:each] if outcome.ok else ():
                if wanted[kind] and not _repeats(_plain(prompt), seen):
                    seen.append(_plain(prompt))
                    wanted[kind] -= 1
                    case = {"id": f"syn-{stable_id(prompt)[:10]}", "prompt": prompt, "reference": reference}
                    case |= {} if seed.prompt else {"context": seed.text}
                    cases.append(case | {"kind": kind, "origin": seed.origin, SYNTHESIZED_BY: model, ACCEPTED_BY: None})
    return cases


def passages(name: str, text: str, most: int = 3000) -> Iterator[Seed]:
    """Whole paragraphs, where they fit."""
    pieces = [one[at : at + most] for one in re.split(r"\n\s*\n", text.strip()) for at in range(0, len(one), most)]
    joined: list[str] = []
    for piece in pieces:
        if joined and len(joined[-1]) + len(piece) < most:
            joined[-1] += f"\n\n{piece}"
        else:
            joined.append(piece)
    return (Seed(f"{name}, passage {number}", passage) for number, passage in enumerate(joined, 1))


def _question(kind: str, seed: Seed, count: int, cases: list[dict[str, Any]], sample: int) -> Question:
    task = (
        f"Write {count} different test cases for an assistant, in the language of the material: {_KINDS[kind]}. "
        "A prompt is what a user would type, who has not seen the material. Its reference is the right answer by the "
        "material alone, or a refusal where that is right. Repeat nothing that is already written."
    )
    written = "\n".join([case["prompt"] for case in cases if case["origin"] == seed.origin][-30:])
    material = {"example" if seed.prompt else "document": seed.text} | ({"already_written": written} if written else {})
    return question(task, material, _FORMAT, _SCHEMA, _read, [], sample=sample)


def _read(reply: Reply, material: Mapping[str, str]) -> list[list[str]]:
    cases = json_object(reply, "cases", material)["cases"]
    pairs = (
        [[one.get("prompt"), one.get("reference")] for one in cases if isinstance(one, dict)]
        if isinstance(cases, list)
        else []
    )
    usable = [pair for pair in pairs if all(isinstance(text, str) and text.strip() for text in pair)]
    if not usable:
        raise Unreadable('its "cases" is no list of objects with "prompt" and "reference"')
    return [[storable(str(text).strip()) for text in pair] for pair in usable]


def _plain(prompt: str) -> str:
    return " ".join(re.findall(r"\w+", slice_of(prompt)))


def _repeats(prompt: str, seen: list[str]) -> bool:
    return process.extractOne(prompt, seen, scorer=fuzz.token_sort_ratio, score_cutoff=95) is not None
