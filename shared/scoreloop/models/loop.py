"""One event loop for each process, on a thread of its own: every run shares its limiters, and notebooks work."""

import asyncio
import os
import sys
from collections.abc import Coroutine
from concurrent.futures import Future
from threading import Lock, Thread
from typing import Any, TypeVar

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

T = TypeVar("T")
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = Lock()


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        # By process id, because a fork takes no threads along.
        loop = _loops.get(os.getpid())
        if loop is None:
            loop = _loops[os.getpid()] = new_event_loop()
            Thread(target=loop.run_forever, name="scoreloop-models", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, loop)
