"""A run's scores, with the hashes that pair its rows with a later run's. It holds no text from a row."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from pydantic import ValidationError

from scoreloop.core.errors import BadInput, Unavailable
from scoreloop.core.findings import Pinned
from scoreloop.core.messages import RunId
from scoreloop.core.records import Stored
from scoreloop.core.tables import from_parquet, to_parquet
from scoreloop.ports import Store
from scoreloop.state.study import PlannedMetric
from scoreloop.stats.pairing import Keys

ENDING = ".baseline"
KEY = "/key/"
_ABOUT = b"scoreloop"


class About(Stored):
    run_id: RunId
    metrics: dict[str, PlannedMetric]  # each signature with its judge


@dataclass(frozen=True)
class Snapshot:
    about: About
    table: pa.Table
    is_pinned: bool = False

    @property
    def keys(self) -> Keys:
        names = (name for name in self.table.column_names if name.startswith(KEY))
        return {name.removeprefix(KEY): self.table[name].to_numpy() for name in names}

    def described(self, suite: str, stored_as: str) -> Pinned:
        run_id, metrics = self.about.run_id, list(self.about.metrics)
        return Pinned(suite=suite, run_id=run_id, rows=len(self.table), metrics=metrics, stored_as=stored_as)

    def to_bytes(self) -> bytes:
        return to_parquet(self.table.replace_schema_metadata({_ABOUT: self.about.to_bytes()}))

    @classmethod
    def read(cls, data: bytes, name: str) -> Self:
        try:
            table = from_parquet(data, name)
            return cls(About.model_validate_json((table.schema.metadata or {})[_ABOUT]), table, is_pinned=True)
        except (Unavailable, KeyError, ValidationError):
            raise BadInput(f"{name} is not a baseline that this release can read; set it again") from None


def baseline_key(suite: str) -> str:
    return f"baselines/{suite}{ENDING}"


def pinned_baseline(pins: Store, suite: str) -> Snapshot | None:
    data = pins.read(baseline_key(suite))
    return None if data is None else Snapshot.read(data, baseline_key(suite))
