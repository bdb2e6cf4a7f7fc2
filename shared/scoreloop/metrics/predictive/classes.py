"""Which classes there are, which is the positive one, and where a row's scores lie. Each is settled once for a run."""

import re
from typing import Self

import numpy as np

from scoreloop.core.errors import BadInput, listed, shorten
from scoreloop.core.nested import parsed
from scoreloop.core.roles import Role
from scoreloop.core.schema import Status
from scoreloop.metrics.profile import MOST_CLASSES, Profile
from scoreloop.metrics.protocol import Batch, Exclusion, Metric
from scoreloop.metrics.values import MISSING, class_codes, class_of, numbers
from scoreloop.stats.intervals import Floats

# Positive and negative labels that leave no doubt which is which.
_PLAIN_CLASSES = [
    ("1", "0"),
    ("1", "-1"),
    ("t", "f"),
    ("yes", "no"),
    ("y", "n"),
    ("positive", "negative"),
    ("pos", "neg"),
]
SCORE_OF = re.compile(r"(?:score|prob|proba|probability)[\s_.:-]+(.+)", re.IGNORECASE)
_LOOKS_FRACTIONAL = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?")
NO_SCORE = "the score is missing, or not plainly a number"


def is_continuous(profile: Profile) -> bool:
    """Whether the labels are quantities. Two labels with fractions for predictions are a classifier's."""
    labels, predictions = profile.classes_in("label"), profile.classes_in("prediction")
    if not all(re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?", name) for name in labels):
        return False
    fractional = [any(map(_LOOKS_FRACTIONAL.fullmatch, names)) for names in (labels, predictions)]
    return fractional[0] or (len(labels) > 2 and (fractional[1] or len(labels) > MOST_CLASSES))


def _in_order(names: set[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=lambda name: (not name.isdecimal(), len(name) * name.isdecimal(), name)))


class OfClasses(Metric):
    roles = ("label",)
    from_data = frozenset({"classes", "score_columns"})

    positive: str | None = None
    classes: tuple[str, ...] = ()
    score_columns: tuple[str, ...] = ()  # one for each class; with none, `score` is that of the positive class

    def with_classes(self, names: set[str]) -> Self:
        if len(names) > MOST_CLASSES:
            raise BadInput(
                f"{self.name}: over the limit of {MOST_CLASSES:,} classes; for quantities use mae, rmse or r2"
            )
        if any(isinstance(parsed(name), list) for name in names):
            raise BadInput(f"{self.name}: a row has a list of classes; for several labels to a row, use entity_f1")
        positive = self.positive and class_of(self.positive)
        if positive and len(names) > 1 and positive not in names:
            raise BadInput(
                f"{self.name}: no row has the label {shorten(str(self.positive))}; they are {listed(_in_order(names))}"
            )
        return self.model_copy(
            update={"classes": _in_order(names | {positive} if positive else names), "positive": positive}
        )

    def with_positive(self, question: str, inferred: str | None = None) -> Self:
        plain = next((pair[0] for pair in _PLAIN_CLASSES if set(self.classes) <= set(pair)), None)
        positive = self.positive or plain or inferred or (self.classes[0] if len(self.classes) == 1 else None)
        if positive is None:
            raise BadInput(f"{self.name}: which of {listed(self.classes)} {question}? Use {self.name}:positive=LABEL")
        return self.model_copy(update={"positive": positive}).with_classes({*self.classes, positive})

    def with_scores(self, profile: Profile) -> Self:
        labels = profile.classes_in("label")
        columns = {class_of(match[1]): name for name in profile.other_names if (match := SCORE_OF.fullmatch(name))}
        if len(columns) > 1 and labels <= columns.keys():
            pinned = self.with_classes(set(columns))
            return pinned.model_copy(update={"score_columns": tuple(columns[name] for name in pinned.classes)})
        if "score" not in profile.filled:
            lacking = f" (there is none for {listed(_in_order(labels - columns.keys()))})" if len(columns) > 1 else ""
            raise BadInput(
                f"{self.name}: no column is the score, nor is there a score_<class> for each class{lacking}; "
                "name one with --column score=NAME"
            )
        high_scoring = _class_of_high_scores(profile)
        pinned = self.with_classes(labels).with_positive(
            "does `score` stand for", high_scoring if high_scoring in labels and len(labels) == 2 else None
        )
        if self.positive is None:
            pinned._check_direction(profile, high_scoring)
        return pinned

    def _check_direction(self, profile: Profile, high_scoring: str | None) -> None:
        """The predictions show what the score is of. A wrong guess would give a plausible, wrong number."""
        ranges = profile.scores_by_prediction
        advice = f"if it is that of {shorten(str(self.positive))} all the same, say so with {self.name}:positive=LABEL"
        if high_scoring in self.classes and high_scoring != self.positive:
            raise BadInput(f"{self.name}: `score` is highest where {shorten(str(high_scoring))} is predicted; {advice}")
        if len(ranges) == 2 and not high_scoring and all(low >= 0.5 and high <= 1 for low, high in ranges.values()):
            raise BadInput(f"{self.name}: `score` seems to be the confidence in whichever class is predicted; {advice}")

    @property
    def positive_code(self) -> int:
        return self.classes.index(str(self.positive))

    def labels(self, batch: Batch) -> tuple[np.ndarray, Exclusion]:
        codes = batch.shared(codes_of, "label", self.classes)
        return codes, (codes == MISSING, Status.SKIPPED, "no label")

    def scores(self, batch: Batch) -> Floats:
        """A column for each class, or one for the positive class."""
        return batch.shared(_scores, self.score_columns)


def codes_of(batch: Batch, role: Role, classes: tuple[str, ...]) -> np.ndarray:
    return class_codes(batch.column(role), classes)


def _scores(batch: Batch, columns: tuple[str, ...]) -> Floats:
    return np.column_stack(list(map(numbers, batch.others(columns) if columns else [batch.column("score")])))


def _class_of_high_scores(profile: Profile) -> str | None:
    """Where one threshold on the score tells the two predicted classes apart."""
    ordered = sorted(profile.scores_by_prediction.items(), key=lambda item: item[1])
    if len(ordered) != 2:
        return None
    (_, (_, top_of_lower)), (name, (bottom_of_upper, _)) = ordered
    return name if top_of_lower <= bottom_of_upper else None
