"""Google's clients, each imported and built when first used: imports are slow, and gRPC does not survive a fork."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from scoreloop.core.addresses import location_of, vertex_host
from scoreloop.core.errors import Unavailable

STORAGE = "STORAGE_EMULATOR_HOST"
PUBSUB = "PUBSUB_EMULATOR_HOST"
BIGQUERY = "BIGQUERY_EMULATOR_HOST"
BIGQUERY_STORAGE = "BIGQUERY_STORAGE_EMULATOR_HOST"
MONITORING = "MONITORING_EMULATOR_HOST"
SECRET_MANAGER = "SECRET_MANAGER_EMULATOR_HOST"
VERTEX = "VERTEX_EMULATOR_HOST"
CLOUD_RUN = "CLOUD_RUN_EMULATOR_HOST"
_EMULATORS = (STORAGE, PUBSUB, BIGQUERY, BIGQUERY_STORAGE, MONITORING, SECRET_MANAGER, VERTEX, CLOUD_RUN)

# For a call with its retries. The clients' own limits reach a day; Pub/Sub is better placed to wait that long.
PATIENCE_SECONDS = 60
_CONNECTIONS = 32


class Clients:
    def __init__(self, project: str | None) -> None:
        self.project = project
        self._regional: dict[tuple[str, str], Any] = {}

    def vertex(self, service: str, resource: str) -> Any:
        """For the resource's region, since the global host does not know it."""
        from google.cloud import aiplatform_v1

        key = service, location_of(resource)
        if key not in self._regional:
            kind = getattr(aiplatform_v1, f"{service}ServiceClient")
            self._regional[key] = grpc_client(kind, VERTEX, vertex_host(key[1]))
        return self._regional[key]

    @cached_property
    def run_services(self) -> Any:
        from google.cloud.run_v2 import ServicesClient

        return grpc_client(ServicesClient, CLOUD_RUN)

    @cached_property
    def run_revisions(self) -> Any:
        from google.cloud.run_v2 import RevisionsClient

        return grpc_client(RevisionsClient, CLOUD_RUN)

    @cached_property
    def storage(self) -> Any:
        from google.cloud import storage
        from requests.adapters import HTTPAdapter

        # For its traces, the client would look up each bucket, and again after every 404. Each is a billed call.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        client = storage.Client(self.project, **_http_settings(STORAGE))
        # Enough for the threads that read side by side; the default keeps ten.
        for scheme in ("http://", "https://"):
            client._http.mount(scheme, HTTPAdapter(pool_maxsize=_CONNECTIONS))
        return client

    @cached_property
    def bigquery(self) -> Any:
        from google.cloud import bigquery

        return bigquery.Client(self.project, **_http_settings(BIGQUERY))

    @cached_property
    def bigquery_write(self) -> Any:
        from google.cloud.bigquery_storage_v1 import BigQueryWriteClient

        return grpc_client(BigQueryWriteClient, BIGQUERY_STORAGE)

    @cached_property
    def bigquery_read(self) -> Any:
        from google.cloud.bigquery_storage_v1 import BigQueryReadClient

        return grpc_client(BigQueryReadClient, BIGQUERY_STORAGE)

    def paying_for(self, table: str) -> "Clients":
        """A laptop may have no project of its own to bill."""
        return self if self.project else Clients(table.rsplit(".", 2)[0])

    @cached_property
    def publisher(self) -> Any:
        from google.pubsub_v1 import PublisherClient

        return grpc_client(PublisherClient, PUBSUB)

    @cached_property
    def monitoring(self) -> Any:
        from google.cloud.monitoring_v3 import MetricServiceClient

        return grpc_client(MetricServiceClient, MONITORING)


def grpc_client(kind: Any, variable: str, endpoint: str | None = None) -> Any:
    host = emulator(variable)
    if host is None:
        return kind(client_options={"api_endpoint": endpoint})
    import grpc

    # The user agent tells an emulator which of Google's hosts the call was meant for.
    channel = grpc.insecure_channel(
        host, [("grpc.primary_user_agent", endpoint or kind.DEFAULT_ENDPOINT), ("grpc.max_receive_message_length", -1)]
    )
    return kind(transport=kind.get_transport_class("grpc")(channel=channel))


def _http_settings(variable: str) -> dict[str, Any]:
    host = emulator(variable)
    if host is None:
        return {}
    from google.auth.credentials import AnonymousCredentials

    endpoint = host if "://" in host else f"http://{host}"
    return {"credentials": AnonymousCredentials(), "client_options": {"api_endpoint": endpoint}}


def emulator(variable: str) -> str | None:
    """A half-emulated set-up would send test data to the real cloud, so it is refused."""
    host = os.environ.get(variable)
    if not host and (others := [other for other in _EMULATORS if os.environ.get(other)]):
        raise Unavailable(f"{others[0]} is set but {variable} is not; set both or neither")
    return host or None


@contextmanager
def calling(service: str) -> Iterator[None]:
    """Turns the faults of a client, its credentials and its connection into `Unavailable`."""
    from google.api_core.exceptions import GoogleAPIError
    from google.auth.exceptions import GoogleAuthError

    try:
        yield
    except (GoogleAPIError, GoogleAuthError, OSError) as error:
        raise Unavailable(described(service, error)) from error


def described(service: str, error: Exception) -> str:
    return f"{service}: {type(error).__name__}: {' '.join(str(error).split())[:500]}"


def patiently(seconds: float = PATIENCE_SECONDS) -> dict[str, Any]:
    """Arguments for a gRPC call that is safe to repeat."""
    from google.api_core.retry import Retry

    return {"retry": Retry(initial=0.2, maximum=10, timeout=seconds), "timeout": seconds}
