"""The gauges that scoreloop writes to Cloud Monitoring, and the logged events that its own policies count."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Gauge:
    meaning: str
    labels: tuple[str, ...]


_OF_RUN = ("suite", "model_version")
_OF_METRIC = (*_OF_RUN, "metric")
_OF_WATCH = ("watch", "model_version")
_OF_DRIFT, _OF_OBJECTIVE = (*_OF_WATCH, "against"), (*_OF_WATCH, "objective")
GAUGES = {
    "metric/value": Gauge("A metric's value in a run", _OF_METRIC),
    "metric/low": Gauge("The low end of its 95% interval", _OF_METRIC),
    "metric/high": Gauge("The high end of its 95% interval", _OF_METRIC),
    "metric/scored": Gauge("Rows that it scored", _OF_METRIC),
    "run/rows": Gauge("Rows in a run", _OF_RUN),
    "run/failed_gates": Gauge("Gates that a run failed", _OF_RUN),
    "run/inconclusive": Gauge("1 if a run was inconclusive", _OF_RUN),
    "run/rejected": Gauge("1 if a run was rejected", _OF_RUN),
    "run/failed": Gauge("1 if a run could not be carried out", _OF_RUN),
    "run/calls": Gauge("Model calls that a run made", _OF_RUN),
    "run/tokens": Gauge("Tokens that a run's calls read and wrote", _OF_RUN),
    "run/cost_usd": Gauge("What a run's calls cost, in US dollars", _OF_RUN),
    "watch/rows": Gauge("Logged requests in a window", _OF_WATCH),
    "watch/drifted": Gauge("Features that have drifted, against training data (skew) or a window (drift)", _OF_DRIFT),
    "watch/distance": Gauge("The distance of each of the ten worst features", (*_OF_DRIFT, "feature")),
    "watch/good_share": Gauge("The share of a window's requests that met an objective", _OF_OBJECTIVE),
    "watch/speed": Gauge("How fast an error budget burns: 0 not, 1 slow, 2 fast, 3 very fast", _OF_OBJECTIVE),
    "watch/budget_left": Gauge("The share of the last 30 days' error budget that is left", _OF_OBJECTIVE),
    "watch/minutes_behind": Gauge("For how long a watch's next window has been due", ("watch",)),
    "notice": Gauge("1 for each notice", ("about", "subject", "outcome", "severity", "team")),
}


class Event(StrEnum):
    DEAD_LETTER = "dead letter"
    RUN_STALLED = "run stalled"
    ACTION_HELD_UP = "action held up"
    ACTION_ENDED = "action ended"
    NOTICE_LOST = "notice given up"
