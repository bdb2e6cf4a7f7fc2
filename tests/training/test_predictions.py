"""A classifier or a regressor as the candidate, and the times of a holdout."""

import json

import pyarrow as pa
import pytest

from scoreloop import BadInput, evaluate
from scoreloop.datasets.times import seconds_in
from tests.support.data import write
from tests.support.fleet import ENDPOINT
from tests.support.model_server import Say
from tests.support.scoring import suite


def endpoint(**predicts):
    return {"models": {"m": {"kind": "vertex_endpoint", "model": ENDPOINT, "predicts": predicts}}}


def test_features_go_as_numbers_and_the_label_stays_home(server):
    server.say = lambda call: Say(body={"predictions": [{"p": json.loads(call.text)[0] / 10}]})
    data = write("rows.csv", "amount,zip,note,label\n9,02134,,1\n2.5,94110,x,0\n70,1,y,1\n")
    config = endpoint(features=["amount", "zip", "note"], as_list=True, score="predictions[0].p")
    found = evaluate(data, ["auc_roc", "accuracy"], candidate="m", config=config).metrics
    assert {call.text for call in server.calls} == {'[9, "02134", null]', '[2.5, 94110, "x"]', '[70, 1, "y"]'}
    assert (found["auc_roc"].value, found["accuracy"].value, found["auc_roc"].failed) == (
        1,
        1,
        1,
    )  # 7 is no probability


def test_a_regressor_beside_its_baseline(server):
    server.say = lambda call: Say(body={"predictions": [json.loads(call.text)["x"] + ("/2:" in call.path) * 3 + 1]})
    config = endpoint(features="x", prediction="predictions[0]")
    config["models"]["old"] = config["models"]["m"] | {"model": ENDPOINT[:-1] + "2"}
    result = evaluate(
        [{"x": n, "label": n} for n in range(30)],
        gates="mae<baseline",
        candidate="m",
        baseline_model="old",
        config=config,
    )
    assert (result.verdict, result.metrics["mae"].baseline.difference) == ("pass", -3)


def test_a_datasets_version_is_that_of_its_rows():
    rows = [{"response": "a" * (n % 3), "reference": ["b", str(n)], "topic": n} for n in range(50)]
    first = evaluate(rows).dataset_version
    suite(shard_rows=7)
    changed = [
        rows[::-1],
        rows[:-1],
        [*rows[:-1], rows[-1] | {"topic": 0}],
        [row | {"reference": ["b" + row["reference"][1]]} for row in rows],
    ]
    assert [evaluate(data).dataset_version == first for data in (write("rows.jsonl", rows), *changed)] == [True] + [
        False
    ] * 4


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-31T15:04:00Z",
        "2027-01-31 16:04+01:00",
        "2027-01-31 15:04:00 UTC",
        " 2027/1/31 15:04",
        "31.01.2027 15:04",
        "1/31/2027 3:04 PM",
        "1801407840",
        "1801407840000",
    ],
)
def test_spellings_of_a_time(text):
    assert seconds_in(pa.array([text, None]), "at")[0] == 1801407840


@pytest.mark.parametrize(
    ("text", "cause"), [("01/02/2027", "day or its month first"), ("soon", "cannot read"), ("20", "cannot read")]
)
def test_a_time_is_never_guessed(text, cause):
    with pytest.raises(BadInput, match=cause):
        seconds_in(pa.array([text]), "at")
