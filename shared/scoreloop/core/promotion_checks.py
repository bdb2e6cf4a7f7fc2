"""What must hold across the config, for a promotion to be safe."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scoreloop.core.addresses import would_read
from scoreloop.core.errors import Place, unknown
from scoreloop.core.placeholders import placeholders
from scoreloop.core.remedy_config import Promote, Retrain

if TYPE_CHECKING:
    from scoreloop.core.config import Config


def is_decisive(gate: str) -> bool:
    """Whether it sets a bar or a margin. Passing no_regression only means that no harm was shown."""
    return "no_regression" not in gate.lower() and ("<" in gate or ">" in gate)


def promotion_faults(config: "Config") -> Iterator[tuple[Place, str]]:
    promotions = {name: remedy for name, remedy in config.remedies.items() if isinstance(remedy, Promote)}
    for name, remedy in config.remedies.items():
        if isinstance(remedy, Promote):
            yield from ((("remedies", name, "suite"), fault) for fault in _of_suite(config, remedy))
        elif isinstance(remedy, Retrain) and remedy.promote:
            if remedy.promote in promotions:
                faults = list(_of_training(config, remedy, promotions[remedy.promote]))
            else:
                faults = [str(unknown("promote remedy", remedy.promote, promotions))]
            yield from ((("remedies", name, "promote"), fault) for fault in faults)


def _of_suite(config: "Config", remedy: Promote) -> Iterator[str]:
    suite = config.suites.get(remedy.suite)
    if suite is None:
        yield str(unknown("suite", remedy.suite, config.suites))
        return
    like, kind = config.models.get(suite.candidate or ""), "vertex_endpoint" if remedy.endpoint else "gemini"
    faults = {
        "it needs a dataset": suite.dataset is None,
        "it needs a gate with a bar or a margin; no_regression alone never promotes": not any(
            map(is_decisive, suite.gates)
        ),
        "it cannot be a production suite, since a poor candidate would then count against production": suite.production,
        f"its candidate must be a {kind} model": suite.candidate_url or (like and like.kind != kind),
    }
    yield from filter(faults.get, faults)


def _of_training(config: "Config", training: Retrain, remedy: Promote) -> Iterator[str]:
    suite, is_tuning = config.suites.get(remedy.suite), training.tuning is not None
    dataset = suite.dataset if suite else None
    overlaps = dataset and training.data and would_read(dataset, training.data)
    is_cut_off = "cutoff" in placeholders([training.parameters, training.custom_job])
    faults = {
        "a tuned model is promoted behind a `pointer`, and any other on an `endpoint`": is_tuning
        != bool(remedy.pointer),
        "the suite's dataset is the training data; give another, or a `holdout`": overlaps and not remedy.holdout,
        "tuning reads all its data, so the suite needs another dataset": overlaps and is_tuning,
        "pass {cutoff} as a parameter, so that training leaves the holdout out": remedy.holdout
        and not (is_cut_off or is_tuning),
    }
    yield from filter(faults.get, faults)
