"""A retraining as Vertex AI's own message."""

import json
from typing import Any

import yaml
from google.cloud import aiplatform_v1
from google.protobuf.json_format import ParseError

from scoreloop.adapters.google.clients import Clients
from scoreloop.controls import ACTION_LABEL, CALL_SECONDS, Declined, JobOrder
from scoreloop.core.addresses import bucket_and_object


def pipeline_id(order: JobOrder) -> str:
    return f"scoreloop-{order.action_id}"


def job_message(clients: Clients, order: JobOrder) -> Any:
    labels = {ACTION_LABEL: order.action_id, "scoreloop-remedy": order.remedy}
    name = f"{order.remedy}-{order.action_id}"
    if order.kind == "pipeline":
        kind, fields = aiplatform_v1.PipelineJob, {"display_name": name, **_pipeline(clients, order)}
    elif order.kind == "tuning":
        kind, fields = aiplatform_v1.TuningJob, {"tuned_model_display_name": name, **_tuning(order)}
    else:
        kind, fields = aiplatform_v1.CustomJob, {"display_name": name, "job_spec": order.source}
    try:
        job = kind.from_json(json.dumps(fields | {"labels": labels}, default=str))
    except ParseError as error:
        raise Declined(f"the config does not describe a {order.kind}: {str(error).splitlines()[0]}") from None
    if order.kind == "custom_job":
        _complete(job.job_spec, order)
    return job


def _pipeline(clients: Clients, order: JobOrder) -> dict[str, Any]:
    template = str(order.source)
    # `template_uri` works only for Artifact Registry.
    source = {"pipeline_spec": _spec(clients, template)} if template.startswith("gs://") else {"template_uri": template}
    settings = {"gcs_output_directory": order.output, "parameter_values": order.parameters}
    return source | {"service_account": order.service_account, "runtime_config": settings}


def _spec(clients: Clients, address: str) -> dict[str, Any]:
    bucket, name = bucket_and_object(address)
    text = clients.storage.bucket(bucket).blob(name).download_as_bytes(retry=None, timeout=CALL_SECONDS)
    try:
        # A second document, if there is one, is for Kubernetes.
        document = next(yaml.safe_load_all(text))
        spec: dict[str, Any] = document.get("pipelineSpec", document)
        # With the cache on, training on new contents at an old address would be skipped, and reported as a success.
        for component in (spec["root"], *spec["components"].values()):
            for task in component.get("dag", {}).get("tasks", {}).values():
                task["cachingOptions"] = {"enableCache": False}
    except (yaml.YAMLError, StopIteration, KeyError, AttributeError, TypeError):
        raise Declined(f"{address} is not a compiled pipeline") from None
    return spec


def _tuning(order: JobOrder) -> dict[str, Any]:
    settings = {"training_dataset_uri": order.data, "hyper_parameters": order.parameters}
    return {"base_model": order.source, "supervised_tuning_spec": settings, "service_account": order.service_account}


def _complete(spec: Any, order: JobOrder) -> None:
    """Each parameter becomes one argument, which no shell sees."""
    spec.service_account = order.service_account
    if order.output:
        spec.base_output_directory = {"output_uri_prefix": f"{order.output.rstrip('/')}/{order.action_id}"}
    values = {name: value if isinstance(value, str) else json.dumps(value) for name, value in order.parameters.items()}
    for pool in spec.worker_pool_specs:
        for program in ("container_spec", "python_package_spec"):
            if program in pool:
                getattr(pool, program).args.extend(f"--{name}={value}" for name, value in values.items())
