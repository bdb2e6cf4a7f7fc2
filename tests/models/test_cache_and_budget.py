import subprocess
import sys
import time
from pathlib import Path

import pytest

from scoreloop import BadInput, evaluate
from tests.support.cloud import eventually
from tests.support.data import close, write
from tests.support.model_server import Say, refusal, verdict
from tests.support.scoring import suite

PRICES = {"prices": {"small": {"input": 10, "output": 10}}}
COST = 120 * 10e-6


def rows(number):
    return [{"response": str(n)} for n in range(number)]


def test_a_rerun_is_free_and_a_repeated_row_is_asked_once(server):
    first, second = (evaluate(rows(5) * 2, "coherence", **server.as_judge) for _ in range(2))
    assert [(run.usage.calls, run.usage.cached, run.usage.cost_usd) for run in (first, second)] == [
        (5, 5, None),
        (0, 10, 0),
    ]
    assert (first.metrics, len(server.calls)) == (second.metrics, 5)


@pytest.mark.parametrize(
    ("change", "asked_again"),
    [
        ({"model": "other"}, True),
        ({"version": "2"}, True),
        ({"parameters": {"seed": 1}}, True),
        ({"max_output_tokens": 99}, True),
        ({"timeout_seconds": 5, "price": {"call": 1}}, False),
    ],
)
def test_whatever_can_change_a_reply_is_in_its_key(server, change, asked_again):
    for settings in ({}, change):
        model = {"kind": "openai", "model": "m", "url": f"{server.url}/v1"} | settings
        usage = evaluate(rows(1), "coherence", judge="m", config={"models": {"m": model}}).usage
    assert usage.calls == asked_again


def test_failures_are_not_kept_for_the_next_run(server):
    usual, server.say = server.say, lambda call: Say(finish="blocked")
    evaluate(rows(2), "coherence", **server.as_judge)
    server.say = usual
    assert evaluate(rows(2), "coherence", **server.as_judge).metrics["coherence"].scored == 2


def test_a_killed_run_repeats_only_its_last_seconds(server):
    server.say = lambda call: Say(verdict(5), delay=0.1)
    suite(
        judge="m",
        config={"models": {"m": {"kind": "openai", "model": "m", "url": f"{server.url}/v1", "max_concurrency": 5}}},
    )
    run = subprocess.Popen(
        [sys.executable, "-m", "scoreloop", "run", write("a.jsonl", rows(400)), "--metric=coherence"]
    )
    eventually(lambda: len(server.calls) > 280)
    run.kill()
    run.wait()
    killed_at, before = time.monotonic(), list(server.calls)
    server.say = lambda call: verdict(5)
    assert evaluate("a.jsonl", "coherence").metrics["coherence"].scored == 400
    repeated = {call.text for call in server.calls[len(before) :]}
    assert killed_at - min(call.at for call in before if call.text in repeated) < 4


def test_a_dry_run_counts_calls_and_makes_none(server, cli):
    data = [{"prompt": f"Q{n}", "baseline_model_response": "old"} for n in range(10)]
    options = {
        "metrics": ["coherence", "pairwise_coherence", "rubric"],
        "config": PRICES,
        **server.as_judge,
        **server.as_candidate,
    }
    estimate = evaluate(data, dry_run=True, **options)
    assert (server.calls, Path(".scoreloop").exists()) == ([], False)
    usage = evaluate(data, **options).usage
    assert estimate.calls == usage.calls == 10 * (1 + 1 + 2 + 2)
    assert usage.cost_usd < estimate.most_cost_usd > estimate.cost_usd > 0

    evaluate(rows(3), "coherence", **server.as_judge)
    arguments = [
        "run",
        write("a.jsonl", rows(5)),
        "--metric=coherence",
        "--judge=small",
        f"--judge-url={server.url}/v1",
        "--dry-run",
    ]
    assert cli(*arguments, "--json").json.items() >= {"calls": 2, "cached": 3, "cost_usd": None}.items()
    assert "2 calls and 3 cached" in cli(*arguments).out


@pytest.mark.parametrize("shard_rows", [7, 1000])
def test_a_run_that_reaches_its_budget_keeps_what_it_has(server, shard_rows):
    suite(shard_rows=shard_rows, config=PRICES)
    result = evaluate(rows(200), "coherence", "coherence>=1", budget=0.1, **server.as_judge)
    summary = result.metrics["coherence"]
    assert 0.06 < len(server.calls) * COST <= 0.1
    assert result.usage.cost_usd == close(len(server.calls) * COST)
    assert (summary.scored, summary.scored + summary.unjudged) == (len(server.calls), 200)
    assert result.verdict == "inconclusive"
    assert "the run's budget of $0.1 is used up" in result.reason
    assert evaluate(rows(200), "coherence", budget=1, **server.as_judge).usage.calls == summary.unjudged


def test_the_budget_holds_when_every_reply_is_as_long_as_it_may_be(server):
    server.say = lambda call: Say(verdict(5), tokens=(len(call.text), 0, call.body["max_tokens"]), delay=0.05)
    assert 0.4 < evaluate(rows(200), "coherence", budget=0.5, config=PRICES, **server.as_judge).usage.cost_usd <= 0.5


@pytest.mark.parametrize("say", [Say(verdict(5), tokens=None), refusal(504)], ids=["no counts", "no reply"])
def test_a_call_of_unknown_cost_is_charged_at_its_most(server, say):
    server.say = lambda call: say
    evaluate(rows(200), "coherence", budget=0.1, config=PRICES, **server.as_judge)
    assert len(server.calls) == 3


@pytest.mark.parametrize("limit", [0, 1, 37])
def test_a_cap_on_calls(server, limit):
    result = evaluate(rows(50), ["coherence", "fluency"], max_calls=limit, **server.as_judge)
    assert (len(server.calls), result.verdict) == (limit, "inconclusive")


def test_a_budget_that_is_just_enough_changes_nothing(server):
    assert evaluate(rows(50), "coherence", max_calls=50, **server.as_judge).verdict is None


def test_dollars_cannot_cap_an_unknown_price(server):
    with pytest.raises(BadInput, match="whose price is unknown"):
        evaluate(rows(1), "coherence", budget=1, **server.as_judge)


@pytest.mark.parametrize(
    "parameters", [{"max_tokens": 9999}, {"n": 3}, {"generationConfig": {"maxOutputTokens": 9999}}]
)
def test_parameters_cannot_lift_the_limit_that_the_budget_counts_on(parameters):
    with pytest.raises(BadInput, match="max_output_tokens"):
        evaluate("never read", config={"models": {"m": {"kind": "gemini", "model": "g", "parameters": parameters}}})


def test_no_model_is_called_unasked(server):
    evaluate([{"prompt": "Q", "response": "A", "context": "C"}], **server.as_judge)
    assert server.calls == []
