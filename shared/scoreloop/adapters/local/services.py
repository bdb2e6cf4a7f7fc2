"""The small ports of a laptop."""

from collections import deque
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path

from scoreloop.core.errors import BadInput
from scoreloop.core.messages import Message
from scoreloop.ports import Point


class QueueBus:
    def __init__(self) -> None:
        self.waiting: deque[Message] = deque()

    def publish(self, messages: Sequence[Message]) -> None:
        self.waiting.extend(messages)


class LocalFiles:
    def open(self, uri: str, generation: int | None) -> BufferedReader:
        if "://" in uri:
            raise BadInput(f"{uri}: not a local file; `scoreloop submit` scores gs:// objects in the cloud")
        try:
            return Path(uri).expanduser().open("rb")
        except OSError as error:
            raise BadInput(f"{uri}: {error.strerror}") from None


class NoMonitor:
    """A laptop has no dashboards or alert policies to feed."""

    def write(self, points: Sequence[Point]) -> None:
        pass
