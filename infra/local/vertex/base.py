"""Resources by name, and the checks that every call gets."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from google.cloud import aiplatform_v1
from grpc import StatusCode

from infra.local.grpc_server import GrpcServer, require
from scoreloop.ports import utc_now

PROJECT_NUMBER = "481516234200"
_PAGE = 2
_LABEL = re.compile(r"[a-z0-9_-]{0,64}")


def numbered(name: str) -> str:
    """As the service answers: with the project's number, whatever it was asked with."""
    return re.sub(r"^projects/[^/]+", f"projects/{PROJECT_NUMBER}", name)


def check_labels(labels: Mapping[str, str]) -> None:
    require(all(map(_LABEL.fullmatch, [*labels, *labels.values()])), "A label is invalid")


def page_of(items: Sequence[Any], token: str) -> tuple[Sequence[Any], str]:
    """Pages are tiny, and the first is empty."""
    start = int(token or -_PAGE)
    return items[max(start, 0) : start + _PAGE], str(start + _PAGE) if start + _PAGE < len(items) else ""


class VertexBase(GrpcServer):
    def __init__(self) -> None:
        super().__init__()
        self.now: Callable[[], datetime] = utc_now
        self.resources: dict[str, Any] = {}
        self.effects: list[tuple[str, str]] = []  # each call that changed something, with its resource
        self.denied: set[str] = set()  # methods that the caller has no permission for

    def serve_all(self, service: str, **methods: Callable[[Any], Any]) -> None:
        for name, method in methods.items():
            request_type = getattr(aiplatform_v1, f"{name}Request")
            self.serve(f"google.cloud.aiplatform.v1.{service}Service", name, request_type, method)

    def check(self, name: str, request: Any, headers: dict[str, str]) -> None:
        require(name not in self.denied, f"Permission denied for {name}", StatusCode.PERMISSION_DENIED)
        region = re.search(r"locations/([a-z0-9-]+)", str(request))
        place = region and region[1]
        host = (
            f"aiplatform.{place}.rep.googleapis.com" if place in ("us", "eu") else f"{place}-aiplatform.googleapis.com"
        )
        # Google's SDK has no emulator setting, and comes by a port of its own.
        require(headers["user-agent"].startswith(host) or self.tls, "The location does not match the host")

    def find(self, name: str) -> Any:
        require(numbered(name) in self.resources, f"{name} is not found", StatusCode.NOT_FOUND)
        return self.resources[numbered(name)]

    def get(self, request: Any) -> Any:
        return self.find(request.name)

    def keep(self, name: str, resource: Any) -> Any:
        resource.name = numbered(name)
        self.resources[resource.name] = resource
        return resource

    def under(self, parent: str, collection: str) -> list[Any]:
        folder = f"{numbered(parent)}/{collection}/"
        with self.lock:
            return [one for name, one in self.resources.items() if name.rpartition("/")[0] + "/" == folder]
