"""The run that a promotion rests on. Its request only names it: the models and the rows come from the ledger."""

from scoreloop.core.config import Config, Suite
from scoreloop.core.errors import BadInput
from scoreloop.core.model_config import Model
from scoreloop.core.results import RunHeader
from scoreloop.core.topology import Deployment
from scoreloop.ports import Ports
from scoreloop.runs.baselines import COLUMN
from scoreloop.runs.casting import Casting
from scoreloop.runs.holdout import HeldOut
from scoreloop.runs.opening import Opener
from scoreloop.runs.planning import plan_run
from scoreloop.runs.selection import Selection
from scoreloop.state.plan import Plan
from scoreloop.state.runs import RunState
from scoreloop.state.trials import Trial
from scoreloop.stats.intervals import REPORTED


def header_of_trial(header: RunHeader, config: Config, trial: Trial) -> RunHeader:
    suite = config.suites.get(trial.suite, Suite())
    labels = suite.labels | {"model_version": trial.candidate.version, "stable_version": trial.stable.version}
    known = {"run_id": trial.run_id, "suite": trial.suite, "dataset": suite.dataset, "labels": labels}
    return header.model_copy(update=known)


def plan_trial(ports: Ports, config: Config, deployment: Deployment, header: RunHeader, trial: Trial) -> Plan:
    suite = config.suite(trial.suite)
    if suite.dataset is None:
        raise BadInput(f"the suite {trial.suite!r} has no dataset")
    # The suite's candidate says how a model of this kind is called.
    like = config.models[suite.candidate].model_dump(exclude={"url"}) if suite.candidate in config.models else {}
    models = {
        f"_{part}": Model.checked(like | {"kind": trial.kind, "model": one.called_at, "version": one.version}, part)
        for part, one in (("candidate", trial.candidate), ("baseline", trial.stable))
    }
    settings = {
        **{name.removeprefix("_"): name for name in models},
        **dict.fromkeys(("candidate_url", "baseline_url", "baseline_prompt_template")),
        "compare_with": COLUMN,
        # The holdout is a sample, so a few lucky rows must not clear a bar.
        "confidence": suite.confidence or REPORTED,
        "columns": suite.columns | dict.fromkeys(("response", COLUMN, "prediction", "score"), ""),
    }
    suite, config = suite.model_copy(update=settings), config.model_copy(update={"models": config.models | models})
    opener = Opener(ports, config, suite)
    dataset = opener.dataset(opener.source([str(suite.dataset)]))
    rows = HeldOut(dataset, trial.holdout, trial.cutoff) if trial.holdout and trial.cutoff else dataset
    casting, selection = Casting.for_event(config, suite, deployment), Selection.of(config, suite)
    return plan_run(ports, RunState(ports.store, header.run_id), header, casting, selection, rows)
