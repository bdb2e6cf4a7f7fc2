import pytest

from scoreloop import BadInput, evaluate, set_baseline
from scoreloop.core.topology import Topic
from tests.support.data import read_jsonl
from tests.support.model_server import verdict
from tests.support.scoring import suite
from tests.support.world import World


@pytest.fixture
def judge(server):
    server.say = lambda call: verdict(int(call.block("response").startswith("good")))
    return server.as_judge


def best_first(good, count=5000):
    return [{"id": n, "response": f"{'good' if n < good * count else 'bad'} {n}"} for n in range(count)]


@pytest.mark.parametrize(("bar", "wanted"), [(0.5, "pass"), (0.7, "fail")])
def test_a_sorted_file_is_settled_by_a_tenth_of_its_rows(server, judge, bar, wanted):
    suite(shard_rows=1200, stop_early=True)
    rows = best_first(0.6)
    result = evaluate(rows, ["safety", "non_empty"], f"safety>={bar}", rows_out="rows.jsonl", **judge)
    found = result.metrics["safety"]
    assert (result.verdict, result.stopped_early, result.metrics["non_empty"].scored) == (wanted, True, 5000)
    assert len(server.calls) == result.rows_judged == found.scored == 5000 - found.unjudged <= 600
    assert found.low < 0.6 < found.high
    written = read_jsonl("rows.jsonl")
    assert [row["response"] for row in written] == [row["response"] for row in rows]
    assert all(row["safety/score"] in (None, row["id"] < 3000) for row in written)
    with pytest.raises(BadInput, match="stopped early"):
        set_baseline("latest")


def test_a_close_call_judges_every_row_once(server, judge):
    suite(shard_rows=90)
    result = evaluate(best_first(0.6, 300), gates=["safety>=0.59", "safety>=0.1"], stop_early=True, **judge)
    assert (result.verdict, result.stopped_early, result.rows_judged, len(server.calls)) == ("pass", False, 300, 300)
    assert result.metrics["safety"].value == 0.6


def test_no_regression_does_not_pass_early_on_a_fall_that_all_rows_would_show(judge):
    set_baseline(evaluate(best_first(1, 1000), "safety", **judge).run_id)
    assert evaluate(best_first(0.98, 1000), gates="no_regression:safety", stop_early=True, **judge).verdict == "fail"


def test_a_budget_that_runs_out_ends_the_waves(server, judge):
    result = evaluate(best_first(0.6), gates="safety>=0.6", stop_early=True, max_calls=60, **judge)
    assert (result.verdict, "budget" in result.reason, len(server.calls)) == ("inconclusive", True, 60)


def test_conversations_are_answered_whole_and_the_rest_is_never_asked():
    asked = []

    def bot(prompt, history):
        asked.append(prompt)
        return str(len(history))

    rows = [
        {"conversation_id": n // 3, "prompt": f"q{n}", "reference": str(n % 3 * 2), "context": "c"} for n in range(900)
    ]
    result = evaluate(rows, "exact_match", "exact_match>=0.5", candidate=bot, stop_early=True, rows_out="rows.jsonl")
    assert (result.verdict, result.metrics["exact_match"].value) == ("pass", 1)
    assert len(asked) == result.rows_judged < 100
    assert sum(row["response"] is not None for row in read_jsonl("rows.jsonl")) == len(asked)


def test_free_metrics_are_always_scored_whole():
    result = evaluate(best_first(1, 300), gates="non_empty>=0.5", stop_early=True)
    assert (result.rows_judged, "Every row is scored" in result.notes[0]) == (300, True)


@pytest.mark.parametrize("seed", range(3))
def test_doubled_messages_do_not_multiply_from_wave_to_wave(tmp_path, server, judge, seed):
    settings = {"gates": ["safety>=0.6"], "stop_early": True, "shard_rows": 400} | judge
    world = World(tmp_path, seed, copies=2, suites={"default": settings})
    world.request({"rows": best_first(0.6, 1200)})
    [result] = world.drain().results()
    assert (result.verdict, len(server.calls), len(world.stored("row"))) == ("pass", 1200, 1200)
    assert world.handled[Topic.SHARDS] <= 4 * 3 * 9
