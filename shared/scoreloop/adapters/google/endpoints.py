"""Vertex AI's endpoints and Model Registry."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from google.api_core.exceptions import InvalidArgument, NotFound

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.refusals import ONCE, controlling, reading
from scoreloop.controls import ACTION_LABEL, Contested, Operation, Serving, Slot, Version
from scoreloop.core.addresses import last_part

_SERVICE = "Vertex AI"
_BY_US = "deployed by scoreloop"
# The other fields of a deployed model are the service's own, or belong to one version.
_HOW_IT_IS_SERVED = (
    "dedicated_resources",
    "automatic_resources",
    "shared_resources",
    "service_account",
    "disable_explanations",
    "disable_container_logging",
    "enable_access_logging",
    "faster_deployment_config",
    "speculative_decoding_spec",
)


class EndpointTraffic:
    def __init__(self, clients: Clients, name: str) -> None:
        self._clients, self._name = clients, name

    def read(self) -> Serving:
        with controlling(_SERVICE):
            return serving_of(self._clients.vertex("Endpoint", self._name).get_endpoint(name=self._name, **reading()))

    def write(self, split: dict[str, int], token: str, action_id: str) -> None:
        request = {
            "endpoint": {"name": self._name, "traffic_split": split, "etag": token},
            "update_mask": {"paths": ["traffic_split"]},
        }
        with controlling(_SERVICE):
            self._clients.vertex("Endpoint", self._name).update_endpoint(request, **ONCE)


def serving_of(endpoint: Any) -> Serving:
    slots = [_slot(deployed, endpoint.traffic_split.get(deployed.id, 0)) for deployed in endpoint.deployed_models]
    return Serving(slots=slots, token=endpoint.etag, changed_at=endpoint.update_time)


def deployment_like(endpoint: Any, like: str, model_version: str, slot: str) -> dict[str, Any]:
    example = next((one for one in endpoint.deployed_models if one.id == like), None)
    if example is None:
        raise Contested(f"deployed model {like} has gone")
    settings = {name: getattr(example, name) for name in _HOW_IT_IS_SERVED if name in example}
    return settings | {"id": slot, "model": model_version, "display_name": _BY_US}


def _version(model: str, found: Any) -> Version:
    return Version(
        name=f"{model}@{found.version_id}",
        version=found.version_id,
        created_at=found.version_create_time,
        action_id=found.labels.get(ACTION_LABEL),
        artifacts=found.artifact_uri,
        endpoint=next((one.endpoint for one in found.deployed_models), None),
    )


def _slot(deployed: Any, share: int) -> Slot:
    model, _, version = last_part(deployed.model).partition("@")
    version = deployed.model_version_id or version
    by_us = deployed.display_name == _BY_US
    return Slot(by_us=by_us, id=deployed.id, version=version, model=model, share=share, since=deployed.create_time)


class VertexModels:
    def __init__(self, clients: Clients) -> None:
        self._vertex = clients.vertex

    def version(self, name: str) -> Version | None:
        with controlling(_SERVICE), suppress(NotFound, InvalidArgument):
            return _version(name.partition("@")[0], self._vertex("Model", name).get_model(name=name, **reading()))
        return None

    def versions(self, model: str, since: datetime | None) -> list[Version]:
        with controlling(_SERVICE):
            found = [
                _version(model, one)
                for one in self._vertex("Model", model).list_model_versions(name=model, **reading())
            ]
        return [one for one in found if since is None or one.created_at is None or one.created_at >= since]

    def merge_aliases(self, model: str, version: str, aliases: list[str]) -> None:
        with controlling(_SERVICE):
            client = self._vertex("Model", model)
            client.merge_version_aliases(name=f"{model}@{version}", version_aliases=aliases, **ONCE)

    def deploy(self, endpoint: str, model_version: str, slot: str, like: str) -> str:
        with controlling(_SERVICE):
            client = self._vertex("Endpoint", endpoint)
            new = deployment_like(client.get_endpoint(name=endpoint, **reading()), like, model_version, slot)
            # With no split in the request, the traffic stays as it is.
            return str(client.deploy_model({"endpoint": endpoint, "deployed_model": new}, **ONCE).operation.name)

    def undeploy(self, endpoint: str, slot: str) -> str:
        with controlling(_SERVICE):
            client = self._vertex("Endpoint", endpoint)
            return str(client.undeploy_model(endpoint=endpoint, deployed_model_id=slot, **ONCE).operation.name)

    def operation(self, name: str) -> Operation:
        with controlling(_SERVICE):
            operation = self._vertex("Endpoint", name).get_operation({"name": name}, **reading())
        error = operation.error
        return Operation(done=operation.done, error=(error.message or f"code {error.code}") if error.code else None)

    def is_busy(self, endpoint: str) -> bool:
        request = {"name": endpoint}
        with controlling(_SERVICE):
            while True:
                page = self._vertex("Endpoint", endpoint).list_operations(request, **reading())
                if not all(operation.done for operation in page.operations):
                    return True
                if not page.next_page_token:
                    return False
                request["page_token"] = page.next_page_token
