"""Input at each stated limit, and far past it. A command that outgrows its memory or its time fails the test."""

import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from scoreloop import BadInput, evaluate
from scoreloop.core.topology import Topic
from tests.fuzz.capped import capped
from tests.fuzz.files import WORKBOOK, as_parquet, as_zip
from tests.support.model_server import Say, verdict
from tests.support.world import World

MIB = 2**20
ROW = {"prompt": "Why?", "response": "a"}


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def rows(*some):
    return saved("a.jsonl", "\n".join(map(json.dumps, some)))


def nested(levels):
    return '{"response": "a", "x": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


def gzipped(name, start, piece, mebibytes):
    return saved(name, gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * mebibytes)


def wide(count):
    return saved("a.csv", ",".join(["response", *map(str, range(1, count))]) + "\n" + ",".join("a" * count))


def document(mebibytes):
    return saved("a.json", json.dumps({"rows": [{"response": "a" * (MIB // 8 - 20)}] * (8 * mebibytes)}))


def parquet(**columns):
    return saved("a.parquet", as_parquet(pa.table(columns), store_schema=False, write_statistics=False))


def sheet(*cells, shared=""):
    """Each cell is its column, its line and the rest of its tag."""
    every = [("A", 1, 't="inlineStr"><is><t>response</t></is>'), ("A", 2, "><v>1</v>"), *cells]
    lines = "".join(f'<row r="{line}"><c r="{column}{line}" {rest}</c></row>' for column, line, rest in every)
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{lines}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{shared}</t></si></sst>",
    }
    return saved("a.xlsx", as_zip(WORKBOOK | parts))


def workbook_that_claims(size):
    data = bytearray(as_zip(WORKBOOK))
    entry = data.index(b"PK\x01\x02")
    data[entry + 24 : entry + 28] = size.to_bytes(4, "little")
    return saved("a.xlsx", bytes(data))


def configured(text):
    saved("scoreloop.yaml", text)
    return rows(ROW)


def aliases(levels):
    lists = [f"&a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, levels)]
    return configured(
        f"suites: {{other: {{metrics: [json_schema: {{schema: {{enum: [&a0 x, {', '.join(lists)}]}}}}]}}}}"
    )


def answered(response, metric, count=1):
    row = {"response": response, "reference": '["f"]', "predicted_trajectory": response, "reference_trajectory": "[]"}
    return [rows(*[row] * count), "--metric", metric]


def classes(count):
    return [rows(*({"label": f"c{n}", "prediction": f"c{n}"} for n in range(count))), "--metric", "accuracy"]


def sliced(count):
    return [rows(*(ROW | {"topic": n} for n in range(count))), "--slice", "topic"]


def run(arguments):
    ended = capped("run", *([arguments] if isinstance(arguments, str) else arguments), "--json")
    assert ended.status in (0, 2, 3), ended
    assert ended.mebibytes < 1536
    return ended


def counts(arguments):
    """Of the rows that were scored, and that failed."""
    ended = run(arguments)
    assert ended.status != 2, ended.printed
    [metric] = json.loads(ended.printed)["metrics"].values()
    return metric["scored"], metric["failed"]


INSIDE = {
    "row": (lambda: rows({"response": "a" * (8 * MIB - 200)}), 1),
    "columns": (lambda: wide(10_000), 1),
    "nesting": (lambda: saved("a.jsonl", nested(400)), 1),
    "document": (lambda: document(32), 256),
    "gzip": (lambda: gzipped("a.jsonl.gz", b'{"response": "a"}', b"\n", 255), 1),
    "Parquet dictionary": (lambda: parquet(response=pa.DictionaryArray.from_arrays([0] * 40, ["a" * 2 * MIB])), 40),
    "aliases": (lambda: aliases(4), 1),
    "classes": (lambda: classes(2000), 2000),
    "slices": (lambda: sliced(500), 500),
    "repeats": (lambda: answered("a", "regex:pattern=(a{300}){300}"), 1),
    "unique items": (
        lambda: answered(json.dumps([{"a": n} for n in range(30_000)]), 'json_schema:schema={"uniqueItems":true}'),
        1,
    ),
    "Python's list": (lambda: answered("['a'," + "1," * MIB + "]", "entity_f1"), 1),
    "unclosed quote": (lambda: rows(ROW | {"context": "['" + "\\'" * MIB + "]"}), 1),
    "spaces in a total": (lambda: saved("a.csv", f"id,response\n1,a\nTotal,{' ' * MIB}x\n"), 2),
    "spaces in a call": (lambda: answered(f"Action: f\nAction Input: a{' ' * MIB}b", "trajectory_exact_match"), 1),
}
PAST = {
    "row": (lambda: rows({"response": "a" * (8 * MIB + 1)}), "row 1: the row is over the limit of 8 MiB"),
    "cell": (lambda: saved("a.csv", "response\n" + "a" * (8 * MIB + 1)), "line 2: the row is over the limit"),
    "line": (lambda: saved("a.csv", "response\n" + "a" * 33 * MIB), "line 2: the row is over the limit"),
    "row of many lines": (lambda: saved("a.csv", "response\n" + f'"{"a" * 999}\n",' * 34_000), "the row is over"),
    "columns": (lambda: wide(10_001), "over the limit of 10,000 columns"),
    "separators": (lambda: gzipped("a.csv.gz", b"response", b",", 30), "over the limit of 10,000 columns"),
    "keys": (lambda: rows(dict.fromkeys(range(200_000), 1)), "over the limit of 10,000 columns"),
    "nesting": (lambda: saved("a.jsonl", nested(401)), "row 1: nested too deeply; the limit is 400 levels"),
    "nesting, far": (lambda: saved("a.jsonl", nested(10**6)), "line 1: nested too deeply; the limit is 400 levels"),
    "document": (lambda: document(34), "one object of over 32 MiB"),
    "gzip": (lambda: gzipped("a.jsonl.gz", b"", b"{}\n", 257), "over the limit: 256 MiB and 200 times its size"),
    "Parquet list": (
        lambda: parquet(response=["a"], x=pa.ListArray.from_arrays([0, 5 * MIB], np.zeros(5 * MIB, np.int8))),
        "the row is over the limit",
    ),
    "workbook": (lambda: workbook_that_claims(2**30), "over the limit of 1 GiB"),
    "cells": (lambda: sheet(("Z", 10**6, "><v>1</v>")), "over the limit of 25,000,000 cells"),
    "shared text": (
        lambda: sheet(*(("A", line, 't="s"><v>0</v>') for line in range(3, 35_000)), shared="a" * 32_000),
        "with each cell's text written out",
    ),
    "config": (lambda: configured("# a\n" * (MIB // 4 + 1)), "scoreloop.yaml: over the limit of 1 MiB"),
    "aliases": (lambda: aliases(12), "over the limit of 1 MiB, with its aliases written out"),
    "alias in itself": (lambda: configured("suites: &a [*a]"), "nested over 100 levels deep"),
    "gate": (lambda: [rows(ROW), "--gate", f"a>{'1' * 19_990}x"], "cannot read the gate"),
    "classes": (lambda: classes(2001), "over the limit of 2,000 classes"),
    "slices": (lambda: sliced(501), "has over 500 values"),
    "repeats": (lambda: answered("a", "regex:pattern=((a{999}){999}){999}"), "over the limit of 100,000 parts"),
    "groups": (lambda: answered("a", f"regex:pattern={'(' * 5000}{')' * 5000}"), "nested too deeply"),
}
UNCHECKABLE = {
    "regex": ("a" * 99 + "!", "regex:pattern=^(a|aa)+$"),
    "schema's pattern": (f'"{"a" * 99}!"', 'json_schema:schema={"pattern": "^(a|aa)+$"}'),
    "schema's branches": (
        "[" * 60 + "1" + "]" * 60,
        'json_schema:schema={"type": "array", "anyOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}',
    ),
    "JSON": ("[" * MIB, "json_valid"),
    "entities": ('{"a":' * 600 + "1" + "}" * 600, "entity_f1"),
    "actions": ("Action: f\n" * 100_000 + " Action Input:", "trajectory_exact_match"),
}


@pytest.mark.parametrize("name", INSIDE)
def test_input_inside_a_limit_is_scored(name):
    make, count = INSIDE[name]
    assert counts(make()) == (count, 0)


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused(name):
    make, cause = PAST[name]
    ended = run(make())
    assert (ended.status, cause in ended.printed) == (2, True), ended.printed


@pytest.mark.parametrize("name", UNCHECKABLE)
def test_an_answer_that_cannot_be_checked_in_time_fails_its_row(name):
    assert counts(answered(*UNCHECKABLE[name])) == (0, 1)


def test_a_slow_pattern_cannot_take_its_time_on_every_row(monkeypatch):
    monkeypatch.setattr("scoreloop.metrics.formats._PATIENCE", 0)
    answers = [{"response": "a" * 99 + "!"}] * 10 + [{"response": "aa"}]
    monkeypatch.setattr("scoreloop.metrics.formats._SECONDS", 10**6)
    metric = evaluate(answers, "regex:pattern=^(a|aa)+$").metrics["regex"]
    assert (metric.value, metric.scored, metric.failed) == (1, 1, 10)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (lambda: verdict(4, "a" * 31 * MIB), (1, 0)),
        (lambda: verdict(4, "a" * 32 * MIB), (0, 1)),
        (lambda: "```json" + "\n" * MIB + "{", (0, 1)),
        (lambda: '{"score": ' + "[" * MIB, (0, 1)),
        (lambda: Say(status=400, body={"error": {"message": "a " * 8 * MIB}}), (0, 1)),
    ],
    ids=["inside", "past", "blank lines", "nesting", "complaint"],
)
def test_a_judges_reply(server, reply, expected):
    server.say = lambda call: reply()
    assert counts([rows(ROW), "--metric", "coherence", "--judge", "m", "--judge-url", f"{server.url}/v1"]) == expected


@pytest.mark.parametrize(("size", "expected"), [(4 * MIB - 500, (1, 0)), (4 * MIB, (0, 1))])
def test_a_candidates_answer(server, size, expected):
    server.say = lambda call: "a" * size
    arguments = [rows(ROW), "--metric", "non_empty", "--candidate", "m", "--candidate-url", f"{server.url}/v1"]
    assert counts(arguments) == expected


@pytest.mark.parametrize(("metric", "role", "most"), [("rubric", "rubrics", 50), ("context_precision", "context", 200)])
def test_the_items_of_a_judged_row(server, metric, role, most):
    some = [ROW | {role: [f"Is it {n}?" for n in range(count)]} for count in (most, most + 1)]
    assert counts([rows(*some), "--metric", metric, "--judge", "m", "--judge-url", f"{server.url}/v1"]) == (1, 1)


def test_the_size_of_a_picture(server):
    for name, size in (("inside.png", 15 * MIB), ("past.png", 15 * MIB + 1)):
        saved(name, bytes(size))
    some = rows(ROW | {"response": "inside.png"}, ROW | {"response": "past.png"})
    assert counts([some, "--metric", "gecko", "--judge", "m", "--judge-url", f"{server.url}/v1"]) == (1, 1)


def test_a_joined_file_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr("scoreloop.datasets.combining.MOST_JOINED_ROWS", 2)
    with pytest.raises(BadInput, match="over the limit of 2 rows for a joined file"):
        evaluate([ROW | {"id": 1}], join=saved("b.csv", "id,x\n1,a\n2,a\n3,a\n"))


def test_a_pair_that_is_too_deep_is_rejected_and_its_window_still_closes(tmp_path):
    world = World(tmp_path)
    for levels in (400, 401, *range(900, 1000, 5)):
        world.request(nested(levels).encode())
    world.drain([Topic.REQUESTS, Topic.FINISH]).tick(minutes=2)
    assert sorted(result.status for result in world.results()) == ["completed", *["rejected"] * 21]
    assert len(world.stored("row")) == 1
