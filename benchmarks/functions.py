"""The functions from their archives, on the emulators: start-up, memory at full concurrency, and calls to services."""

import base64
import json
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import requests
from google.pubsub_v1 import SubscriberClient

from benchmarks import shapes
from benchmarks.kinds import pairs, saved
from benchmarks.timing import PEER_PYTHON, against, timed
from benchmarks.workloads import workload
from infra.local.archives import Unpacked
from infra.local.iam import Iam
from infra.local.processes import Server, free_ports
from infra.local.stack import DEPLOYMENT, Emulators, emulators
from infra.package import package
from scoreloop.adapters.google.clients import PUBSUB, Clients, grpc_client
from scoreloop.core.config import load_config
from scoreloop.core.records import stable_id
from scoreloop.core.topology import FUNCTION_OF, FUNCTIONS, Topic
from scoreloop.deploy.sizes import SIZES

_BUCKET = "exports"
_HERE = f"projects/{DEPLOYMENT.project}/locations/us-central1"
_WATCHES, _LOG_ROWS = [f"watch-{n}" for n in range(SIZES["watch_traffic"].concurrency)], 1_000_000
_CONFIG: dict[str, Any] = {
    "allowed_buckets": [_BUCKET],
    "suites": {"default": {"metrics": ["rouge_1", "rouge_2", "rouge_l", "bleu", "chrf"]}},
    "remedies": {f"pause-{n}": {"action": "pause", "schedule": f"{_HERE}/schedules/{n}"} for n in range(16)},
    "watches": {name: {"source": f"gs://{_BUCKET}/log.jsonl", "time_column": "at"} for name in _WATCHES},
    "channels": {"mail": {"kind": "email", "to": "on-call@example.com"}},
}
# By how a call's permission begins.
_BILLED = {
    "storage.objects.list": "listings",
    "storage.objects.get": "reads",
    "storage.": "writes and deletes",
    "pubsub.": "publishes",
    "bigquery.": "BigQuery",
    "aiplatform.": "lineage",
    "monitoring.": "Monitoring",
}
Event = tuple[bytes, dict[str, str]]


class _Bench:
    """It plays Pub/Sub's part itself, since the emulator pushes one message at a time."""

    def __init__(self, cloud: Emulators, folder: Path) -> None:
        config = folder / "scoreloop.yaml"
        config.write_text(json.dumps(_CONFIG))
        blueprint = package(config, DEPLOYMENT, folder / "package")
        self.cloud, self.iam = cloud, Iam(load_config(config), DEPLOYMENT)
        self.unpacked = {name: Unpacked(folder / "package", name, blueprint, folder) for name in FUNCTIONS}
        self.bucket = Clients(DEPLOYMENT.project).storage.create_bucket(_BUCKET)
        self.longest: defaultdict[str, float] = defaultdict(float)
        self._subscriber = grpc_client(SubscriberClient, PUBSUB)
        for topic in Topic:
            self._subscriber.create_subscription(name=self._pulled(topic), topic=DEPLOYMENT.topic_path(topic))

    def upload(self, path: Path | str) -> Event:
        blob = self.bucket.blob(f"{time.time_ns()}.jsonl")
        blob.upload_from_filename(path)
        return json.dumps({"bucket": _BUCKET, "name": blob.name, "generation": blob.generation}).encode(), {}

    def post(self, name: str, port: int, event: Event) -> None:
        message = {"data": base64.b64encode(event[0]).decode(), "attributes": event[1], "messageId": time.time_ns()}
        # Of many runs that end at once, Monitoring turns some away.
        for _ in range(10):
            reply = requests.post(f"http://127.0.0.1:{port}/", json={"message": message}, timeout=600)
            if reply.status_code != 503:
                break
            time.sleep(1)
        if reply.status_code != 204:
            raise RuntimeError(f"{name} answered {reply.status_code}")
        self.longest[name] = max(self.longest[name], reply.elapsed.total_seconds())

    def waiting(self, topic: Topic) -> list[Event]:
        request = {"subscription": self._pulled(topic), "max_messages": 1000, "return_immediately": True}
        received = self._subscriber.pull(request).received_messages
        if received:
            self._subscriber.acknowledge(subscription=self._pulled(topic), ack_ids=[one.ack_id for one in received])
        return [(one.message.data, dict(one.message.attributes)) for one in received]

    @contextmanager
    def running(self, proxied: bool) -> Iterator[dict[str, Server]]:
        with ExitStack() as stack:
            settings = {name: stack.enter_context(self.iam.acting_as(name)) if proxied else {} for name in FUNCTIONS}
            servers = {}
            for name, port in zip(FUNCTIONS, free_ports(len(FUNCTIONS)), strict=True):
                servers[name] = self.unpacked[name].start(port, self.cloud.settings | settings[name])
                stack.callback(servers[name].kill)
            for server in servers.values():
                server.wait_until_listening()
            yield servers

    def deliver(self, servers: dict[str, Server], topic: Topic, events: list[Event]) -> None:
        """These, and all that follow from them, with each function as busy as it may be."""
        name = FUNCTION_OF[topic]
        with ThreadPoolExecutor(SIZES[name].concurrency) as pool:
            list(pool.map(lambda event: self.post(name, servers[name].port, event), events))
        for following in Topic:
            # A tick's watches are left for their own turn.
            if (published := self.waiting(following)) and following != Topic.WATCHES:
                self.deliver(servers, following, published)

    def _pulled(self, topic: Topic) -> str:
        return f"projects/{DEPLOYMENT.project}/subscriptions/bench-{topic}"


