"""Lost messages, redeployments, outages and schedules."""

import pytest

from scoreloop.core.errors import Unavailable
from scoreloop.core.topology import Topic
from scoreloop.metrics.checks import ExactMatch
from scoreloop.state import dead_letters
from tests.support.data import jsonl
from tests.support.scoring import pairs
from tests.support.world import DEPLOYMENT, World

ROWS = pairs(("a", "a"), ("b", "b"), ("c", "c"))
SUITES = {"faq": {"metrics": ["exact_match", "chrf"], "gates": ["exact_match>=0.9"], "shard_rows": 1}}


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path, suites=SUITES)
    world.request({"suite": "faq", "rows": ROWS})
    return world


@pytest.mark.parametrize("topic", [Topic.SHARDS, Topic.FINISH])
def test_sweep_takes_up_a_run_whose_messages_were_lost(world, topic):
    world.lost_topics = {topic}
    world.drain().lost_topics = set()
    assert world.tick(minutes=10).results() == []
    assert [result.verdict for result in world.tick(minutes=10).results()] == ["pass"]


def test_a_run_that_never_gets_through_ends_as_failed(world):
    world.lost_topics = {Topic.SHARDS}
    for _ in range(9):
        assert world.drain().tick(minutes=15).results() == []
    [result] = world.tick(minutes=15).results()
    assert (result.status, result.exit_status, world.stored("row"), world.store.keys("open/")) == ("failed", 4, [], [])


def test_a_burst_of_duplicates_uses_up_no_attempts(tmp_path):
    world = World(tmp_path, copies=30)
    world.request({"rows": ROWS})
    world.drain(only=[Topic.REQUESTS])
    world.waiting = world.waiting[:1]
    world.copies = 1
    assert [result.status for result in world.drain().results()] == ["completed"]


def test_the_plan_outlasts_a_change_of_config(world):
    world.lost_topics = {Topic.SHARDS}
    world.drain().lost_topics = set()
    world.configure(suites={})
    assert [result.verdict for result in world.tick(minutes=20).results()] == ["pass"]


@pytest.mark.parametrize("rolled_back", [False, True])
def test_scores_of_another_version_are_never_mixed_in(world, monkeypatch, rolled_back):
    world.drain(only=[Topic.REQUESTS])
    world.deliver(*world.waiting.pop())
    monkeypatch.setattr(ExactMatch, "version", 2)
    world.drain(only=[Topic.SHARDS])
    if rolled_back:
        monkeypatch.setattr(ExactMatch, "version", 1)
    [result] = world.drain().results()
    changed, unchanged = result.metrics.values()
    assert (changed.scored, changed.unjudged, unchanged.scored, result.verdict) == (1, 2, 3, "inconclusive")
    assert len(world.stored("row")) == 3


def test_streams_that_expired_in_an_outage_are_written_again(world):
    def warehouse_is_down(name, arguments, call):
        if name == "commit":
            raise Unavailable("down")
        return call()

    healthy, world.around = world.around, warehouse_is_down
    world.drain(retry=False).around = healthy
    next(world.warehouse.root.rglob("*.parquet")).unlink()
    assert world.tick(minutes=20, retry=False).results() == []
    assert [result.verdict for result in world.tick(days=4).results()] == ["pass"]
    assert sorted(row["position"] for row in world.stored("row")) == [0, 1, 2]


def test_a_schedule_runs_once_for_each_time_and_catches_up_once(tmp_path):
    nightly = {"dataset": "gs://ours/a", "schedule": "0 3 * * *", "time_zone": "Asia/Tokyo"}  # 18:00 UTC
    world = World(tmp_path, copies=2, suites={"nightly": nightly})
    world.bucket.objects["gs://ours/a"] = 1, jsonl(ROWS)
    steps = [{"minutes": 1}, {"hours": 5}, {"minutes": 59}, {"minutes": 1}, {"days": 5}, {"minutes": 1}]
    assert [len(world.tick(**step).results()) for step in steps] == [0, 0, 1, 1, 2, 2]
    assert {result.rows for result in world.results()} == {3}


def test_a_dead_letter_is_kept_and_can_be_sent_again(tmp_path):
    world = World(tmp_path, copies=2)
    source = {"CloudPubSubDeadLetterSourceSubscription": DEPLOYMENT.subscription_id(Topic.REQUESTS)}
    world.send(Topic.DEAD_LETTERS, {"rows": ROWS}, source, same_id=True)
    [letter] = dead_letters.kept(world.drain().store)
    world.bus.publish([letter.message] * 2)
    assert [result.rows for result in world.drain().results()] == [3]
