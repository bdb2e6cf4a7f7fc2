"""Yes-or-no checks of what a response holds and how it is written."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec
import numpy as np
from pydantic import AliasChoices, Field, field_validator

from scoreloop.core.errors import shorten
from scoreloop.core.nested import canonical
from scoreloop.core.records import stable_id
from scoreloop.core.schema import Status
from scoreloop.metrics.protocol import Batch, Exclusion, MeanMetric, unanswered
from scoreloop.metrics.text.pairs import pairs_of
from scoreloop.stats.intervals import Floats

# A shard of rows that each took the full time would outlast its function, so after a few the rest get less.
_SECONDS, _PATIENCE, _SECONDS_THEREAFTER = 1.0, 5, 0.02
# A schema gets that time again for each so many characters of the response.
_CHARACTERS_A_TURN = 100_000
_MOST_UNROLLED = 100_000
_PATTERN_PART = re.compile(r"\{(\d{1,12})(?:,\d*)?\}|\\.|\[(?:[^\]\\]|\\.)*+\]?|.", re.DOTALL)

Checker = Callable[[str, float], bool]


class Contains(MeanMetric):
    """Whether the response holds the text, or with none given, one of the references."""

    name = "contains"
    roles = ("response",)

    text: str | None = Field(default=None, min_length=1)
    ignore_case: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        return self.roles if self.text else (*self.roles, "reference")

    def scores(self, batch: Batch) -> tuple[Floats, list[Exclusion]]:
        def plain(text: str) -> str:
            return normalize("NFC", text.casefold() if self.ignore_case else text)

        if self.text:
            wanted, responses = plain(self.text), batch.column("response").fill_null("").to_pylist()
            return np.array([wanted in plain(response) for response in responses], float), [unanswered(batch)]
        pairs = pairs_of(batch)
        texts = [plain(text) for chunk in pairs.chunks for text in chunk.texts]
        holds = np.fromiter(map(str.__contains__, texts[0::2], map(str.strip, texts[1::2])), float)
        return pairs.by_row(holds[pairs.best(holds)]), pairs.exclusions


class _Check(MeanMetric):
    roles = ("response",)

    @abstractmethod
    def checker(self) -> Checker:
        """Given a response and seconds. It raises TimeoutError, RecursionError or OverflowError if it cannot tell."""

    def scores(self, batch: Batch) -> tuple[Floats, list[Exclusion]]:
        check, scores, timeouts = self.checker(), np.zeros(len(batch)), 0
        for place, response in enumerate(batch.column("response").fill_null("").to_pylist()):
            try:
                scores[place] = check(response, _SECONDS if timeouts < _PATIENCE else _SECONDS_THEREAFTER)
            except (TimeoutError, RecursionError, OverflowError) as error:
                scores[place] = np.nan
                timeouts += isinstance(error, TimeoutError)
        return np.nan_to_num(scores), [
            unanswered(batch),
            (np.isnan(scores), Status.FAILED, "too long or too deep to check"),
        ]


class Regex(_Check):
    name = "regex"
    needs_trust = True

    pattern: str = Field(min_length=1)
    whole: bool = False

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        _compiled(pattern)
        return pattern

    def checker(self) -> Checker:
        compiled = _compiled(self.pattern)
        find = compiled.fullmatch if self.whole else compiled.search
        return lambda response, seconds: find(response, timeout=seconds) is not None


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    # Python's own `re` cannot be stopped once it backtracks without end.
    import regex

    if _unrolled_length(pattern) > _MOST_UNROLLED:
        raise ValueError(f"with its repeats written out, the pattern is over the limit of {_MOST_UNROLLED:,} parts")
    try:
        return regex.compile(pattern)
    except (regex.error, KeyError) as error:  # the latter for flags that clash
        raise ValueError(f"not a regular expression ({error})") from None
    except RecursionError:
        raise ValueError("the pattern is nested too deeply") from None


def _unrolled_length(pattern: str) -> int:
    """Compiling `x{3}` makes three copies of `x`, so nested counts multiply."""
    groups, last = [0], 0
    for part in _PATTERN_PART.finditer(pattern):
        if part[0] == "(":
            groups.append(0)
            continue
        closes = part[0] == ")" and len(groups) > 1
        last = last * max(int(part[1]) - 1, 0) if part[1] else groups.pop() if closes else 1
        groups[-1] += last
    return sum(groups)


def _checking_json(holds: Callable[[Any, float], bool]) -> Checker:
    def check(response: str, seconds: float) -> bool:
        try:
            return holds(msgspec.json.decode(response), seconds * (1 + len(response) / _CHARACTERS_A_TURN))
        except msgspec.DecodeError:
            return False

    return check


class JsonValid(_Check):
    """Strictly, as a program would read it: no code fence, no NaN."""

    name = "json_valid"

    def checker(self) -> Checker:
        return _checking_json(lambda value, seconds: True)


class JsonSchema(_Check):
    name = "json_schema"
    needs_trust = True

    # A file's name or JSON. The plan keeps the JSON.
    definition: str = Field(validation_alias=AliasChoices("schema", "definition"))

    @classmethod
    def option_names(cls) -> list[str]:
        return ["schema"]

    def settings(self, as_given: bool = False) -> dict[str, Any]:
        return {"schema": stable_id(self.definition)[:8]}

    @field_validator("definition")
    @classmethod
    def _is_a_schema(cls, given: str) -> str:
        import jsonschema

        try:
            text = given if given.lstrip().startswith("{") else Path(given).read_bytes()
            schema = json.loads(text, parse_constant=_infinity)
            _validator_for(schema).check_schema(schema)
            if outside := [one for one in _references(schema) if not one.startswith("#")]:
                raise ValueError(
                    f"it refers to {shorten(outside[0], 200)}, and nothing is fetched; put that under $defs"
                )
            _check_parts(schema)
        except OSError as error:
            raise ValueError(f"{given}: {error.strerror}") from None
        except jsonschema.SchemaError as error:
            raise ValueError(f"not a JSON schema ({error.message})") from None
        except RecursionError:
            raise ValueError("the schema is nested too deeply") from None
        except OverflowError as error:
            raise ValueError(f"not a JSON schema ({error})") from None
        return json.dumps(schema, sort_keys=True)

    def checker(self) -> Checker:
        return _checking_json(_TimedValidator(json.loads(self.definition)).holds)


class _TimedValidator:
    """jsonschema's own has no time limit, searches with `re`, and compares every two items for `uniqueItems`."""

    def __init__(self, schema: Any) -> None:
        from jsonschema.validators import extend
        from referencing import Registry

        kind = _validator_for(schema)
        self._deadline = 0.0
        keywords = kind.VALIDATORS | {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "uniqueItems": self._unique_items,
        }
        timed = {name: partial(self._in_time, keyword) for name, keyword in keywords.items()}
        if isinstance(schema, dict):
            schema.pop("$schema", None)  # or a reference to the root would go back to the stock validator
        self._validator = extend(kind, timed)(schema, registry=Registry())  # type: ignore[no-untyped-call]

    def holds(self, value: Any, seconds: float) -> bool:
        self._deadline = time.thread_time() + seconds
        return bool(self._validator.is_valid(value))

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return left

    def _in_time(self, keyword: Callable[..., Any], *arguments: Any) -> Any:
        self._seconds_left()
        return keyword(*arguments)

    def _finds(self, pattern: str, text: str) -> bool:
        return _compiled(pattern).search(text, timeout=self._seconds_left()) is not None

    def _pattern(self, validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not self._finds(pattern, value):
            yield from validator.descend(value, False)

    def _pattern_properties(self, validator: Any, parts: Any, value: Any, schema: Any) -> Iterator[Exception]:
        for pattern, name in product(parts, value if isinstance(value, dict) else ()):
            if self._finds(pattern, name):
                yield from validator.descend(value[name], parts[pattern])

    def _additional_properties(self, validator: Any, part: Any, value: Any, schema: Any) -> Iterator[Exception]:
        named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
        for name in value if isinstance(value, dict) else ():
            if name not in named and not any(self._finds(pattern, name) for pattern in patterns):
                yield from validator.descend(value[name], part)

    def _unique_items(self, validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[Exception]:
        if wanted and isinstance(value, list) and len(set(map(canonical, value))) < len(value):
            yield from validator.descend(value, False)


def _infinity(constant: str) -> float:
    if constant == "NaN":
        raise ValueError("not a JSON schema (NaN is not a number)")
    return float(constant)


def _validator_for(schema: Any) -> Any:
    from jsonschema.validators import Draft202012Validator, validator_for

    if not (isinstance(schema.get("$schema", ""), str) if isinstance(schema, dict) else isinstance(schema, bool)):
        raise ValueError("not a JSON schema (it must be an object, and its $schema text)")
    return validator_for(schema, Draft202012Validator)


def _check_parts(schema: Any) -> None:
    """The validator only follows a reference, or compiles a pattern, once some response leads it there."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    kind = _validator_for(schema)
    draft = specification_with(kind.META_SCHEMA["$schema"])
    root = draft.create_resource(schema)
    waiting, seen = [(root, Registry().resolver_with_root(root))], set()
    while waiting:
        resource, resolver = waiting.pop()
        if not isinstance(part := resource.contents, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        _validator_for(part)
        for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
            _compiled(pattern)
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        for reference in [str(part[key]) for key in ("$ref", "$dynamicRef") if key in part]:
            try:
                found = resolver.lookup(reference)
            except (Unresolvable, TypeError, ValueError):
                raise ValueError(f"it refers to {shorten(reference, 200)}, which it does not have") from None
            if id(found.contents) not in seen:
                kind.check_schema(found.contents)
                waiting.append((draft.create_resource(found.contents), found.resolver))


def _references(value: Any) -> list[str]:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    own = [value.get(key) for key in ("$ref", "$dynamicRef")] if isinstance(value, dict) else []
    return [one for one in own if isinstance(one, str)] + [one for part in parts for one in _references(part)]
