"""BigQuery's documented faults, most of which come with a status that looks final."""

import pytest

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.data import GoogleData
from scoreloop.adapters.google.tables import query_batches
from scoreloop.controls import Contested, Declined
from scoreloop.core.errors import BadInput, Unavailable
from scoreloop.core.source_config import Query
from tests.services.conftest import fault

TABLE = {"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "t"}, "type": "TABLE"}


def ended(call, reason=None):
    failure = {"errorResult": {"reason": reason, "message": reason}} if reason else {}
    return 200, call.json | {
        "status": {"state": "DONE", **failure},
        "statistics": {"query": {"statementType": "SELECT"}},
    }


def query(rest, say):
    rest.say = lambda call: ended(call) if call.json["configuration"].get("dryRun") else say(call)
    query_batches(Clients("p"), Query(sql="SELECT 1", max_gigabytes=2), lambda tables: None)


def snapshot(rest, say):
    rest.say = lambda call: (200, TABLE) if "/tables/" in call.path else say(call)
    return GoogleData(Clients("p")).copy("bq://p.d.t", None, "a1")


@pytest.mark.parametrize(
    ("reason", "error"),
    [
        ("tableUnavailable", Unavailable),
        ("quotaExceeded", Unavailable),
        ("stopped", Unavailable),
        ("bytesBilledLimitExceeded", BadInput),
        ("invalidQuery", BadInput),
        ("accessDenied", BadInput),
    ],
)
def test_a_failed_query_is_rejected_only_if_it_would_fail_again(rest, reason, error):
    with pytest.raises(error, match=reason):
        query(rest, lambda call: ended(call, reason))


def test_a_query_is_capped_in_bytes_and_ends_within_a_delivery(rest):
    with pytest.raises(Unavailable):
        query(rest, lambda call: fault(400, "jobBackendError"))
    _rehearsal, settings = (call.json["configuration"] for call in rest.calls)
    assert (settings["query"]["maximumBytesBilled"], int(settings["jobTimeoutMs"]) < 600_000) == ("2000000000", True)


def test_a_snapshot_is_not_reported_on_the_word_of_a_job_that_was_sent_twice(rest):
    answers = iter([None, fault(409, "duplicate")])
    with pytest.raises(Unavailable):
        snapshot(rest, lambda call: next(answers))
    assert [call.method for call in rest.calls] == ["GET", "POST"]


@pytest.mark.parametrize("reason", [None, "duplicate"])
def test_a_snapshot_that_is_made_or_is_there_already(rest, reason):
    assert snapshot(rest, lambda call: ended(call, reason)) == "bq://p.d.t_quarantined_a1"


@pytest.mark.parametrize(
    ("reason", "error"), [("quotaExceeded", Contested), ("rateLimitExceeded", Contested), ("accessDenied", Declined)]
)
def test_a_snapshot_waits_for_quota(rest, reason, error):
    with pytest.raises(error, match=reason):
        snapshot(rest, lambda call: fault(403, reason))
