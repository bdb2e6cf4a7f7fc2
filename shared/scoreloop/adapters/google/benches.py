"""Endpoints that exist only so that one version can be evaluated."""

from contextlib import suppress
from typing import Any

from google.api_core.exceptions import NotFound

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.endpoints import EndpointTraffic, VertexModels, deployment_like, serving_of
from scoreloop.adapters.google.refusals import ONCE, controlling, reading
from scoreloop.controls import ACTION_LABEL, BenchOrder, Serving

_SERVICE = "Vertex AI"


class VertexBenches:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients

    def read(self, name: str) -> Serving | None:
        with controlling(_SERVICE), suppress(NotFound):
            return serving_of(self._clients.vertex("Endpoint", name).get_endpoint(name=name, **reading()))
        return None

    def carry_out(self, order: BenchOrder, action_id: str) -> str | None:
        if order.verb == "drain":
            EndpointTraffic(self._clients, order.name).write({}, "", action_id)
            return None
        if order.verb == "undeploy":
            return VertexModels(self._clients).undeploy(order.name, str(order.slot))
        with controlling(_SERVICE):
            client = self._clients.vertex("Endpoint", order.name)
            if order.verb == "delete":
                return str(client.delete_endpoint(name=order.name, **ONCE).operation.name)
            production = client.get_endpoint(name=order.like, **reading())
            if order.verb == "create":
                return str(client.create_endpoint(_creation(order, production, action_id), **ONCE).operation.name)
            deployed = deployment_like(production, str(order.like_slot), str(order.version), str(order.slot))
            for kind in deployed.keys() & {"dedicated_resources", "automatic_resources"}:
                deployed[kind].min_replica_count = 1
            if "dedicated_resources" in deployed:
                # Or the deployment would wait for as many replicas as production's does.
                deployed["dedicated_resources"].required_replica_count = 0
            # "0" stands for the model that is being deployed.
            request = {"endpoint": order.name, "deployed_model": deployed, "traffic_split": {"0": 100}}
            return str(client.deploy_model(request, **ONCE).operation.name)


def _creation(order: BenchOrder, production: Any, action_id: str) -> dict[str, Any]:
    parent, _, endpoint_id = order.name.rsplit("/", 2)
    endpoint: dict[str, Any] = {"display_name": endpoint_id, "labels": {ACTION_LABEL: action_id}}
    if "encryption_spec" in production:
        endpoint["encryption_spec"] = production.encryption_spec
    return {"parent": parent, "endpoint_id": endpoint_id, "endpoint": endpoint}
