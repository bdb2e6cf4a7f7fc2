"""A run as Vertex AI Experiments, ML Metadata and the Model Registry hold it. None of it is text from a row."""

import re
from typing import Any

from scoreloop.controls import Evaluation, ExperimentRun, LineageStep, Node
from scoreloop.core.addresses import last_part, location_of, vertex_host
from scoreloop.core.records import stable_id
from scoreloop.core.results import Result
from scoreloop.core.topology import Deployment
from scoreloop.core.version import VERSION
from scoreloop.state.trials import Training, Trial

# The names that each of Vertex AI's schemas has for our metrics.
_SCHEMAS = {
    "regression": {"mae": "meanAbsoluteError", "rmse": "rootMeanSquaredError", "r2": "rSquared"},
    "classification": {"auprc": "auPrc", "auc_roc": "auRoc", "log_loss": "logLoss"},
    "general_text_generation": {"bleu": "bleu", "rouge_l_sum": "rougeLSum"},
}
_OF_DECISIONS = {"precision": "precision", "recall": "recall", "f1": "f1Score"}


def experiment_of(deployment: Deployment, suite: str) -> str:
    """An id has only small letters, digits and hyphens, so a name with more is told apart by its hash."""
    plain = re.sub(r"[^a-z0-9]+", "-", suite.lower())[:50]
    return f"{deployment.name}-{plain}" + f"-{stable_id(suite)[:6]}" * (plain != suite)


def experiment_run(
    deployment: Deployment, suite: str, result: Result, version: str | None, trial: Trial | None
) -> ExperimentRun:
    experiment, state = experiment_of(deployment, suite), "COMPLETE" if result.status == "completed" else "FAILED"
    run_id, figures = f"{experiment}-{result.run_id}", _figures(result)
    metadata = {"_params": _parameters(result, version, trial), "_metrics": figures, "_state": state}
    models = [_model(one) for one in (version, trial and trial.stable.registered) if one]
    evaluation = LineageStep(
        execution=_execution(run_id, f"scoreloop {suite}", {"scoreloop_version": VERSION, "verdict": result.verdict}),
        state=state,
        inputs=[*([_dataset(result.dataset, result.dataset_version)] if result.dataset_version else []), *models],
        outputs=[Node(id=f"{run_id}-metrics", schema_title="system.Metrics", name="metrics", metadata=figures)],
    )
    training = [_training(trial, trial.training, version)] if trial and trial.training and version else []
    return ExperimentRun(
        location=f"projects/{deployment.project}/locations/{deployment.region}",
        experiment=experiment,
        context=Node(id=run_id, schema_title="system.ExperimentRun", name=result.run_id, metadata=metadata),
        steps=[*training, evaluation],
    )


def evaluation_of(result: Result, version: str, trial: Trial | None) -> Evaluation:
    """The schemas know few metrics, so the metadata has them all."""
    values = {key: summary.value for key, summary in result.metrics.items() if summary.value is not None}
    kind = "classification" if "label" in result.columns else "general_text_generation"
    kind = "regression" if values.keys() & _SCHEMAS["regression"] else kind
    metrics: dict[str, Any] = {name: values[key] for key, name in _SCHEMAS[kind].items() if key in values}
    decisions = {name: values[key] for key, name in _OF_DECISIONS.items() if key in values}
    if decisions and kind == "classification":
        metrics["confidenceMetrics"] = [decisions]
    metadata = {"run_id": result.run_id, "metrics": _figures(result), **_parameters(result, version, trial)}
    return Evaluation(version=version, name=f"scoreloop {result.run_id}", kind=kind, metrics=metrics, metadata=metadata)


def _parameters(result: Result, version: str | None, trial: Trial | None) -> dict[str, str]:
    known = {
        **result.model_dump(include={"suite", "dataset", "dataset_version"}),
        "model": version,
        "scoreloop_version": VERSION,
        "gates": "; ".join(gate.gate for gate in result.gates),
        "baseline": result.baseline and result.baseline.source,
        "cutoff": trial and trial.cutoff and trial.cutoff.isoformat(),
        **result.models,
        **{f"signature.{key}": summary.signature for key, summary in result.metrics.items()},
        **{f"label.{name}": value for name, value in result.labels.items()},
    }
    # A context's metadata is limited to 200 KiB.
    return {name[:100]: str(value)[:300] for name, value in known.items() if value}


def _figures(result: Result) -> dict[str, Any]:
    figures: dict[str, Any] = {"status": result.status, "verdict": result.verdict, "rows": result.rows}
    figures |= result.usage.model_dump(include={"calls", "cost_usd"})
    return {name[-120:]: value for name, value in (figures | result.figures).items() if value is not None}


def _training(trial: Trial, training: Training, version: str) -> LineageStep:
    facts = training.model_dump(include={"job", "code", "action_id"}) | {
        "cutoff": trial.cutoff and trial.cutoff.isoformat()
    }
    return LineageStep(
        execution=_execution(f"scoreloop-training-{training.action_id}", f"training {last_part(training.job)}", facts),
        state="COMPLETE",
        inputs=[_dataset(training.data, training.data_version)] if training.data else [],
        outputs=[_model(version)],
    )


def _execution(its_id: str, name: str, facts: dict[str, Any]) -> Node:
    # Not system.Run, which the SDK would list as a further run.
    return Node(id=its_id, schema_title="system.ContainerExecution", name=name, metadata=facts)


def _dataset(address: str | None, version: str | None) -> Node:
    its_id, uri = f"scoreloop-dataset-{stable_id(address, version)}", address if "://" in (address or "") else None
    return Node(
        id=its_id, schema_title="system.Dataset", name=address or "rows", uri=uri, metadata={"version": version}
    )


def _model(version: str) -> Node:
    return Node(
        id=f"scoreloop-model-{stable_id(location_of(version), last_part(version))}",
        schema_title="google.VertexModel",
        name=last_part(version),
        uri=f"https://{vertex_host(location_of(version))}/v1/{version}",
        metadata={"resourceName": version},
    )
