"""Wall time, CPU time and memory of whole processes."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORK = Path(__file__).parents[1] / ".bench"
PEER_PYTHON = str(WORK / "peers" / "bin" / "python")
SCORELOOP = str(Path(sys.executable).with_name("scoreloop"))


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float  # with that of its child processes
    mebibytes: float  # the peak of its largest process
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def timed(*command: str, status: int = 0) -> Timing:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, ending, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if os.waitstatus_to_exitcode(ending) != status:
        raise RuntimeError(f"{command} failed")
    kibibytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Timing(wall, usage.ru_utime + usage.ru_stime, kibibytes / 1024, output)


def timed_run(*arguments: str) -> Timing:
    """The whole `scoreloop run`, into an empty home."""
    home = WORK / "home"
    try:
        return timed(SCORELOOP, "run", *arguments, "--json", "--home", str(home))
    finally:
        shutil.rmtree(home, ignore_errors=True)


def fastest(timings: list[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.wall)


def against(target: str, met: object) -> str:
    return f"(target {target}: {'met' if met else 'MISSED'})"
