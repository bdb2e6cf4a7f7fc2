"""A small model that names a support ticket's topic: naive Bayes on its words."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

Counts = Mapping[str, Mapping[str, int]]


def train(rows: Iterable[Mapping[str, str]], cutoff: str) -> Counts:
    """Rows from after the cut-off are the holdout, and are left out."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if datetime.fromisoformat(row["opened_at"]) <= datetime.fromisoformat(cutoff):
            counts[row["label"]].update(_words(row["prompt"]))
    return counts


def predict(model: Counts, text: str) -> str:
    vocabulary = {word for counts in model.values() for word in counts}
    known = [word for word in _words(text) if word in vocabulary]

    def likelihood(topic: str) -> float:
        total = sum(model[topic].values()) + len(vocabulary)
        return sum(math.log((model[topic].get(word, 0) + 1) / total) for word in known)

    return max(sorted(model), key=likelihood)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
