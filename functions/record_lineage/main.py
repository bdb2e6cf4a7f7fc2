"""Puts an ended run into Vertex AI Experiments and ML Metadata."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def record_lineage(request: Request) -> Reply:
    return serve(Topic.LINEAGE, request)
