"""A fleet with a watch on a request log."""

from datetime import timedelta

from tests.support.data import jsonl
from tests.support.fleet import MODEL

LOG = "gs://acme-logs/requests.jsonl"
WATCH = {"source": LOG, "time_column": "at", "version_column": "version", "model": MODEL, "late_minutes": 5}
UP = {"objectives": {"up": {"column": "status", "one_of": [200], "target": 0.9}}}
LIVE = {"production": True, "metrics": ["exact_match"]}


def requests(count=100, version="1", good=1.0, **cells):
    return [
        {"version": version, "status": 200 if n < good * count else 500, "response": "ab"[n >= good * count]}
        | {"reference": "a", "size": n % 10, "id": f"r{version}-{n}"}
        | cells
        for n in range(count)
    ]


def log(world, rows, at):
    _, earlier = world.bucket.objects.get(LOG, (1, b""))
    world.bucket.objects[LOG] = 1, earlier + jsonl(row | {"at": at.isoformat()} for row in rows)


def serve(world, rows):
    """They come in the next whole hour, which then passes. The second tick finds the runs of the first."""
    start = world.time.replace(minute=0, second=0) + timedelta(hours=world.time.minute > 10)
    log(world, rows, start + timedelta(minutes=30))
    world.time = start + timedelta(hours=1, minutes=5)
    return world.tick(seconds=1).tick(minutes=1).tick(minutes=1)
