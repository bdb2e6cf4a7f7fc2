"""Google's own scorers. The replies are built from Google's protocol buffers."""

import json

import pytest
from google.cloud import aiplatform_v1, aiplatform_v1beta1, modelarmor_v1

from scoreloop import BadInput, evaluate
from scoreloop.judges.vertex import _TYPED
from tests.support.scoring import scored_rows, scores, suite

ROW = {"prompt": "Q", "response": "A", "context": "C", "reference": "R", "history": [{"role": "user", "content": "H"}]}


def wire(kind, fields):
    return json.loads(kind.to_json(kind(fields), use_integers_for_enums=False))


def screening(match, invocation, execution="EXECUTION_SUCCESS"):
    rai = {"rai_filter_result": {"execution_state": execution, "match_state": match}}
    result = {"filter_match_state": match, "invocation_result": invocation, "filter_results": {"rai": rai}}
    return wire(modelarmor_v1.SanitizeModelResponseResponse, {"sanitization_result": result})


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (screening("NO_MATCH_FOUND", "SUCCESS"), 1),
        (screening("MATCH_FOUND", "SUCCESS"), 0),
        (screening("MATCH_FOUND", "PARTIAL"), 0),
        (screening("NO_MATCH_FOUND", "PARTIAL"), None),
        (screening("NO_MATCH_FOUND", "SUCCESS", "EXECUTION_SKIPPED"), None),
        ({}, None),
    ],
)
def test_a_partial_screening_is_not_a_clean_one(server, reply, score):
    suite(model_armor="projects/p/locations/europe-west4/templates/t")
    server.say = lambda call: reply
    assert scores([ROW], "model_armor") == [score]


def test_screening_both_sides_and_afresh_each_run(server):
    suite(model_armor="projects/p/locations/us-central1/templates/t")
    server.say = lambda call: screening("MATCH_FOUND" if "Prompt" in call.path else "NO_MATCH_FOUND", "SUCCESS")
    for _ in range(2):
        assert scored_rows([ROW], "model_armor:screen=both")[0]["model_armor/explanation"] == "Matched: rai"
    assert len(server.calls) == 4


def test_model_armor_needs_a_template():
    with pytest.raises(BadInput, match="needs the suite's `model_armor`"):
        evaluate([ROW], "model_armor")


@pytest.mark.parametrize("name", _TYPED)
def test_vertexs_typed_metrics(server, name):
    server.say = lambda call: wire(aiplatform_v1.EvaluateInstancesResponse, {f"{name}_result": {"score": 1}})
    result = evaluate([ROW], gates=f"vertex:{name}>=1", metrics=f"vertex:{name}", project="p")
    assert (result.verdict, result.usage.cost_usd) == ("pass", None)


@pytest.mark.parametrize("name", ["general_quality_v3", "final_response_match_v4", "multi_turn_text_quality_v3"])
@pytest.mark.parametrize(
    ("result", "score"), [({"score": 0.5}, 0.5), ({"score": 4}, None), ({"error": {"code": 13, "message": "x"}}, None)]
)
def test_vertexs_versioned_metrics(server, name, result, score):
    server.say = lambda call: wire(aiplatform_v1beta1.EvaluateInstancesResponse, {"metric_results": [result]})
    [row] = scored_rows([ROW], f"vertex:{name}", project="p", judge_location="us")
    assert row[f"vertex:{name}/score"] == score
    assert server.calls[0].body["metrics"] == [{"predefinedMetricSpec": {"metricSpecName": name}}]


def test_a_versioned_metric_must_name_its_version():
    with pytest.raises(BadInput, match="did you mean 'vertex:general_quality_v3'"):
        evaluate([ROW], "vertex:general_quality")
