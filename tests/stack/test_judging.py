"""The functions calling models."""

import json
import time

import pytest

from infra.local.stack import DEPLOYMENT
from scoreloop.core.messages import run_id_of_request
from tests.support.cloud import bigquery, eventually, publish, result_of, upload
from tests.support.data import close, jsonl
from tests.support.model_server import Say, by_schema, verdict

pytestmark = pytest.mark.stack


@pytest.fixture
def models(stack):
    stack.models.calls.clear()
    yield stack.models
    stack.models.say, stack.relay.disorderly = by_schema, False


def test_generated_answers_judgments_and_cost_reach_bigquery(stack, models):
    rows = [{"prompt": "Private question", "context": ["a", "b"], "baseline_model_response": "old"}]
    result = result_of(upload("duel/a.jsonl", jsonl(rows)))
    where = f"WHERE run_id = '{result.run_id}'"
    [response] = bigquery(f"SELECT * FROM responses {where}")
    assert (response["response"], response["cut_off"]) == ("You said: Private question", False)
    assert 0 < response["first_token_seconds"] < response["latency_seconds"]
    [judgment] = bigquery(f"SELECT inference_context, response_a, choice, confidence FROM judgments {where}")
    assert judgment == {"inference_context": "a\n\nb", "response_a": "old", "choice": "TIE", "confidence": 1}
    [rubric] = bigquery(f"SELECT details FROM scores {where} AND metric = 'rubric'")
    assert len(json.loads(rubric["details"])["checks"]) == 2
    [run] = bigquery(f"SELECT calls, input_tokens, cost_usd FROM runs {where}")
    assert run == {"calls": 5, "input_tokens": 500, "cost_usd": close((4 * (30 + 50) + 150 + 150) / 1e6)}

    again = result_of(upload("duel/a.jsonl", jsonl(rows))).usage
    assert (again.calls, again.cached) == (1, 4)
    assert "Private" not in stack.logs()


def test_doubled_shards_and_a_kill_repay_only_a_few_seconds_calls(stack, models):
    models.say, stack.relay.disorderly = lambda call: Say(verdict(4), delay=0.15), True
    stack.relay.on_delivery = lambda port: None
    publish({"suite": "judged", "request_id": "killed", "rows": [{"response": str(n)} for n in range(400)]})
    eventually(lambda: len(models.calls) > 250)
    scorer = stack.functions["score_shard"]
    scorer.kill()
    killed_at = time.monotonic()
    scorer.start()

    result = result_of(run_id_of_request("judged", "killed"))
    assert result.metrics["coherence"].scored == 400
    first_asked = {call.text: call.at for call in reversed(models.calls)}
    repeats = [call for call in models.calls if call.at != first_asked[call.text]]
    assert all(killed_at - 5 < first_asked[call.text] < killed_at + 1 for call in repeats)
    assert bigquery(f"SELECT COUNT(*) AS n FROM responses WHERE run_id = '{result.run_id}'") == [{"n": 400}]
    print(f"{len(repeats)} calls repeated; {result.usage.calls} of {len(models.calls)} counted")


def test_a_pinned_baseline_a_calibration_and_waves(stack, models, cli):
    models.say = lambda call: verdict(1 + int(call.block("response")) % 5)
    rows = [{"id": n, "response": str(n), "human_label": 1 + n % 5} for n in range(1000, 1300)]
    publish({"suite": "judged", "request_id": "first", "rows": rows})
    first, project = result_of(run_id_of_request("judged", "first")).run_id, f"--project={DEPLOYMENT.project}"
    assert (
        cli("baseline", "set", first, "--suite=early", project).status == cli("calibrate", first, project).status == 0
    )

    result = result_of(upload("early/b.jsonl", jsonl(rows[::-1])))
    assert (result.verdict, result.stopped_early, result.baseline.source) == ("pass", True, first)
    assert result.metrics["coherence"].calibration.calibrated
    which = f"run_id = '{result.run_id}' AND metric = 'coherence'"
    counts = bigquery(f"SELECT status, COUNT(*) AS n FROM scores WHERE {which} GROUP BY 1 ORDER BY 1")
    assert [row["n"] for row in counts] == [result.rows_judged, 300 - result.rows_judged]
    assert (
        cli("compare", first, result.run_id, project, "--json").json["metrics"]["coherence"]["baseline"]["difference"]
        == 0
    )
