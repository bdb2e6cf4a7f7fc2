"""ML Metadata, on which Experiments are built. A new project has no store."""

import re
from collections import defaultdict
from functools import partial
from typing import Any

from google.cloud import aiplatform_v1 as v1
from google.longrunning import operations_pb2
from grpc import StatusCode

from infra.local.grpc_server import require
from infra.local.vertex.base import VertexBase, numbered, page_of

_MOST_BYTES = 204_800
_SCHEMAS = {
    "Context": {"system.Experiment", "system.ExperimentRun"},
    "Artifact": {"system.Dataset", "system.Model", "system.Metrics", "google.VertexModel"},
    "Execution": {"system.ContainerExecution", "system.Run"},
}


class Metadata(VertexBase):
    def __init__(self) -> None:
        super().__init__()
        self._members = defaultdict[str, set[str]](set)  # of each context
        self._events = defaultdict[str, dict[str, Any]](dict)  # by execution and artifact
        for kind in _SCHEMAS:
            methods = {f"Create{kind}": partial(self._create, kind), f"List{kind}s": partial(self._list_nodes, kind)}
            self.serve_all("Metadata", **methods, **{f"Get{kind}": self.get})
        self.serve_all(
            "Metadata",
            CreateMetadataStore=self._create_store,
            GetMetadataStore=self.get,
            AddContextChildren=self._add_children,
            AddContextArtifactsAndExecutions=self._add_members,
            AddExecutionEvents=self._add_events,
            QueryExecutionInputsAndOutputs=self._inputs_and_outputs,
        )

    def _create_store(self, request: Any) -> Any:
        store = self._new(f"{request.parent}/metadataStores/{request.metadata_store_id}", request.metadata_store)
        operation = operations_pb2.Operation(name=f"{store.name}/operations/1", done=True)
        operation.response.Pack(v1.MetadataStore.pb(store))
        return operation

    def _create(self, kind: str, request: Any) -> Any:
        node, its_id = getattr(request, kind.lower()), getattr(request, f"{kind.lower()}_id")
        self.find(request.parent)
        require(re.fullmatch(r"[a-z0-9][a-z0-9-]{3,127}", its_id), "The id is invalid")
        require(node.schema_title in _SCHEMAS[kind] and node.schema_version == "0.0.1", "The schema is unknown")
        require(
            len(node.display_name) <= 128 and type(node).pb(node).metadata.ByteSize() <= _MOST_BYTES, "It is too large"
        )
        node.create_time = self.now()
        return self._new(f"{request.parent}/{kind.lower()}s/{its_id}", node)

    def _new(self, name: str, resource: Any) -> Any:
        require(numbered(name) not in self.resources, "It already exists", StatusCode.ALREADY_EXISTS)
        return self.keep(name, resource)

    def _exactly(self, name: str) -> Any:
        require(name == numbered(name), "A link takes the name that the service gave")
        return self.find(name)

    def _add_children(self, request: Any) -> Any:
        parent = self.find(request.context).name
        for child in map(self._exactly, request.child_contexts):
            child.parent_contexts = sorted({*child.parent_contexts, parent})
        return v1.AddContextChildrenResponse()

    def _add_members(self, request: Any) -> Any:
        members = map(self._exactly, [*request.artifacts, *request.executions])
        self._members[self.find(request.context).name] |= {one.name for one in members}
        return v1.AddContextArtifactsAndExecutionsResponse()

    def _add_events(self, request: Any) -> Any:
        execution = self.find(request.execution).name
        for event in request.events:
            require(event.type_, "An event needs a type")
            self._events[execution].setdefault(self._exactly(event.artifact).name, v1.Event(event, execution=execution))
        return v1.AddExecutionEventsResponse()

    def _inputs_and_outputs(self, request: Any) -> Any:
        execution = self.find(request.execution)
        events = self._events[execution.name]
        return v1.LineageSubgraph(
            executions=[execution], events=list(events.values()), artifacts=list(map(self.find, events))
        )

    def _list_nodes(self, kind: str, request: Any) -> Any:
        """With the filters that Google's SDK sends."""
        nodes = self.under(request.parent, f"{kind.lower()}s")
        for test in filter(None, request.filter.split(" AND ")):
            values = re.findall(r'"([^"]*)"', test)
            require(
                test.lstrip("(").startswith(("schema_title=", "in_context(", "parent_contexts:")),
                "The filter is not served",
            )
            if "schema_title=" in test:
                nodes = [one for one in nodes if one.schema_title in values]
            elif test.startswith("in_context"):
                nodes = [one for one in nodes if one.name in self._members[numbered(values[0])]]
            else:
                nodes = [one for one in nodes if numbered(values[0]) in one.parent_contexts]
        page, token = page_of(nodes, request.page_token)
        return getattr(v1, f"List{kind}sResponse")({f"{kind.lower()}s": page, "next_page_token": token})
