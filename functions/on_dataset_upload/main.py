"""Turns an upload into a request."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def on_dataset_upload(request: Request) -> Reply:
    return serve(Topic.UPLOADS, request)
