"""Pub/Sub as the bus. Publishing is synchronous, because a function has no processor once it has replied."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from scoreloop.adapters.google.clients import Clients, calling, patiently
from scoreloop.core.messages import Message
from scoreloop.core.topology import Deployment

# A request takes 1,000 messages and 10 MB.
_MOST_MESSAGES = 1000
_MOST_BYTES = 9_000_000


class PubSubBus:
    def __init__(self, clients: Clients, deployment: Deployment) -> None:
        self._clients, self._deployment = clients, deployment

    def publish(self, messages: Sequence[Message]) -> None:
        with calling("Pub/Sub"):
            for topic, of_topic in groupby(messages, lambda message: message.topic):
                for batch in _batches(of_topic):
                    self._clients.publisher.publish(
                        topic=self._deployment.topic_path(topic),
                        messages=[{"data": message.data, "attributes": message.attributes} for message in batch],
                        **patiently(),
                    )


def _batches(messages: Iterator[Message]) -> Iterator[list[Message]]:
    batch: list[Message] = []
    size = 0
    for message in messages:
        size += len(message.data)
        if batch and (len(batch) == _MOST_MESSAGES or size > _MOST_BYTES):
            yield batch
            batch, size = [], len(message.data)
        batch.append(message)
    yield batch
