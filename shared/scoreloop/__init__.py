"""Score model outputs, store them and gate releases."""

from importlib import import_module
from typing import TYPE_CHECKING

from scoreloop.core.errors import BadInput, ScoreloopError, Unavailable
from scoreloop.core.results import Estimate, Result

if TYPE_CHECKING:
    from scoreloop.api import evaluate
    from scoreloop.cases import sample, synthesize
    from scoreloop.history import calibrate, compare, report, set_baseline
    from scoreloop.loop import Loop
    from scoreloop.monitoring import drift, watch_now

__all__ = [
    "BadInput",
    "Estimate",
    "Loop",
    "Result",
    "ScoreloopError",
    "Unavailable",
    "calibrate",
    "compare",
    "drift",
    "evaluate",
    "report",
    "sample",
    "set_baseline",
    "synthesize",
    "watch_now",
]
_MODULES = {
    "evaluate": "api",
    "Loop": "loop",
    "calibrate": "history",
    "compare": "history",
    "set_baseline": "history",
    "report": "history",
    "sample": "cases",
    "synthesize": "cases",
    "drift": "monitoring",
    "watch_now": "monitoring",
}


def __getattr__(name: str) -> object:
    # A function that only forwards a message should not wait for NumPy and Arrow to load.
    if name not in _MODULES:
        raise AttributeError(f"module 'scoreloop' has no attribute {name!r}")
    return getattr(import_module(f"scoreloop.{_MODULES[name]}"), name)
