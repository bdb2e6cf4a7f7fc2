"""How well a classifier's scores rank the positive rows above the negative ones."""

import re
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.errors import BadInput, listed, shorten
from scoreloop.core.schema import Status
from scoreloop.metrics.profile import Profile
from scoreloop.metrics.protocol import Batch, Measurements, Metric
from scoreloop.stats.intervals import Floats, Interval, auc_interval

# Positive and negative labels that leave no doubt which is which.
_PLAIN_CLASSES = [
    ("1", "0"),
    ("1", "-1"),
    ("true", "false"),
    ("t", "f"),
    ("yes", "no"),
    ("y", "n"),
    ("positive", "negative"),
    ("pos", "neg"),
]
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?$"
_THOUSANDS_OR_DECIMAL = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def _class_of(label: str) -> str:
    """`1`, `1.0` and ` 1` are one class, as are `True` and `TRUE`."""
    return re.sub(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", label.strip().casefold())


def _numbers(texts: pa.Array) -> Floats:
    """NaN where a text is not plainly a number. A decimal comma and a percent sign are understood."""
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    plain = pc.and_not(pc.match_substring_regex(texts, _NUMBER), pc.match_substring_regex(texts, _THOUSANDS_OR_DECIMAL))
    digits = pc.replace_substring(pc.ascii_rtrim(pc.if_else(plain, texts, None), "%"), ",", ".")
    numbers = pc.divide(digits.cast(pa.float64()), pc.if_else(pc.ends_with(texts, "%"), 100.0, 1.0))
    return numbers.to_numpy(zero_copy_only=False)


class AucRoc(Metric):
    """The chance that a positive row outscores a negative one, a tie counting half."""

    name = "auc_roc"
    roles = ("label", "score")
    additive = False

    positive: str | None = None

    def pinned(self, profile: Profile) -> Self:
        classes = sorted({_class_of(label) for label in profile.labels} - {""})
        if self.positive is not None:
            positive = _class_of(self.positive)
            if len(classes) > 1 and positive not in classes:
                raise BadInput(f"auc_roc: no row has the label {shorten(self.positive)}; they are {listed(classes)}")
        elif plain := [pair[0] for pair in _PLAIN_CLASSES if set(classes) <= set(pair)]:
            positive = plain[0]
        elif len(classes) == 1:
            positive = classes[0]
        else:
            raise BadInput(f"auc_roc: which of {listed(classes)} does `score` stand for? Use auc_roc:positive=LABEL")
        return self.model_copy(update={"positive": positive})

    def measure(self, batch: Batch) -> Measurements:
        labels = batch.column("label").fill_null("").dictionary_encode()
        classes = [_class_of(label) for label in labels.dictionary.to_pylist()]
        kinds = np.array([(name == self.positive, name == "") for name in classes], bool)
        positive, unlabelled = kinds[labels.indices.to_numpy()].T
        scores = _numbers(batch.column("score"))
        return Measurements.of(
            np.column_stack([positive, np.nan_to_num(scores)]),
            None,
            (unlabelled, Status.SKIPPED, "no label"),
            (~np.isfinite(scores), Status.FAILED, "the score is missing, or not plainly a number"),
        )

    def why_undefined(self, statistics: Floats) -> str | None:
        positive = statistics[:, 0]
        return "the labels are all of one class" if positive.all() or not positive.any() else None

    def value(self, statistics: Floats, weights: Floats) -> Floats:
        positive, rank = _ranked(statistics)
        areas = [np.average(_placements(positive, rank, line)[0], weights=line[positive]) for line in weights]
        return np.array(areas)

    def extreme(self, statistics: Floats, highest: bool) -> Floats:
        positive = statistics[:, 0]
        return np.column_stack([positive, np.where(positive == highest, np.inf, -np.inf)])

    def interval(self, statistics: Floats, count: int, confidence: float) -> Interval:
        return auc_interval(*_placements(*_ranked(statistics), np.ones(count)), confidence)


def _ranked(statistics: Floats) -> tuple[np.ndarray, np.ndarray]:
    return statistics[:, 0] > 0, np.unique(statistics[:, 1], return_inverse=True)[1]


def _placements(positive: np.ndarray, rank: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """The share of negatives below each positive, and of positives above each negative."""

    def share_below(rows: np.ndarray) -> Floats:
        at_rank = np.bincount(rank, weights * rows)
        return (np.cumsum(at_rank) - at_rank / 2) / at_rank.sum()

    return share_below(~positive)[rank[positive]], 1 - share_below(positive)[rank[~positive]]
