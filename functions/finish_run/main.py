"""Gates a run, commits it to BigQuery and publishes its result."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def finish_run(request: Request) -> Reply:
    return serve(Topic.FINISH, request)
