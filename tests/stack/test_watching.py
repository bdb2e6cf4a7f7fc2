"""Vertex AI's request-response logs, with their documented columns, in the BigQuery emulator."""

import json

import pytest

from infra.local.stack import DEPLOYMENT
from scoreloop import watch_now
from scoreloop.adapters.google.clients import Clients
from tests.support.cloud import bigquery
from tests.support.fleet import ENDPOINT, HERE, MODEL

pytestmark = pytest.mark.stack
LOGS = f"{DEPLOYMENT.project}.logs"
TIME = "TIMESTAMP_ADD(TIMESTAMP '2026-03-01 00:00:00', INTERVAL n * 18 SECOND) AS logging_time"
ROWS = "FROM UNNEST(GENERATE_ARRAY(0, 399)) AS n"


@pytest.fixture(scope="module", autouse=True)
def _dataset(cloud):
    Clients(DEPLOYMENT.project).bigquery.create_dataset("logs")


def observed(table, suites=None, **watch):
    config = {"watches": {"live": {"source": f"bq://{LOGS}.{table}", "lag_windows": 1} | watch}, "suites": suites or {}}
    readings = watch_now(since="2026-03-01", until="2026-03-01T02:00", config=config, project=DEPLOYMENT.project)
    return [one for reading in readings for one in reading.observations]


def test_an_endpoints_log(vertex):
    other = f"{HERE}/endpoints/2"
    for endpoint, model, slot in ((ENDPOINT, MODEL, "11"), (other, MODEL, "12"), (other, f"{HERE}/models/8", "13")):
        vertex.add_deployed(endpoint, model, "3", slot)
    bigquery(
        f"CREATE TABLE `{LOGS}.predictions` AS SELECT 'e' AS endpoint, {TIME}, "
        "CAST(11 + MOD(n, 4) AS STRING) AS deployed_model_id, CAST(n AS NUMERIC) AS request_id, "
        "[CONCAT('[', CAST(MOD(n, 5) + IF(n < 200, 0, 9) AS STRING), ', 1]'), '[2, 1]'] AS request_payload, "
        f"['0.5', '0.25'] AS response_payload {ROWS}"
    )
    found = observed("predictions", log="endpoint", model=MODEL, endpoints=[ENDPOINT, other], features=["age", "kids"])
    traffic = [(one.model_version, one.rows, one.details["sampled"]) for one in found if one.kind == "traffic"]
    assert traffic == [("3", 100, 200), ("deployed-14", 50, 100)] * 2
    drifted = {one.name: one.alarm for one in found if one.value is not None and one.model_version == "3"}
    assert drifted == {"age": True, "kids": False, "prediction": False}


def test_geminis_log():
    request = json.dumps({"contents": [{"role": "user", "parts": [{"text": "Where is my parcel today?"}]}]})
    good, bad = (
        json.dumps({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}]})
        for text in ("It is with the courier now.", "I cannot help with that request.")
    )
    bigquery(
        f"CREATE TABLE `{LOGS}.gemini` AS SELECT 'publishers/google/models/gemini-3.8-flash' AS model, {TIME}, "
        f"CAST(n AS NUMERIC) AS request_id, JSON '{request}' AS full_request, "
        f"IF(n < 200, JSON '{good}', JSON '{bad}') AS full_response, "
        f"""IF(n < 200, JSON '{{"request_latency": 120.5}}', JSON '{{"request_latency": 900}}') AS metadata {ROWS}"""
    )
    fast = {"column": "metadata.request_latency", "at_most": 300, "target": 0.95}
    suites = {"live": {"production": True, "metrics": ["non_empty"]}}
    found = observed("gemini", suites, log="gemini", sample_rows=50, suite="live", objectives={"fast": fast})
    assert {one.model_version for one in found} == {"gemini-3.8-flash"}
    objectives = [(one.rows, one.value, one.details["percentile"]) for one in found if one.kind == "objective"]
    assert objectives == [(200, 1, 120.5), (200, 0, 900)]
    assert [(one.rows, one.details["metrics"]["non_empty"]) for one in found if one.kind == "run"] == [(50, 1)] * 2
    alarms = {one.name for one in found if one.kind == "drift" and one.alarm}
    assert alarms == {"response.refusal", "response.length", "latency_ms"}
