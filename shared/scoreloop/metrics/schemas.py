"""Users' JSON schemas: checking one, and checking a value against it within a time."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from scoreloop.core.errors import shorten
from scoreloop.core.nested import canonical
from scoreloop.metrics.patterns import compiled


def checked_schema(given: str) -> str:
    """From a file's name or JSON, to JSON."""
    import jsonschema

    try:
        text = given if given.lstrip().startswith("{") else Path(given).read_bytes()
        schema = json.loads(text, parse_constant=_infinity)
        _validator_for(schema).check_schema(schema)
        if outside := [one for one in _references(schema) if not one.startswith("#")]:
            raise ValueError(f"it refers to {shorten(outside[0], 200)}, and nothing is fetched; put that under $defs")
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


class TimedValidator:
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
        return compiled(pattern).search(text, timeout=self._seconds_left()) is not None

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
            compiled(pattern)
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
