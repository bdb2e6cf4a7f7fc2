"""Writes a run's summary to Cloud Monitoring."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def on_run_ended(request: Request) -> Reply:
    return serve(Topic.RESULTS, request)
