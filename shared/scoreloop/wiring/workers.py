"""More processes for large runs. loky, unlike the standard pool, works from a script with no `__main__` guard."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from threading import Lock
from typing import Any, Self

from scoreloop.core.errors import Unavailable

# Starting a worker takes about as long as scoring this much text.
_WORTH_A_WORKER_BYTES = 16 * 2**20
# Reading is done by one process, which can feed about this many.
_MOST_WORKERS = 7


class Workers:
    """`map` on every processor, if the work is worth it. This process, which needs no start, takes a share."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work
        self._count: int | None = None
        self._pool: Any = None
        self._dispatchers: ThreadPoolExecutor | None = None
        self._busy_here = Lock()

    def expect(self, size: int) -> None:
        """At least this many bytes are coming."""
        if self._count is not None or size < _WORTH_A_WORKER_BYTES:
            return
        import loky

        self._count = count = min(loky.cpu_count() - 1, _MOST_WORKERS)
        if count:
            # Each worker is one processor's work, so its libraries need no threads of their own.
            threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
            self._pool = loky.ProcessPoolExecutor(count, initializer=_prepare, initargs=(self._work,), env=threads)
            self._pool.submit(int)  # starts them now
            self._dispatchers = ThreadPoolExecutor(count + 1)

    def map(self, jobs: Sequence[Any]) -> Iterator[Any]:
        return self._dispatchers.map(self._dispatch, jobs) if self._dispatchers else map(self._work, jobs)

    def _dispatch(self, job: Any) -> Any:
        if self._busy_here.acquire(blocking=False):
            try:
                return self._work(job)
            finally:
                self._busy_here.release()
        try:
            return self._pool.submit(self._work, job).result()
        except BrokenExecutor:
            raise Unavailable("a worker process was killed, perhaps for lack of memory") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._dispatchers:
            self._dispatchers.shutdown(cancel_futures=True)
            self._pool.shutdown(kill_workers=True)


def _prepare(_work: Callable[[Any], Any]) -> None:
    """Receiving the function imports its modules. Ctrl-C is left to the parent, which stops the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
