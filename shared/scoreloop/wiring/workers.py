"""Processes for large runs. loky, unlike the standard pool, works from a script with no `__main__` guard."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any, Self

from scoreloop.core.errors import Unavailable

# Starting a worker takes about as long as scoring this much text.
_BYTES_PER_WORKER = 12 * 2**20


class Workers:
    """`map` in as many processes as the work is worth, which for most runs is none."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work
        self._pool: Any = None
        self._considered = False

    def expect(self, size: int) -> None:
        """At least this many bytes are coming."""
        if self._considered or size < 2 * _BYTES_PER_WORKER:
            return
        import loky

        self._considered = True
        if (count := loky.cpu_count()) > 1:
            # Each worker is one processor's work, so its libraries need no threads of their own.
            threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
            self._pool = loky.ProcessPoolExecutor(count, initializer=_prepare, initargs=(self._work,), env=threads)
            self._pool.submit(int)

    def map(self, jobs: Sequence[Any]) -> Iterator[Any]:
        try:
            yield from self._pool.map(self._work, jobs) if self._pool else map(self._work, jobs)
        except BrokenExecutor:
            raise Unavailable("a worker process was killed, perhaps for lack of memory") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def _prepare(_work: Callable[[Any], Any]) -> None:
    """Receiving the function imports its modules. Ctrl-C is left to the parent, which stops the workers."""
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
