"""Checks, pins and stages a request, and publishes its shards."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def on_eval_request(request: Request) -> Reply:
    return serve(Topic.REQUESTS, request)
