"""A server that we did not write, with a real model: llama.cpp and SmolLM2. This tests the protocol, not the model."""

import gzip
import json
from itertools import islice

import pytest

from infra.local.real_model import MODEL, serving
from scoreloop import Unavailable, evaluate
from tests.support.data import public, read_jsonl, write

pytestmark = pytest.mark.real_model
KEY = "a-key-for-this-test"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("llama"), KEY) as base_url:
        yield base_url


@pytest.fixture
def rows(monkeypatch):
    for part in ("JUDGE", "CANDIDATE"):
        monkeypatch.setenv(f"SCORELOOP_{part}_API_KEY", KEY)
    with gzip.open(public("groundedness/begin_wow_test.jsonl.gz")) as file:
        return [json.loads(line) for line in islice(file, 0, 3600, 100)]


def test_it_judges_real_rows_at_default_settings(url, rows, cli):
    command = [
        "run",
        write("a.jsonl", rows),
        "--metric=groundedness",
        f"--judge={MODEL}",
        f"--judge-url={url}",
        "--json",
    ]
    result = cli(*command).json
    summary = result["metrics"]["groundedness"]
    print(summary, result["usage"])
    assert summary["scored"] + summary["failed"] == len(rows) == 36
    assert summary["scored"] >= 30
    assert result["usage"]["input_tokens"] > 100 * summary["scored"]


def test_it_answers_as_a_stream(url, rows):
    model = {
        "kind": "openai",
        "model": MODEL,
        "url": url,
        "api_key_env": "SCORELOOP_CANDIDATE_API_KEY",
        "max_output_tokens": 8,
    }
    prompts = [{"prompt": "Tell me a long story."}, {"prompt": "word " * 6000}]
    result = evaluate(prompts, candidate="m", config={"models": {"m": model}}, rows_out="o.jsonl")
    story, too_long = read_jsonl("o.jsonl")
    assert (story["cut_off"], result.usage.output_tokens) == (True, 8)
    assert 0 < story["first_token_seconds"] < story["latency_seconds"]
    assert "exceeds the available context size" in too_long["generation_error"]


def test_a_wrong_key_stops_the_run(url, rows, monkeypatch):
    monkeypatch.setenv("SCORELOOP_JUDGE_API_KEY", "another-key")
    with pytest.raises(Unavailable, match="HTTP 401"):
        evaluate(rows, "groundedness", judge=MODEL, judge_url=url)
