"""Differences in corpus and classifier metrics. The truth is the difference on a large population."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from scoreloop.catalog import Catalog
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.objects import object_source
from scoreloop.metrics.estimates import Difference, MetricValue
from scoreloop.metrics.profile import Profile
from scoreloop.metrics.protocol import Batch
from scoreloop.stats.intervals import REPORTED

POPULATION = 8000


def classifier(classes, noise):
    shared, own = np.random.default_rng(1), np.random.default_rng(int(noise * 10))
    labels = shared.choice(classes, POPULATION, p=np.array([3] * (classes - 1) + [1]) / (3 * classes - 2))
    odds = np.exp(2 * np.eye(classes)[labels] + shared.normal(size=(POPULATION, classes)))
    odds *= np.exp(noise * own.normal(size=odds.shape))
    scores = odds / odds.sum(axis=1, keepdims=True)
    names = [f"score_{code}" for code in range(classes)]
    return [
        {"label": label, "prediction": int(np.argmax(row)), **dict(zip(names, row, strict=True))}
        for label, row in zip(labels.tolist(), scores.tolist(), strict=True)
    ]


def regressor(noise):
    shared, own = np.random.default_rng(1), np.random.default_rng(int(noise * 10))
    labels = shared.normal(0, 3, POPULATION)
    predictions = labels + shared.standard_t(5, POPULATION) + own.normal(0, noise, POPULATION)
    return [{"label": a, "prediction": b} for a, b in zip(labels.tolist(), predictions.tolist(), strict=True)]


def writer(noise):
    shared, own = np.random.default_rng(1), np.random.default_rng(int(noise * 10))
    texts = [shared.integers(0, 99, shared.integers(4, 40)).astype(str) for _ in range(POPULATION)]
    said = (np.where(own.random(len(words)) < noise * own.random(), "x", words) for words in texts)
    return [{"reference": " ".join(a), "response": " ".join(b)} for a, b in zip(texts, said, strict=True)]


MODELS = {
    "binary": lambda noise: classifier(2, noise),
    "classes": lambda noise: classifier(4, noise),
    "quantities": regressor,
    "texts": writer,
}
CASES = [
    *(("binary", name) for name in ("f1", "precision", "auc_roc", "auprc", "log_loss", "recall:at_precision=0.8")),
    *(
        ("classes", name)
        for name in ("f1", "recall:average=weighted", "auc_roc:average=weighted", "auprc:average=micro")
    ),
    *(("quantities", name) for name in ("mae", "rmse", "r2")),
    *(("texts", name) for name in ("corpus_bleu", "corpus_chrf")),
]


@cache
def staged(model, noise):
    dataset = Dataset(object_source(MODELS[model](noise)), {})
    rows = pa.concat_tables(dataset.tables())
    profile = Profile(names=dataset.layout.names, sources=dataset.layout.roles)
    profile.add(rows)
    return Batch(rows), profile


def measured(model, name, noise):
    batch, profile = staged(model, noise)
    metric = Catalog({}).parse(name).pinned(profile)
    return metric, metric.measure(batch).statistics


@pytest.mark.parametrize(("model", "name"), CASES)
def test_the_interval_covers_and_is_not_idly_wide(model, name):
    (metric, worse), (_, better) = measured(model, name, 0.9), measured(model, name, 0.3)
    random, times = np.random.default_rng(0), 60 if "at_" in name else 200

    def difference(rows):
        return Difference(*(MetricValue(metric, side[rows], len(rows)) for side in (worse, better)))

    truth = difference(np.arange(POPULATION)).value
    for rows in (40, 1000):
        found = [
            one for _ in range(times) if not (one := difference(random.integers(POPULATION, size=rows))).why_undefined
        ]
        ends = np.array([one.interval(REPORTED) for one in found])
        assert np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) >= 0.93
    assert np.median(np.diff(ends)) < 2 * 3.92 * np.std([one.value for one in found])


@pytest.mark.parametrize(("model", "name"), [case for case in CASES if "at_" not in case[1]])
def test_a_rows_influence_is_what_a_little_more_of_it_does(model, name):
    metric, statistics = measured(model, name, 0.9)
    prepared = metric.prepared(statistics[:60])
    slopes = (metric.value(prepared, 1 + 1e-6 * np.eye(60)) - metric.value(prepared, np.ones((1, 60)))) / 1e-6
    assert metric.influences(prepared, None) == pytest.approx(slopes - slopes.mean(), abs=2e-5)
