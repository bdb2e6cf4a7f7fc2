"""What an extractor found, or the words of a short answer, against what was expected."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, ClassVar, Literal, Self

import numpy as np

from scoreloop.core.errors import BadInput
from scoreloop.core.nested import canonical, parsed
from scoreloop.core.roles import Role
from scoreloop.core.schema import Status
from scoreloop.metrics.profile import Profile
from scoreloop.metrics.protocol import Batch, Exclusion, MeanMetric, Measurements, Metric, ratio
from scoreloop.metrics.text.pairs import pairs_of
from scoreloop.metrics.text.scripts import HAN, OTHER_UNSPACED
from scoreloop.stats.intervals import Floats

# How much what was predicted, and what was expected, each count in the divisor.
Divisor = tuple[float, float]
_PRECISION, _RECALL, _F1 = (1.0, 0.0), (0.0, 1.0), (0.5, 0.5)
_ARTICLES = frozenset(("a", "an", "the"))
_TAG = re.compile(r"O|[BI]-.+")
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


class _Spacing(dict[int, str]):
    """A table for `str.translate` that drops punctuation, and sets apart the characters of scripts with no spaces."""

    def __missing__(self, point: int) -> str:
        character = chr(point)
        if unicodedata.category(character)[0] == "P" or character in "$+<=>^`|~":
            character = ""
        elif any(low <= point <= high for low, high in (*HAN, *OTHER_UNSPACED)):
            character = f" {character} "
        return self.setdefault(point, character)


_SPACING = _Spacing()


def _words(text: str) -> list[str]:
    return [
        word for word in unicodedata.normalize("NFC", text).lower().translate(_SPACING).split() if word not in _ARTICLES
    ]


def _token_counts(batch: Batch) -> Floats:
    """For each pair of a response and a reference: the words in both, and in each."""
    words = map(_words, (text for chunk in pairs_of(batch).chunks for text in chunk.texts))
    counts = [(_shared(ours, theirs), len(ours), len(theirs)) for ours, theirs in zip(words, words, strict=True)]
    return np.array(counts, float).reshape(-1, 3)


def _shared(ours: list[Any], theirs: list[Any]) -> int:
    distinct = set(ours)
    return (
        len(distinct.intersection(theirs)) if len(distinct) == len(ours) else (Counter(ours) & Counter(theirs)).total()
    )


class _Token(MeanMetric):
    """As SQuAD scores an answer: in small letters, without punctuation and articles, against its best reference."""

    roles = ("response", "reference")
    divisor: ClassVar[Divisor]

    def scores(self, batch: Batch) -> tuple[Floats, list[Exclusion]]:
        pairs, counts = pairs_of(batch), batch.shared(_token_counts)
        both_empty = ~counts.any(axis=1)
        f1, scores = (ratio(counts[:, 0], counts[:, 1:] @ divisor) + both_empty for divisor in (_F1, self.divisor))
        return pairs.by_row(scores[pairs.best(f1)]), pairs.exclusions


class TokenPrecision(_Token):
    name, divisor = "token_precision", _PRECISION


class TokenRecall(_Token):
    name, divisor = "token_recall", _RECALL


class TokenF1(_Token):
    name, divisor = "token_f1", _F1


def _structure(text: str) -> Any:
    return parsed(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)


def _normal(value: Any) -> Any:
    """Case and spacing do not count, and neither does whether a number is written as text."""
    if isinstance(value, dict):
        return {key: _normal(part) for key, part in value.items() if part is not None}
    if isinstance(value, list | tuple):
        return list(map(_normal, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFC", str(value)).casefold().split())


def _items(value: Any) -> Iterator[Hashable]:
    """A list's entities, or an object's fields with each of their values."""
    if isinstance(value, dict):
        for field, part in value.items():
            yield from ((field, item) for item in _items(part))
    else:
        yield from (
            canonical(_normal(item))
            for item in (value if isinstance(value, list) else [value])
            if item not in (None, "")
        )


def _spans(tags: list[str], by_token: bool) -> list[Hashable]:
    if by_token:
        return [(place, tag[2:]) for place, tag in enumerate(tags) if tag != "O"]
    spans: list[tuple[str, int, int]] = []
    for place, tag in enumerate(tags):
        if tag[0] == "I" and spans and spans[-1][::2] == (tag[2:], place - 1):
            spans[-1] = (*spans[-1][:2], place)
        elif tag != "O":
            spans.append((tag[2:], place, place))
    return list(spans)


def _is_tagging(value: Any) -> bool:
    return (
        isinstance(value, list) and bool(value) and all(isinstance(tag, str) and _TAG.fullmatch(tag) for tag in value)
    )


def _expected(cell: Any, found: Any, none_is_empty: bool) -> Any:
    """A list of references is one list of entities. None if there is no reference."""
    values = [_structure(text) for text in (cell if isinstance(cell, list) else [cell]) if text and text.strip()]
    if not values:
        return [] if none_is_empty and cell == [] else None
    is_whole = len(values) == 1 and (
        isinstance(values[0], list) or (isinstance(values[0], dict) and not isinstance(found, list))
    )
    return values[0] if is_whole else values


def _entity_counts(
    batch: Batch, sides: tuple[Role, Role], none_is_empty: bool, by_token: bool
) -> tuple[Floats, list[Exclusion]]:
    counts, unlabelled = np.zeros((len(batch), 3)), np.zeros(len(batch), bool)
    too_deep = np.zeros(len(batch), bool)
    for place, (text, cell) in enumerate(zip(*(batch.column(role).to_pylist() for role in sides), strict=True)):
        found = _structure(text or "")
        expected = _expected(cell, found, none_is_empty)
        unlabelled[place] = expected is None
        try:
            if _is_tagging(expected):
                ours, theirs = _spans(found, by_token) if _is_tagging(found) else [], _spans(expected, by_token)
            else:
                ours, theirs = list(_items(found)), list(_items(expected))
            counts[place] = _shared(ours, theirs), len(ours), len(theirs)
        except RecursionError:
            too_deep[place] = True
    return counts, [
        (unlabelled, Status.SKIPPED, f"no {sides[1]}"),
        (batch.lacks(sides[0]), Status.FAILED, f"no {sides[0]}"),
        (too_deep, Status.FAILED, "nested too deeply to compare"),
    ]


class _Entity(Metric):
    """From all rows' counts together, so a row with ten entities weighs more than a row with one."""

    roles = ()
    from_data = frozenset({"sides", "none_is_empty"})
    divisor: ClassVar[Divisor]

    level: Literal["entity", "token"] = "entity"  # for tags
    sides: tuple[Role, Role] = ("response", "reference")
    none_is_empty: bool = False

    def pinned(self, profile: Profile) -> Self:
        for sides in (("response", "reference"), ("prediction", "label")):
            if profile.sources.keys() >= set(sides):
                return self.model_copy(update={"sides": sides, "none_is_empty": profile.has_reference_lists})
        raise BadInput(f"{self.name}: it needs a response and a reference, or a prediction and a label")

    def measure(self, batch: Batch) -> Measurements:
        counts, exclusions = batch.shared(_entity_counts, self.sides, self.none_is_empty, self.level == "token")
        # Counting the rows keeps one with no entities in the run.
        return Measurements.of(np.column_stack([counts, np.ones(len(counts))]), None, *exclusions)

    def value(self, statistics: Floats, weights: Floats) -> Floats:
        totals = weights @ statistics
        return ratio(totals[:, 0], totals[:, 1:3] @ self.divisor)

    def why_undefined(self, statistics: Floats) -> str | None:
        return None if (statistics[:, 1:3] @ self.divisor).any() else "there is no entity to divide by"

    def extreme(self, statistics: Floats, highest: bool) -> Floats:
        expected = statistics[:, 2]
        return np.column_stack(
            [expected * highest, expected if highest else np.maximum(expected, 1), expected, statistics[:, 3]]
        )


class EntityPrecision(_Entity):
    name, divisor = "entity_precision", _PRECISION


class EntityRecall(_Entity):
    name, divisor = "entity_recall", _RECALL


class EntityF1(_Entity):
    name, divisor = "entity_f1", _F1
