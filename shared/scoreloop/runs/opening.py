"""A dataset by its address."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from scoreloop.core.config import Suite
from scoreloop.datasets.columns import is_known
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.files import file_source
from scoreloop.datasets.source import Source
from scoreloop.ports import Datasets


@contextmanager
def open_dataset(datasets: Datasets, uri: str, suite: Suite, generation: int | None = None) -> Iterator[Dataset]:
    with datasets.open(uri, generation) as stream:
        yield dataset_of(file_source(uri, stream, partial(is_known, chosen=suite.columns)), suite)


def dataset_of(source: Source, suite: Suite) -> Dataset:
    return Dataset(source, suite.columns, has_candidate=suite.candidate is not None)
