"""One plain case for each kind of fault that the properties beside this file look for."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

from scoreloop import BadInput, evaluate
from scoreloop.catalog import Catalog
from scoreloop.core.nested import found_at, parsed
from scoreloop.core.transcripts import calls_in
from scoreloop.core.yaml_file import read_yaml
from scoreloop.datasets.times import time_in
from scoreloop.stats.gates import parse_gate
from tests.fuzz.files import WORKBOOK, as_parquet, as_zip
from tests.support.model_server import Say, verdict
from tests.support.scoring import scores


@pytest.mark.parametrize("text", ["mae<1e999", "mae<baseline+1e999", "mae<1 per ''"])
def test_a_gate_with_no_real_bar_or_column_is_refused(text):
    with pytest.raises(BadInput, match="cannot read the gate"):
        parse_gate(text)


@pytest.mark.parametrize("text", ["9999-12-31T23:59-01:00", "2027-01-31 25:00 PM", "2027-01-31 13:00 AM"])
def test_a_time_that_does_not_exist_is_refused(text):
    with pytest.raises(BadInput, match="cannot read the time"):
        time_in(text, "--since")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: !!int {b: c}", "line 1: expected a scalar node"),
        ("a: !!set b", "line 1: expected a mapping node"),
        ('\na: "\\U99999999"', "line 2: an escape spells no character"),
        ('a: "\\ud800"', "line 1: an escape spells no character"),
        ("a: \x1b", r"the control character U\+001B"),
    ],
)
def test_odd_yaml_is_refused(text, cause):
    Path("a.yaml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_yaml(Path("a.yaml"))


def test_a_config_written_as_json_keeps_its_emoji():
    Path("a.yaml").write_text(json.dumps({"a": "😀"}))
    assert read_yaml(Path("a.yaml")) == {"a": "😀"}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"items": {"$ref": "#/$defs/gone"}}, r"refers to '#/\$defs/gone', which it does not have"),
        ({"$ref": "#/own/a", "own": {"a": {"$ref": "#/gone"}}}, "refers to '#/gone'"),
        ({"$ref": "\ud800"}, "nothing is fetched"),
        ({"multipleOf": float("nan")}, "NaN is not a number"),
        ({"type": "string", "$ref": "#/type"}, "not a JSON schema"),
        ({"$schema": 2}, "not a JSON schema"),
        (json.loads('{"not":' * 400 + "{}" + "}" * 400), "nested too deeply"),
    ],
)
def test_a_schema_that_could_not_be_followed_is_refused(schema, cause):
    with pytest.raises(BadInput, match=cause):
        Catalog({}).parse(f"json_schema:schema={json.dumps(schema)}")


def test_a_number_too_large_to_divide_fails_its_row():
    answers = [{"response": text} for text in ("9" * 400, "1.5", "1.2")]
    assert scores(answers, 'json_schema:schema={"multipleOf": 0.5}') == [None, 1, 0]


def test_misshapen_calls():
    assert calls_in([{"function": {"name": ["f"]}}, {"tool": [1], "name": "g"}]) == [
        {"tool_name": "g", "tool_input": {}}
    ]
    assert calls_in([{"type": "constructor", "id": 7, "kwargs": {}}]) == []
    assert calls_in("Action: None\nThought: or\nAction: f\nAction Input: 1") == [{"tool_name": "f", "tool_input": "1"}]


def test_numbers_that_python_cannot_hold_are_text():
    assert parsed(text := f"[{'9' * 400}+1j]") == text
    assert found_at({"a": [1]}, f"a[{'9' * 5000}]") is None


def test_a_remark_may_end_a_file_or_cross_a_block(monkeypatch):
    monkeypatch.setattr("scoreloop.datasets.json_rows.BLOCK_BYTES", 2)
    Path("a.jsonl").write_text('{"response": "a"}\n// a long remark\n{"response": ""}\n# the end')
    assert scores("a.jsonl", "non_empty") == [1, 0]


def plain_parquet(**columns):
    return as_parquet(pa.table(columns), compression="none", store_schema=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (plain_parquet(response=["abc"]).replace(b"abc", b"a\xffc"), "damaged"),
        (plain_parquet(response=["abc"]).replace(b"response", b"respons\xff"), "damaged"),
        (plain_parquet(response=["a"], end=pa.array([2**31 - 1], pa.date32())), "the column 'end' has a value"),
        (as_zip(WORKBOOK)[:-6] + b"\xff\xff\x00\x00\x00\x00", "no xlsx workbook, or is damaged"),
    ],
    ids=["text", "name", "date", "offset"],
)
def test_a_damaged_file_is_refused(content, cause):
    Path("data").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        evaluate("data")


@pytest.mark.parametrize("count", [-5, 1e300])
def test_a_count_of_tokens_that_cannot_be_true_is_left_out(server, count):
    server.say = lambda call: Say(verdict(4), tokens=(100, count, count))
    result = evaluate([{"prompt": "Why?", "response": "a"}], "coherence", **server.as_judge)
    assert (result.metrics["coherence"].value, result.usage.output_tokens, result.usage.cost_usd) == (4, 0, None)
