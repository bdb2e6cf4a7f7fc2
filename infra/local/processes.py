"""Servers on loopback, each in a process group of its own so that it can be killed whole."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

_START_SECONDS = 120


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Server:
    def __init__(
        self, command: Sequence[str], port: int, log: Path, environment: Mapping[str, str], folder: Path | None = None
    ) -> None:
        self.port, self.log = port, log
        self._command, self._environment, self._folder = command, environment, folder
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def restart(self, **settings: str) -> None:
        """By SIGKILL. The settings hold from now on."""
        self.kill()
        self._environment = {**self._environment, **settings}
        self.start()
        self.wait_until_listening()

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
                return
            time.sleep(0.01)
        raise RuntimeError(f"{self.log.stem} did not start:\n{self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
