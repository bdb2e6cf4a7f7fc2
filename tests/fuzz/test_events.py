"""Each message is handled without an error, which would bring it back, and each request leaves one result."""

import base64
import json
import math
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.test import EnvironBuilder

from scoreloop.core.errors import BadInput
from scoreloop.core.logs import logger
from scoreloop.core.messages import Delivery
from scoreloop.core.topology import Topic
from scoreloop.remedies.alerts import handle_alert
from scoreloop.state.actions import Action
from tests.fuzz.mutations import as_json, examples, reshaped
from tests.fuzz.samples import TRAJECTORIES
from tests.support.world import DEPLOYMENT, MemoryStore, World

FILE = f"gs://{DEPLOYMENT.datasets_bucket}/a.csv"
REQUESTS = [
    {"suite": "s", "request_id": "r", "rows": [{"response": "a", "reference": "a"}], "labels": {"v": 1.10}},
    {"dataset": FILE, "generation": 1, "join": [FILE], "join_on": "id", "metrics": ["rouge_1:stem=true"]},
    {"rows": [{"label": 1, "prediction": 0, "score": 0.4}, {"label": 0, "prediction": 0, "score": 0.1}]},
    {"rows": [{"label": 1.5, "prediction": 2}, {"label": 0.5, "prediction": 1}], "baseline": "none"},
    {"suite": "s", "id": "p", "response": "a", "reference": ["a"], "note": {"n": 1}},
]
UPLOAD = {"bucket": DEPLOYMENT.datasets_bucket, "name": "a.csv", "generation": "1"}
INCIDENT = {
    "incident_id": "0.1",
    "state": "open",
    "started_at": 1798891200,
    "severity": "Critical",
    "url": "https://console.cloud.google.com/x",
    "policy_user_labels": {"remedy": "tell"},
    "condition": {"conditionThreshold": {"duration": "60s"}},
    "resource": {"labels": {"endpoint_id": "1", "model_version": "2"}},
    "metric": {"type": "custom.googleapis.com/scoreloop/metric/value", "labels": {"suite": "s", "metric": "m"}},
}
ANOMALY = {
    "modelDeploymentMonitoringJob": "projects/p/locations/l/modelDeploymentMonitoringJobs/1",
    "endTime": "2027-01-02T11:00:00Z",
    "featureAnomalies": [{"featureDisplayName": "age", "deviation": 0.4, "threshold": 0.3}],
}
NOTIFICATIONS = [
    {"version": "1.2", "incident": INCIDENT},
    {"incident": INCIDENT | {"state": "closed", "incident_id": None}},
    {"timestamp": "2027-01-02T12:00:00Z", "jsonPayload": ANOMALY},
    {"resource": {"labels": {"pipeline_job_id": "scoreloop-0a"}}},
]
PUSH = {
    "message": {
        "messageId": "1",
        "publishTime": "0001-01-01T00:00:00.123456789Z",
        "data": base64.b64encode(json.dumps(UPLOAD).encode()).decode(),
        "attributes": {"eventType": "OBJECT_FINALIZE"},
    }
}
ENVELOPES = [
    PUSH,
    {"message": {"message_id": "1", "publish_time": "9999-12-31T23:59:59+00:00", "attributes": {"objectId": "a"}}},
    {"specversion": "1.0", "id": "1", "data": PUSH},
    {"specversion": "1.0", "id": "1", "type": "google.cloud.storage.object.v1.finalized", "data": UPLOAD},
]
OF_ANSWERS = "entity_f1 token_f1 json_valid contains tool_call_valid tool_parameter_kv_match trajectory_recall"
SCORING = (Topic.UPLOADS, Topic.REQUESTS, Topic.SHARDS, Topic.FINISH, Topic.TICKS)


def new_world():
    tell = {"action": "notify", "monitoring_jobs": [ANOMALY["modelDeploymentMonitoringJob"]]}
    world = World(Path(mkdtemp(dir=".")), store=MemoryStore(), suites={"s": {}}, remedies={"tell": tell})
    world.bucket.objects[FILE] = 1, b"id,response,reference\n1,a,a\n"
    return world


@examples(50)
@given(as_json(st.sampled_from(REQUESTS)))
def test_any_request_is_scored_or_rejected_once(server, data):
    world = new_world()
    world.request(data)
    if not world.drain(SCORING).results():
        world.tick(minutes=2)
    [result] = world.results()
    assert result.status in ("completed", "superseded") or (result.status == "rejected" and result.reason)
    assert all(one.value is None or math.isfinite(one.value) for one in result.metrics.values())


@examples(25)
@given(st.lists(reshaped(st.sampled_from([*TRAJECTORIES, ["B-x", "I-x"], {"name": ["Ann"]}])), min_size=2, max_size=2))
def test_any_answer_is_scored_in_range_or_fails_its_row(sides):
    made, expected = map(json.dumps, sides)
    row = {"response": made, "reference": expected, "predicted_trajectory": made, "reference_trajectory": expected}
    world = new_world()
    world.request({"rows": [row, dict.fromkeys(row, '["f"]')], "metrics": OF_ANSWERS.split()})
    [result] = world.drain(SCORING).results()
    assert result.status == "completed"
    assert all(0 <= one.value <= 1 for one in result.metrics.values() if one.value is not None)
    assert len(world.stored("row")) == 2


@examples(60)
@given(as_json(st.just(UPLOAD)))
def test_any_upload_leads_to_one_run_at_most(data):
    world = new_world()
    world.send(Topic.UPLOADS, data)
    requests = [one for one in world.drain(SCORING).published if one.topic == Topic.REQUESTS]
    assert len(world.results()) == len(requests) <= 1


@examples(200)
@given(as_json(st.sampled_from(NOTIFICATIONS)))
def test_any_notification_is_dropped_or_opens_an_action_that_can_be_read_back(data):
    world = new_world()
    try:
        reading = handle_alert(world.handlers.ports, world.handlers.config, Delivery("1", data))
    except BadInput:
        assert not world.store.objects
        return
    for action in reading.actions:
        assert Action.model_validate_json(action.to_bytes()) == action
        assert action.cause.at <= world.time


@pytest.fixture
def http(monkeypatch):
    """Importing it sends the log to standard output, which other tests do not expect."""
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, [] if name == "handlers" else getattr(logger, name))
    from scoreloop.wiring import http

    return http


@examples(150)
@given(as_json(st.sampled_from(ENVELOPES)))
def test_any_envelope_is_handled_or_refused(http, data):
    world = new_world()
    with patch.object(http, "_handlers", lambda: world.handlers):
        _, status = http.serve(Topic.UPLOADS, EnvironBuilder(method="POST", data=data).get_request())
    assert status == 204 or (status == 400 and not world.bus.waiting)
    assert all(message.to_bytes() for message in world.bus.waiting)


@pytest.mark.parametrize(
    "message", [{"messageId": "\ud800"}, {"messageId": "1", "publishTime": "0001-01-01T00:00:00+01:00"}]
)
def test_an_envelope_that_could_not_be_passed_on_is_refused(http, message):
    request = EnvironBuilder(method="POST", data=json.dumps({"message": message})).get_request()
    with patch.object(http, "_handlers", lambda: new_world().handlers):
        assert http.serve(Topic.UPLOADS, request)[1] == 400
