"""More processes for large runs. loky, unlike the standard pool, works from a script with no `__main__` guard."""

import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any, Self

from scoreloop.core.errors import Unavailable

# Starting a worker takes about as long as scoring this much text.
_WORTH_A_WORKER_BYTES = 16 * 2**20
# Reading is done by one process, which can feed about this many.
_MOST_WORKERS = 7


class Workers:
    """Work on every processor, if the work is worth it. This process, which needs no start, takes a share."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work
        self._count: int | None = None
        self._pool: Any = None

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

    def each(self, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each job's place and its result, in no particular order."""
        waiting = deque(enumerate(jobs))
        away: dict[Future[Any], int] = {}
        try:
            while waiting or away:
                # Each worker has a job in hand for when it finishes one while this process is busy.
                while self._count and len(away) < min(2 * self._count, len(waiting)):
                    place, job = waiting.popleft()
                    away[self._pool.submit(self._work, job)] = place
                if waiting:
                    place, job = waiting.popleft()
                    yield place, self._work(job)
                for future in wait(away, timeout=0 if waiting else None, return_when=FIRST_COMPLETED).done:
                    yield away.pop(future), future.result()
        except BrokenExecutor:
            raise Unavailable("a worker process was killed, perhaps for lack of memory") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def _prepare(_work: Callable[[Any], Any]) -> None:
    """Receiving the function imports its modules. Ctrl-C is left to the parent, which stops the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
