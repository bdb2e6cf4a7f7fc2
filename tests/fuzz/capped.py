"""A command in a process of its own, with a cap on its memory and on its processor time."""

import multiprocessing
import os
import resource
import sys
from dataclasses import dataclass
from pathlib import Path

from scoreloop.cli.main import execute

_MOST_BYTES = 4 * 2**30  # reserved, which is far more than is used
_MOST_SECONDS = 20  # of the processor, so that a busy machine does not count

_context = multiprocessing.get_context("forkserver")
# Imported once, and not by each child.
_PRELOADED = ("cli.main", "api", "runs.shards", "runs.finishing", "models.http")
_context.set_forkserver_preload(["pytest", "pandas", "duckdb", *(f"scoreloop.{name}" for name in _PRELOADED)])


@dataclass
class Ended:
    status: int
    printed: str
    seconds: float
    mebibytes: int


def capped(*arguments):
    output, used = Path("printed.txt").resolve(), _context.RawArray("d", 2)
    child = _context.Process(target=_run, args=(list(map(str, arguments)), output, used))
    child.start()
    child.join(10 * _MOST_SECONDS)
    if child.is_alive():
        child.kill()
        child.join()
    return Ended(child.exitcode, output.read_text(), used[0], int(used[1]))


def _run(arguments, output, used):
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # so that all the work is counted, and no worker outlives a kill
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (_MOST_SECONDS, _MOST_SECONDS))
    with output.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    try:
        sys.exit(execute(arguments))
    finally:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        used[:] = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
