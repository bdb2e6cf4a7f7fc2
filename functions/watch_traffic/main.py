"""Measures a watch's due windows: drift, objectives, and samples for runs."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def watch_traffic(request: Request) -> Reply:
    return serve(Topic.WATCHES, request)