def functions() -> None:
    with TemporaryDirectory() as folder, emulators(Path(folder)) as cloud:
        bench = _Bench(cloud, Path(folder))
        for part in (_start_up, _memory, _calls):
            part(bench)


def _start_up(bench: _Bench) -> None:
    def first_reply(name: str, event: Event) -> float:
        [port], start = free_ports(1), time.perf_counter()
        # Google compiles the requirements when it builds, and may not compile the source.
        server = bench.unpacked[name].start(port, bench.cloud.settings, PYTHONDONTWRITEBYTECODE="1")
        try:
            server.wait_until_listening()
            bench.post(name, port, event)
            return time.perf_counter() - start
        finally:
            server.kill()

    turns = []
    for _ in range(5):
        upload = first_reply("on_dataset_upload", bench.upload(workload("short", 100)))
        request = first_reply("on_eval_request", bench.waiting(Topic.REQUESTS)[0])
        turns.append((upload, request, timed(PEER_PYTHON, "-c", "import vertexai.evaluation").wall))
    *ours, theirs = map(min, zip(*turns, strict=True))
    print(f"\nimport vertexai.evaluation: {theirs:.2f} s")
    for name, seconds in zip(("on_dataset_upload", "on_eval_request"), ours, strict=True):
        print(
            f"{name}, from start to first reply: {seconds:.2f} s, {seconds / theirs:.0%}",
            against("50%", seconds < theirs / 2),
        )


def _calls(bench: _Bench) -> None:
    def short(rows: int) -> list[Event]:
        return [bench.upload(workload("short", rows))]

    def folder() -> list[Event]:
        for path in Path(shapes.small_files(1000)).iterdir():
            bench.bucket.blob(f"parts/{path.name}").upload_from_filename(path)
        return [(json.dumps({"dataset": f"gs://{_BUCKET}/parts/"}).encode(), {})]

    def count(title: str, topic: Topic, events: list[Event]) -> None:
        bench.iam.allowed.clear()
        before, calls = _cpu_seconds(servers), Counter[str]()
        bench.deliver(servers, topic, events)
        for (_, permission), times in bench.iam.allowed.items():
            calls[next(name for start, name in _BILLED.items() if permission.startswith(start))] += times
        figures = ", ".join(f"{calls[name]} {name}" for name in dict.fromkeys(_BILLED.values()))
        print(f"{title:<34}{_cpu_seconds(servers) - before:5.2f} s CPU; {figures}", flush=True)

    print()
    with bench.running(proxied=True) as servers:
        bench.deliver(servers, Topic.UPLOADS, short(20_000))
        bench.deliver(servers, Topic.TICKS, [(b"tick", {})])
        count("A tick that only wakes watches", Topic.TICKS, [(b"tick", {})])
        for rows in (1_000, 10_000, 100_000):
            count(f"{rows:,} short rows", Topic.UPLOADS, short(rows))
        for title, source, rows in (
            ("Russian rows", shapes.russian, 10_000),
            ("50 KB answers", shapes.long_answers, 100),
            ("rows of 200 columns", shapes.wide, 5_000),
        ):
            count(f"{rows:,} {title}", Topic.UPLOADS, [bench.upload(saved(source, rows, "jsonl"))])
        count("1,000 files of ten rows", Topic.REQUESTS, folder())
        count("100 single pairs", Topic.REQUESTS, [(json.dumps(row).encode(), {}) for row in pairs(100)])
        _add_earlier_runs(10_000)
        count("1,000 rows after 10,000 runs", Topic.UPLOADS, short(1_000))


