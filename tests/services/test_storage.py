"""Cloud Storage takes one write a second to a name, and may answer more with 429."""

import pytest

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.pointers import PointerTraffic
from scoreloop.adapters.google.storage import BucketStore
from scoreloop.controls import Contested
from tests.services.conftest import fault

TOO_SOON = fault(429, "rateLimitExceeded")


@pytest.mark.parametrize(
    ("write", "then", "returned"),
    [
        (lambda store: store.create("key", b""), (200, {"crc32c": "AAAAAA=="}), True),
        (lambda store: store.create("key", b""), fault(412, "conditionNotMet"), False),
        (lambda store: store.replace("key", b""), (200, {"crc32c": "AAAAAA=="}), None),
        (lambda store: store.delete("key"), (200, {}), None),
    ],
)
def test_the_store_waits_its_turn(rest, write, then, returned):
    answers = iter([TOO_SOON, then])
    rest.say = lambda call: next(answers)
    assert (write(BucketStore(Clients("p"), "state")), len(rest.calls)) == (returned, 2)


def test_a_pointer_is_written_again_only_by_the_ledger(rest):
    rest.say = lambda call: TOO_SOON
    with pytest.raises(Contested):
        PointerTraffic(Clients("p"), "gs://app/model").write({"v2": 100}, "1", "a1")
    assert len(rest.calls) == 1
