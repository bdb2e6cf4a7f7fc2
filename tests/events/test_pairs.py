import pytest

from scoreloop.core.topology import Topic
from tests.support.world import World

PAIR = {"prompt": "Hi", "response": "Hello"}


@pytest.fixture
def world(tmp_path):
    return World(tmp_path, copies=2, suites={"faq": {"gates": ["rouge_l>=0.5"], "columns": {"response": "said"}}})


def test_pairs_are_scored_together_when_their_window_ends(world):
    for _ in range(3):
        world.request(PAIR)
    assert world.drain().tick(seconds=40).results() == []
    [result] = world.tick(seconds=10).results()
    assert (result.rows, result.metrics["non_empty"].value, len(world.stored("row"))) == (3, 1, 3)


@pytest.mark.parametrize("identity", [{"request_id": "r1"}, {"id": "r1"}])
def test_a_pair_that_comes_again_after_its_run_is_not_stored_again(world, identity):
    for _ in range(2):
        world.request(PAIR | identity)
        world.drain().tick(minutes=5)
    assert [row["id"] for row in world.stored("row")] == ["r1"]
    assert (len(world.results()), world.store.keys("open/")) == (1, [])


def test_different_pairs_with_one_id_are_both_stored(world):
    world.request(PAIR | {"id": 1})
    world.request(PAIR | {"id": 1, "response": "Hey"})
    assert len(world.drain().tick(minutes=1).stored("row")) == 2


def test_a_pair_from_a_slow_clock_goes_to_the_next_open_window(world):
    start = world.time
    world.request(PAIR)
    world.drain().tick(minutes=1).time = start
    world.request(PAIR)
    assert [result.rows for result in world.drain().tick(minutes=3).results()] == [1, 1]


def test_each_pair_may_name_its_columns_in_its_own_way(world):
    world.request({"suite": "faq", "said": "a", "reference": "a", "user": 5})
    world.request({"suite": "faq", "output": "b", "ground_truth": "b"})
    [result] = world.drain().tick(minutes=1).results()
    assert (result.verdict, result.metrics["rouge_l"].scored) == ("pass", 2)
    assert {row["extra"] for row in world.stored("row")} == {'{"user":5}', "{}"}


@pytest.mark.parametrize(
    "later", [{}, {"faq": {"metrics": ["blue"]}}, {"faq": {"metrics": ["auc_roc"]}}], ids=["gone", "wrong", "unfit"]
)
def test_accepted_pairs_are_stored_whatever_becomes_of_their_suite(world, later):
    for label in "abc":
        world.request(PAIR | {"suite": "faq", "label": label})
    world.drain().configure(suites=later)
    assert len(world.tick(minutes=1).stored("row")) == 3


def test_a_window_is_never_given_up(world):
    world.request(PAIR)
    world.lost_topics = {Topic.SHARDS}
    for _ in range(15):
        world.drain().tick(minutes=20)
    world.lost_topics = set()
    assert len(world.tick(minutes=20).stored("row")) == 1