def _add_earlier_runs(count: int) -> None:
    """Copies of a real one's result. The emulator lists too slowly to be given all their other objects."""
    bucket = Clients(DEPLOYMENT.project).storage.bucket(DEPLOYMENT.state_bucket)
    result = next(bucket.list_blobs(prefix="ended/")).download_as_bytes()
    for run_id in map(stable_id, range(count)):
        for key in (f"ended/{run_id}.json", f"runs/{run_id}/outcome.json"):
            bucket.blob(key).upload_from_string(result)


def _log(rows: int) -> Iterator[str]:
    """Spread over the last day."""
    now = datetime.now(UTC)
    for number, row in enumerate(pairs(rows)):
        yield json.dumps(row | {"at": (now - timedelta(days=1) * number / rows).isoformat()}) + "\n"


def _memory(bench: _Bench) -> None:
    bench.longest.clear()
    for number in range(16):
        bench.cloud.vertex.add_schedule(f"{_HERE}/schedules/{number}")
    incidents: list[dict[str, Any]] = [
        {"incident": {"incident_id": name, "state": "open", "policy_user_labels": {"remedy": name}}}
        for name in _CONFIG["remedies"]
    ]
    with bench.running(proxied=False) as servers:
        # Paragraphs fill shards to their limit in bytes.
        bench.deliver(
            servers,
            Topic.UPLOADS,
            [bench.upload(workload("long", 30_000)) for _ in range(SIZES["on_eval_request"].concurrency)],
        )
        bench.deliver(servers, Topic.UPLOADS, [bench.upload(workload("short", 100)) for _ in range(16)])
        bench.deliver(servers, Topic.ALERTS, [(json.dumps(one).encode(), {}) for one in incidents])
        bench.deliver(servers, Topic.TICKS, [(b"tick", {})] * 16)
        bench.bucket.blob("log.jsonl").upload_from_string("".join(_log(_LOG_ROWS)))
        bench.deliver(servers, Topic.WATCHES, [(json.dumps({"watch": name}).encode(), {}) for name in _WATCHES])
        print()
        for name, server in servers.items():
            size, peak = SIZES[name], _peak_mebibytes(server.pid)
            print(f"{name:<18} {size.concurrency:>2} at once: {peak:>5.0f} of {size.mebibytes:>4} MiB,", end=" ")
            print(f"longest {bench.longest[name]:>5.1f} of {size.timeout_seconds} s")


def _with_children(pid: int) -> list[Path]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path(f"/proc/{one}") for one in (pid, *children)]


def _peak_mebibytes(pid: int) -> float:
    """What the processes share is counted twice."""
    statuses = "".join((process / "status").read_text() for process in _with_children(pid))
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) / 1024


def _cpu_seconds(servers: dict[str, Server]) -> float:
    """Wall time here would be that of the BigQuery emulator."""
    processes = (process for server in servers.values() for process in _with_children(server.pid))
    fields = ((process / "stat").read_text().rpartition(")")[2].split() for process in processes)
    return sum(int(one[11]) + int(one[12]) for one in fields) / os.sysconf("SC_CLK_TCK")
