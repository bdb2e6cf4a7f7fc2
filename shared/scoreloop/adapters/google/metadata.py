"""Vertex AI Experiments and ML Metadata, in the form that Google's SDK writes, and a model version's evaluations."""

from contextlib import suppress
from typing import Any

from google.api_core.exceptions import AlreadyExists, NotFound
from google.cloud import aiplatform_v1
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Value

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.refusals import ONCE, controlling, reading
from scoreloop.controls import CALL_SECONDS, Evaluation, ExperimentRun, Node

_SERVICE = "Vertex AI"
_SCHEMAS = "gs://google-cloud-aiplatform/schema/modelevaluation/"


class VertexLineage:
    def __init__(self, clients: Clients) -> None:
        self._vertex = clients.vertex

    def record(self, run: ExperimentRun) -> None:
        with controlling(_SERVICE):
            store = _Store(self._vertex("Metadata", run.location), run.location)
            experiment = store.experiment(run.experiment)
            context, artifacts, executions = store.ensure("context", run.context), dict[str, str](), []
            for step in run.steps:
                executions.append(store.ensure("execution", step.execution, state=step.state))
                events = []
                for direction, nodes in (("INPUT", step.inputs), ("OUTPUT", step.outputs)):
                    for node in nodes:
                        if node.id not in artifacts:
                            artifacts[node.id] = store.ensure("artifact", node, uri=node.uri, state="LIVE")
                        events.append({"artifact": artifacts[node.id], "type_": direction})
                store.client.add_execution_events({"execution": executions[-1], "events": events}, **reading())
            members = {"context": context, "artifacts": list(artifacts.values()), "executions": executions}
            store.client.add_context_artifacts_and_executions(members, **reading())
            # Last, so that the experiment never shows a run in part.
            store.client.add_context_children(context=experiment, child_contexts=[context], **reading())

    def has_evaluation(self, evaluation: Evaluation) -> bool:
        request = {"parent": evaluation.version, "read_mask": {"paths": ["name", "display_name"]}}
        with controlling(_SERVICE):
            known = self._vertex("Model", evaluation.version).list_model_evaluations(request, **reading())
            return any(one.display_name == evaluation.name for one in known)

    def attach(self, evaluation: Evaluation) -> None:
        message = aiplatform_v1.ModelEvaluation(
            display_name=evaluation.name,
            metrics_schema_uri=f"{_SCHEMAS}{evaluation.kind}_metrics_1.0.0.yaml",
            metrics=ParseDict(evaluation.metrics, Value()),
            metadata=ParseDict(evaluation.metadata, Value()),
        )
        with controlling(_SERVICE):
            client = self._vertex("Model", evaluation.version)
            client.import_model_evaluation(parent=evaluation.version, model_evaluation=message, **ONCE)


class _Store:
    """Every id is ours and every link is skipped if it exists, so each call is safe to repeat."""

    def __init__(self, client: Any, location: str) -> None:
        self.client, self._location, self._name = client, location, f"{location}/metadataStores/default"

    def experiment(self, name: str) -> str:
        node = Node(id=name, schema_title="system.Experiment", name=name, metadata={"experiment_deleted": False})
        try:
            return self.ensure("context", node)
        except NotFound:  # a new project has no store
            with suppress(AlreadyExists):
                request = {"parent": self._location, "metadata_store": {}, "metadata_store_id": "default"}
                self.client.create_metadata_store(request, **ONCE).result(timeout=CALL_SECONDS)
        return self.ensure("context", node)

    def ensure(self, kind: str, node: Node, **more: Any) -> str:
        fields = {"display_name": node.name[:128], "schema_title": node.schema_title, "schema_version": "0.0.1"}
        resource = getattr(aiplatform_v1, kind.capitalize())(**fields, metadata=node.metadata, **more)
        try:
            create = getattr(self.client, f"create_{kind}")
            return str(create({"parent": self._name, kind: resource, f"{kind}_id": node.id}, **reading()).name)
        except AlreadyExists:  # links want the name as the service spells it
            return str(getattr(self.client, f"get_{kind}")(name=f"{self._name}/{kind}s/{node.id}", **reading()).name)
