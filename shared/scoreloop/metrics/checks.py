"""Yes-or-no checks of a response."""

from unicodedata import normalize

import numpy as np

from scoreloop.metrics.protocol import Batch, Exclusion, MeanMetric, unanswered
from scoreloop.metrics.text.pairs import pairs_of
from scoreloop.stats.intervals import Floats


class ExactMatch(MeanMetric):
    """Whether the response is one of the references. Composed and decomposed accents are the same text."""

    name = "exact_match"
    roles = ("response", "reference")

    def scores(self, batch: Batch) -> tuple[Floats, list[Exclusion]]:
        pairs = pairs_of(batch)
        texts = [normalize("NFC", text) for chunk in pairs.chunks for text in chunk.texts]
        equal = np.fromiter(map(str.__eq__, texts[0::2], texts[1::2]), float)
        return pairs.by_row(equal[pairs.best(equal)]), pairs.exclusions


class NonEmpty(MeanMetric):
    """Whether the response has anything but white space."""

    name = "non_empty"
    roles = ("response",)

    def scores(self, batch: Batch) -> tuple[Floats, list[Exclusion]]:
        responses = batch.column("response").fill_null("").to_pylist()
        return np.array([bool(response.strip()) for response in responses], float), [unanswered(batch)]
