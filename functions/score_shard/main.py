"""Scores one shard's rows."""

import functions_framework
from flask import Request

from scoreloop.core.topology import Topic
from scoreloop.wiring.http import Reply, serve


@functions_framework.http
def score_shard(request: Request) -> Reply:
    return serve(Topic.SHARDS, request)
