"""Starts local-bigquery, in its own environment, with commits and job ids as atomic as BigQuery's are.

Unchanged, it stores a stream's rows once for each commit that overlaps. This replaces internals, so keep its pin.
"""

import threading
from collections.abc import Callable
from typing import Any

from local_bigquery import cli
from local_bigquery.grpc import write
from local_bigquery.jobs import runner

_lock = threading.RLock()


def _exclusive(function: Callable[..., Any], lock: threading.RLock) -> Callable[..., Any]:
    def locked(*arguments: Any, **options: Any) -> Any:
        with lock:
            return function(*arguments, **options)

    return locked


runner.submit = _exclusive(runner.submit, threading.RLock())
# A stream's state is never read half way through its commit.
write.commit, write.get = _exclusive(write.commit, _lock), _exclusive(write.get, _lock)
cli.main()
