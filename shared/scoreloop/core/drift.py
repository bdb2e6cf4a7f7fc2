"""A dataset's profile, and how far another dataset is from it."""

from typing import Literal

from scoreloop.core.findings import Figures
from scoreloop.core.records import Record, Stored

# What is taken from a column's cells. A text gives the second three, and an embedding the last two.
Aspect = Literal["number", "category", "length", "script", "refusal", "region", "remoteness"]


class Feature(Record):
    column: str
    aspect: Aspect
    # A bin begins at each edge, and one more lies below them all.
    edges: list[float] = []
    categories: list[str] = []
    # For each bin or category; then for whatever fits none; then for nulls.
    counts: list[int]

    @property
    def name(self) -> str:
        return self.column if self.aspect in ("number", "category") else f"{self.column}.{self.aspect}"

    @property
    def is_categorical(self) -> bool:
        return self.aspect in ("category", "script")


class DataProfile(Stored):
    rows: int
    features: list[Feature]
    centres: dict[str, list[list[float]]] = {}  # of each embedding's regions
    left_out: dict[str, str] = {}


class FeatureDrift(Figures):
    distance: float | None
    drifted: bool
    measure: Literal["jensen_shannon", "l_infinity"]
    status: Literal["compared", "no data", "missing"] = "compared"
    reason: str | None = None
    p_value: float | None = None
    baseline_null_rate: float | None = None
    null_rate: float | None = None
    new_categories: list[str] = []
    new_share: float | None = None
    edges: list[float] = []
    categories: list[str] = []
    baseline_counts: list[int] = []
    counts: list[int] = []


class Drift(Figures):
    drifted: bool
    features: dict[str, FeatureDrift]  # the worst first
    baseline_rows: int
    rows: int
    left_out: dict[str, str]
    new_columns: list[str]
