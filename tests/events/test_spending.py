"""Runs that call models, started by events."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import pytest

from scoreloop.core.errors import Unavailable
from scoreloop.core.topology import Topic
from scoreloop.state.runs import RunState
from tests.support.model_server import Say, refusal, verdict
from tests.support.world import DEPLOYMENT, WRITES, World


@pytest.fixture(autouse=True)
def _quick_heartbeat(monkeypatch):
    monkeypatch.setattr("scoreloop.state.attempts.BEAT_SECONDS", 0.1)


def rows(number, start=0):
    return [{"response": str(n)} for n in range(start, start + number)]


def judged(folder, server, copies=2, seed=0, **settings):
    return World(folder, seed, copies, suites={"default": {"metrics": ["coherence"], **server.as_judge} | settings})


def all_shards_at_once(world):
    world.drain(only=[Topic.REQUESTS])
    shards, world.waiting = world.waiting, []
    with ThreadPoolExecutor(len(shards)) as pool:
        list(pool.map(lambda shard: world.deliver(*shard), shards))
    return world.drain().results()


def test_duplicate_shards_pay_once(tmp_path, server):
    server.say = lambda call: Say(verdict(5), delay=0.4)
    world = judged(tmp_path, server, shard_rows=10)
    world.request({"rows": rows(30)})
    [result] = all_shards_at_once(world)
    assert (result.metrics["coherence"].scored, result.usage.calls, len(server.calls)) == (30, 30, 30)


def test_the_cap_holds_across_shards_and_duplicates_that_take_each_other_for_dead(tmp_path, server, monkeypatch):
    monkeypatch.setattr("scoreloop.state.attempts._DEAD_AFTER_BEATS", 0)
    server.say = lambda call: Say(verdict(5), delay=0.1)
    world = judged(tmp_path, server, shard_rows=25, budget={"calls": 60})
    world.request({"rows": rows(100)})
    [result] = all_shards_at_once(world)
    assert (len(server.calls), result.verdict, len(world.stored("row"))) == (60, "inconclusive", 100)


def test_shards_share_a_cap_that_is_just_enough(tmp_path, server):
    world = judged(tmp_path, server, copies=1, shard_rows=25, budget={"calls": 100})
    world.request({"rows": rows(100)})
    assert all_shards_at_once(world)[0].metrics["coherence"].scored == 100


def test_the_daily_cap_spans_runs_and_ends_with_the_day(tmp_path, server):
    world = judged(tmp_path, server, budget={"calls_per_day": 15})
    totals = []
    for start, hours in ((0, 0), (10, 0), (20, 0), (30, 13)):
        world.tick(hours=hours).request({"rows": rows(10, start)})
        world.drain()
        totals.append(len(server.calls))
    assert totals == [10, 15, 15, 25]


@pytest.mark.parametrize(("judge", "calls"), [({"judge": "gemini-3.5-flash"}, None), ({"judge": "gemini-new"}, 10_000)])
def test_an_event_always_has_a_cap(tmp_path, server, judge, calls):
    world = World(tmp_path, suites={"default": judge})
    world.request({"rows": rows(1), "metrics": ["coherence"]})
    [result] = world.drain().results()
    budget = RunState(world.store, result.run_id).plan().lineup.budget
    assert (budget.usd, budget.usd_per_day, budget.calls, result.usage.calls) == (10, 50, calls, 1)


@pytest.mark.parametrize(
    "extra", [{"budget": {"usd": 99}}, {"judge_url": "http://a.test"}, {"metrics": ["coherence:judge=x"]}]
)
def test_a_message_names_no_model_and_no_budget(tmp_path, server, extra):
    world = judged(tmp_path, server)
    world.request({"rows": rows(1)} | extra)
    assert ([result.status for result in world.drain().results()], server.calls) == (["rejected"], [])


def test_a_message_can_only_point_at_media_in_allowed_buckets(tmp_path, server):
    (tmp_path / "local.png").write_bytes(b"private")
    addresses = [f"gs://{DEPLOYMENT.datasets_bucket}/a.png", "gs://other/a.png", "https://a.test/a.png", "local.png"]
    world = World(tmp_path)
    world.request({"rows": [{"prompt": "A cat", "response": address} for address in addresses], "metrics": ["gecko"]})
    assert [row["scores"][0]["status"] for row in world.drain().stored("row")] == [
        "scored",
        "failed",
        "failed",
        "failed",
    ]


def test_a_shard_near_its_deadline_hands_on_and_repays_nothing(tmp_path, server):
    server.say = lambda call: Say(verdict(5), "blocked" if call.block("response") == "0" else "stop", delay=0.1)
    model = {"kind": "openai", "model": "m", "url": f"{server.url}/v1", "max_concurrency": 2}
    world = World(tmp_path)
    world.settings = {"calling_seconds": 0.25}
    world.configure(models={"m": model}, suites={"default": {"judge": "m", "metrics": ["coherence"]}})
    world.request({"rows": rows(20)})
    [result] = world.drain().results()
    assert world.handled[Topic.SHARDS] > 2
    assert (result.metrics["coherence"].scored, result.usage.calls, len(server.calls)) == (19, 20, 20)


def test_a_wrong_key_ends_the_run_as_failed(tmp_path, server):
    server.say = lambda call: refusal(401)
    world = judged(tmp_path, server, shard_rows=1)
    world.request({"rows": rows(5)})
    [result] = world.drain().results()
    assert (result.status, result.exit_status, len(server.calls)) == ("failed", 4, 1)
    assert "HTTP 401" in result.reason


@pytest.mark.parametrize("settings", [{}, {"judge": "unknown", "judge_url": None}], ids=["wrong key", "wrong config"])
def test_single_pairs_are_stored_even_if_their_judge_is_unusable(tmp_path, server, settings):
    server.say = lambda call: refusal(401)
    world = judged(tmp_path, server, **settings)
    world.request({"prompt": "Q", "response": "A"})
    [result] = world.drain().tick(minutes=1).results()
    assert (result.status, result.verdict, len(world.stored("row"))) == ("completed", "inconclusive", 1)


@pytest.mark.parametrize("write_lands", [False, True])
def test_whichever_write_fails_the_cap_holds_and_each_row_is_stored_once(tmp_path, server, write_lands, monkeypatch):
    monkeypatch.setattr("scoreloop.state.allowance._WORTH_WAITING", timedelta(0))
    for faulty in count():
        world, writes = judged(tmp_path / str(faulty), server, 1, faulty, shard_rows=2, budget={"calls": 3}), count()

        def around(name, arguments, call, writes=writes, faulty=faulty):
            if name in WRITES and next(writes) == faulty:
                write_lands and call()
                raise Unavailable("down")
            return call()

        world.around = around
        server.calls.clear()
        world.request({"rows": rows(4)})
        [result] = world.drain().tick(minutes=20).results()
        assert (result.status, len(server.calls) <= 3) == ("completed", True), faulty
        assert sorted(row["position"] for row in world.stored("row")) == [0, 1, 2, 3]
        if next(writes) <= faulty:
            break
    assert faulty > 25
