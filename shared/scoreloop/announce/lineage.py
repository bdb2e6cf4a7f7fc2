"""record_lineage: puts a run into Vertex AI. Nothing waits for it, and `sweep` asks again until it is done."""

import logging
from datetime import timedelta

from scoreloop.announce.experiments import evaluation_of, experiment_run
from scoreloop.controls import SEND_WITHIN, SURELY_OVER, Contested, Declined, Evaluation
from scoreloop.core.config import Config
from scoreloop.core.errors import BadInput, Unavailable
from scoreloop.core.logs import current_run, log
from scoreloop.core.messages import RunNotice
from scoreloop.core.remedy_config import model_of
from scoreloop.core.results import Result
from scoreloop.core.topology import Deployment
from scoreloop.ports import Ports
from scoreloop.state.lineage import Recording, close_lineage, progress_of, swap_progress
from scoreloop.state.outcomes import outcome_of
from scoreloop.state.trials import trial_of
from scoreloop.state.versions import note_mention

_GIVE_UP_AFTER = timedelta(days=14)


def record_lineage(ports: Ports, config: Config, deployment: Deployment, notice: RunNotice) -> None:
    store, run_id = ports.store, notice.run_id
    current_run.set(run_id)
    progress, result = progress_of(store, run_id), outcome_of(store, run_id)
    if result is None:
        close_lineage(store, run_id)
        raise BadInput("no such run")
    if not progress.done and config.deployment.lineage:
        try:
            if not _record(ports, config, deployment, result, progress):
                return
        except (Declined, Contested, Unavailable) as error:
            hopeless = ports.now() - result.ended_at > _GIVE_UP_AFTER
            log("lineage given up" if hopeless else "lineage delayed", logging.ERROR, cause=str(error))
            if not hopeless:
                return
        while not (progress := progress_of(store, run_id)).done:
            swap_progress(store, run_id, progress.model_copy(update={"done": True}))
    close_lineage(store, run_id)


def _record(ports: Ports, config: Config, deployment: Deployment, result: Result, progress: Recording) -> bool:
    trial = trial_of(ports.store, result.run_id)
    version = trial.candidate.registered if trial else _version_of(config, result)
    if version:
        note_mention(ports.store, version, "runs", result.started_at, result.run_id)
    ports.controls.lineage.record(experiment_run(deployment, config.name_of_suite(result), result, version, trial))
    if version is None or result.status != "completed":
        return True
    return _attach(ports, result.run_id, evaluation_of(result, version, trial), progress)


def _version_of(config: Config, result: Result) -> str | None:
    """The model comes from the config. A run's labels only pick one of its versions."""
    suite, version = config.suites.get(result.suite), result.model_version or ""
    model = suite and (suite.model or model_of(config.remedies.get(suite.remedy or "")))
    return f"{model}@{version}" if model and version.isascii() and version.isdecimal() else None


def _attach(ports: Ports, run_id: str, evaluation: Evaluation, progress: Recording) -> bool:
    """An import takes no id, so it is claimed first, and sent again only once the last has surely come to nothing."""
    lineage = ports.controls.lineage
    if progress.sent_at and ports.now() < progress.sent_at + SURELY_OVER:
        return False
    try:
        if progress.sent_at and lineage.has_evaluation(evaluation):
            return True
        now = ports.now()
        if not swap_progress(ports.store, run_id, progress.model_copy(update={"sent_at": now})):
            return False
        if ports.now() - now > SEND_WITHIN:
            return False
        lineage.attach(evaluation)
    except Declined as error:
        log("evaluation not attached", logging.ERROR, cause=str(error))
    return True
