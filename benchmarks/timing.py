"""Wall time, CPU time and memory of whole processes."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORK = Path(__file__).parents[1] / ".bench"
PEER_PYTHON = str(WORK / "peers" / "bin" / "python")
_LAUNCHER = str(Path(__file__).with_name("launcher.py"))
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
    done = subprocess.run([sys.executable, "-S", _LAUNCHER, *command], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != status:
        raise RuntimeError(f"{command} failed")
    output, _, used = done.stdout.rpartition("\n")
    wall, cpu, mebibytes = map(float, used.split())
    return Timing(wall, cpu, mebibytes, output)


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
