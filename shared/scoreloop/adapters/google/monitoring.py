"""Cloud Monitoring, as custom gauges."""

import random
from collections.abc import Sequence
from typing import Any

from scoreloop.adapters.google.clients import Clients, calling, patiently
from scoreloop.core.records import stable_id
from scoreloop.core.topology import METRIC_PREFIX, MOST_LABEL_BYTES, Deployment
from scoreloop.ports import Point, utc_now

_SERIES_AT_ONCE = 200
# A series takes one point in five seconds. Runs that end closer together go to further series, which differ only in
# the resource label `task_id`. A refused request still writes some of its series, so trying every lane would block all.
_LANES, _TRIES = 64, 4


class CloudMonitor:
    def __init__(self, clients: Clients, deployment: Deployment) -> None:
        self._clients, self._deployment = clients, deployment

    def write(self, points: Sequence[Point]) -> None:
        with calling("Cloud Monitoring"):
            for start in range(0, len(points), _SERIES_AT_ONCE):
                self._write_in_free_lane(points[start : start + _SERIES_AT_ONCE])

    def _write_in_free_lane(self, points: Sequence[Point]) -> None:
        from google.api_core.exceptions import InvalidArgument

        lanes = [0, *random.sample(range(1, _LANES), _TRIES - 1)]
        for lane in lanes:
            try:
                self._clients.monitoring.create_time_series(
                    name=f"projects/{self._deployment.project}",
                    time_series=[self._series(point, lane) for point in points],
                    **patiently(),
                )
                return
            except InvalidArgument:
                if lane == lanes[-1]:
                    raise

    def _series(self, point: Point, lane: int) -> dict[str, Any]:
        resource = {
            "project_id": self._deployment.project,
            "location": "global",
            "namespace": self._deployment.name,
            "job": "runs",
            "task_id": str(lane),
        }
        labels = {name: _fitting(value) for name, value in point.labels.items()}
        return {
            "metric": {"type": METRIC_PREFIX + point.name, "labels": labels},
            "resource": {"type": "generic_task", "labels": resource},
            "points": [{"interval": {"end_time": utc_now()}, "value": {"double_value": float(point.value)}}],
        }


def _fitting(label: str) -> str:
    """A metric's name holds its options, such as a whole schema. The hash keeps two long names apart."""
    if len(label.encode()) <= MOST_LABEL_BYTES:
        return label
    return f"{label[:200]}...{stable_id(label)}"
