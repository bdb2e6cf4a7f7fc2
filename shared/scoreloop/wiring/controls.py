"""The services that remedies act on. They are the same from a laptop, and none is imported until it is needed."""

from typing import TYPE_CHECKING

from scoreloop.adapters.google.clients import Clients
from scoreloop.core.remedy_config import Disable, Switch
from scoreloop.core.route_config import Route
from scoreloop.ports import Identity

if TYPE_CHECKING:
    from scoreloop.controls import Benches, Data, Jobs, LineageStore, Models, Notice, Traffic


class LiveControls:
    def __init__(self, clients: Clients, identity: Identity) -> None:
        self._clients, self._identity = clients, identity

    def traffic(self, remedy: Switch | Disable) -> "Traffic":
        if isinstance(remedy, Disable) or remedy.endpoint:
            from scoreloop.adapters.google.endpoints import EndpointTraffic

            return EndpointTraffic(self._clients, str(remedy.endpoint))
        if remedy.service:
            from scoreloop.adapters.google.cloud_run import ServiceTraffic

            return ServiceTraffic(self._clients, remedy.service)
        if remedy.webhook:
            from scoreloop.adapters.web.switch import WebhookTraffic

            return WebhookTraffic(remedy.webhook, self._identity)
        from scoreloop.adapters.google.pointers import PointerTraffic

        return PointerTraffic(self._clients, str(remedy.pointer))

    @property
    def models(self) -> "Models":
        from scoreloop.adapters.google.endpoints import VertexModels

        return VertexModels(self._clients)

    @property
    def jobs(self) -> "Jobs":
        from scoreloop.adapters.google.jobs import VertexJobs

        return VertexJobs(self._clients)

    @property
    def data(self) -> "Data":
        from scoreloop.adapters.google.data import GoogleData

        return GoogleData(self._clients)

    @property
    def benches(self) -> "Benches":
        from scoreloop.adapters.google.benches import VertexBenches

        return VertexBenches(self._clients)

    @property
    def lineage(self) -> "LineageStore":
        from scoreloop.adapters.google.metadata import VertexLineage

        return VertexLineage(self._clients)

    def send(self, route: Route, notice: "Notice") -> None:
        from scoreloop.adapters.web.routes import send

        send(route, notice, self._identity)
