"""What must hold across the config for its watches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scoreloop.core.deploy_config import WatchAlert
from scoreloop.core.errors import Place, unknown
from scoreloop.core.remedy_config import Promote, Remedy, Switch

if TYPE_CHECKING:
    from scoreloop.core.config import Config


def why_drift_cannot_start(remedy: Remedy | None) -> str | None:
    if remedy and remedy.action in ("rollback", "disable") and remedy.mode == "auto":
        return "drift does not show that a version is bad, so it moves traffic only with `mode: approve`"
    return None


def watch_faults(config: "Config") -> Iterator[tuple[Place, str]]:
    for name, watch in config.watches.items():
        for key, suite in (("suite", watch.suite), ("outcomes", watch.outcomes and watch.outcomes.suite)):
            if suite and suite not in config.suites:
                yield ("watches", name, key), str(unknown("suite", suite, config.suites))
            elif suite and not config.suites[suite].production:
                yield ("watches", name, key), "the suite measures production, so give it `production: true`"
        if watch.embedding_model and watch.embedding_model not in config.models:
            yield ("watches", name, "embedding_model"), str(unknown("model", watch.embedding_model, config.models))
    for name, remedy in config.remedies.items():
        yield from ((("remedies", name, "watch"), fault) for fault in _of_remedy(config, remedy))
    for name, alert in config.alerts.items():
        if isinstance(alert, WatchAlert):
            yield from ((("alerts", name), fault) for fault in _of_alert(config, alert))


def _of_remedy(config: "Config", remedy: Remedy) -> Iterator[str]:
    if isinstance(remedy, Switch) and remedy.watch and remedy.watch not in config.watches:
        yield str(unknown("watch", remedy.watch, config.watches))
    elif isinstance(remedy, Promote) and len(remedy.steps) > 1:
        watch = config.watches.get(config.watch_of(remedy) or "")
        if not (watch and watch.version_column and (watch.suite or watch.objectives)):
            yield "a canary needs a watch that tells versions apart, and has a suite or objectives"


def _of_alert(config: "Config", alert: WatchAlert) -> Iterator[str]:
    watch = config.watches.get(alert.watch)
    if watch is None:
        yield str(unknown("watch", alert.watch, config.watches))
    elif alert.objective and alert.objective not in watch.objectives:
        yield str(unknown("objective", alert.objective, watch.objectives))
    elif alert.signal != "objective" and (fault := why_drift_cannot_start(config.remedies.get(alert.remedy or ""))):
        yield fault
