"""Publishes whatever is due, and keeps dead letters."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def sweep(request: Request) -> Reply:
    return serve(Topic.TICKS, request)
