"""Judging against a loopback server that takes 200 ms a call: speed, a quota, a rerun and a kill."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from benchmarks.timing import WORK, against, timed
from benchmarks.workloads import workload
from infra.local.processes import Server, free_ports

_PEER_PYTHON = str(WORK / "judge-peers" / "bin" / "python")
_PEERS = str(Path(__file__).with_name("judge_peers.py"))
_HOME = WORK / "judge-home"
_QUOTA = 50

# Timed as the peers are: without imports, with set-up and reporting.
_OURS = """
import gc, json, sys, time
import scipy.special, scoreloop.api, scoreloop.judges.graded, scoreloop.models.http, scoreloop.runs.calling
import scoreloop.announce.run_ended, scoreloop.runs.finishing, scoreloop.runs.shards
url, path, home = sys.argv[1:]
gc.collect()  # of what the imports left
wall, cpu = time.perf_counter(), time.process_time()
result = scoreloop.evaluate(path, "factual_accuracy", judge="gpt-4o-mini", judge_url=url, home=home)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(json.dumps({"wall": wall, "cpu": cpu, "scored": result.metrics["factual_accuracy"].scored}))
"""


class _Judge:
    def __init__(self, port: int) -> None:
        self._origin = f"http://127.0.0.1:{port}"
        self.url = f"{self._origin}/v1"

    def counts(self) -> dict[str, int]:
        with urlopen(f"{self._origin}/counts") as reply:
            return json.load(reply)

    def ours(self, rows: int) -> list[str]:
        return [sys.executable, "-c", _OURS, self.url, str(workload("questions", rows)), str(_HOME)]


@contextmanager
def _judge(*options: str) -> Iterator[_Judge]:
    """With an empty cache."""
    [port] = free_ports(1)
    shutil.rmtree(_HOME, ignore_errors=True)
    server = Server(
        [sys.executable, "-m", "benchmarks.judge_server", str(port), *options], port, WORK / "judge.log", os.environ
    )
    try:
        server.wait_until_listening()
        yield _Judge(port)
    finally:
        server.kill()


def _report(command: list[str], rows: int) -> dict[str, Any]:
    timing = timed(*command)
    report = json.loads(timing.output.splitlines()[-1]) | {"process": timing}
    if report["scored"] != rows:
        raise RuntimeError(f"{rows - report['scored']} rows were lost")
    return report


def _speed(rows: int) -> None:
    reports: dict[str, list[dict[str, Any]]] = {"scoreloop": [], "ragas": [], "deepeval": []}
    for _ in range(3):
        for name, taken in reports.items():
            with _judge() as judge:
                peer = [_PEER_PYTHON, _PEERS, name, judge.url, str(workload("questions", rows))]
                taken.append(_report(judge.ours(rows) if name == "scoreloop" else peer, rows))
                if judge.counts()["answered"] != rows:
                    raise RuntimeError(f"{name} did not make one call a row")
    best = {name: min(taken, key=lambda report: report["wall"]) for name, taken in reports.items()}
    print(f"\n{rows:,} rows, one judge call each")
    for name, report in best.items():
        whole = f"whole process {report['process'].wall:.1f} s, {report['process'].mebibytes:.0f} MiB"
        print(
            f"  {name:<10}{rows / report['wall']:6.0f} rows/s {report['cpu'] / rows * 1000:5.2f} ms CPU a call; {whole}"
        )
    ours = best.pop("scoreloop")
    ratio = min(report["wall"] for report in best.values()) / ours["wall"]
    print(f"  {ratio:.1f}x the best peer {against('3x', ratio >= 3)}; CPU {against('1 ms', ours['cpu'] < rows / 1000)}")


def judges() -> None:
    for rows in (1000, 5000):
        _speed(rows)

    rows = 1000
    with _judge(f"--quota={_QUOTA}") as judge:
        wall = _report(judge.ours(rows), rows)["wall"]
        counts = judge.counts()
        used, refused = rows / (_QUOTA * wall), counts["refused"] / sum(counts.values())
        print(
            f"\nUnder a quota of {_QUOTA} a second: no row lost, {used:.0%} used {against('90%', used >= 0.9)}",
            end=", ",
        )
        print(f"{refused:.1%} of calls refused {against('20%', refused < 0.2)}")
        _report(judge.ours(rows), rows)
        print(f"A rerun: {sum(judge.counts().values()) - sum(counts.values())} calls")

    with _judge(f"--quota={_QUOTA}") as judge, subprocess.Popen(judge.ours(rows)) as killed:
        while judge.counts()["answered"] < rows / 2:
            time.sleep(0.05)
        killed.kill()
        _report(judge.ours(rows), rows)
        repeated = judge.counts()["answered"] - rows
        print(f"Killed half way and run again: {repeated} calls repeated, {repeated / _QUOTA:.1f} s' worth")
