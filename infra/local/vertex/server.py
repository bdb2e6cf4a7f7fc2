"""All of it, on one port."""

from infra.local.vertex.metadata import Metadata
from infra.local.vertex.serving import Serving
from infra.local.vertex.training import Training


class VertexServer(Serving, Training, Metadata):
    pass
