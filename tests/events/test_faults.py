"""Each write in turn goes wrong, while every message arrives twice and in a seeded random order."""

from collections import Counter
from datetime import timedelta
from itertools import count

import pytest

from scoreloop.core.errors import Unavailable
from scoreloop.core.topology import Topic
from tests.support.data import jsonl
from tests.support.world import WRITES, World

SUITES = {"default": {"metrics": ["exact_match"], "gates": ["exact_match>=0.5"], "shard_rows": 2}}
SUITES["early"] = {"gates": ["own>=0.7"], "stop_early": True, "shard_rows": 60}
METRICS = {"own": f"{__name__}:own"}
ROWS = [{"id": str(n), "response": "a", "reference": "ab"[n % 2]} for n in range(5)]


def upload(world):
    world.upload("data.jsonl", jsonl(ROWS))
    return ROWS


def small_request(world):
    world.request({"rows": ROWS[:2]})
    return ROWS[:2]


def rejected_request(world):
    world.request(b"not JSON")
    return []


def single_pairs(world):
    for row in ROWS[:3]:
        world.request(row)
    return ROWS[:3]


def own(response):
    return int(response) % 8 > 0


def waves(world):
    rows = [{"id": str(n), "response": str(n)} for n in range(120)]
    world.request({"suite": "early", "rows": rows})
    return rows


def fail_before(world, call):
    raise Unavailable("down")


def fail_after(world, call):
    call()
    raise Unavailable("the reply was lost")


def overtaken(world, call):
    """The handler stalls. Meanwhile its message is delivered again, time passes, and everything else runs."""
    world.time += timedelta(seconds=1)
    world.deliver(*world.current)
    world.drain().tick(minutes=2)
    return call()


def outrun(world, call):
    """The same, but with no second delivery, so that the stalled write is the only one."""
    world.drain().tick(minutes=2)
    return call()


@pytest.mark.parametrize("fault", [fail_before, fail_after, overtaken, outrun])
@pytest.mark.parametrize("scenario", [upload, small_request, rejected_request, single_pairs, waves])
def test_each_run_ends_once_and_each_row_is_stored_once(tmp_path, scenario, fault):
    for faulty in count():
        world = World(tmp_path / str(faulty), seed=faulty, copies=1 + faulty % 2, suites=SUITES, metrics=METRICS)
        writes = count()

        def around(name, arguments, call, world=world, writes=writes, faulty=faulty):
            return fault(world, call) if name in WRITES and next(writes) == faulty else call()

        world.around = around
        rows = scenario(world)
        world.drain().tick(minutes=2).tick(minutes=20).tick(minutes=20)

        results = world.results()
        assert Counter(row["id"] for row in world.stored("row")) == Counter(row["id"] for row in rows), faulty
        assert sorted(run["run_id"] for run in world.stored("run")) == [result.run_id for result in results]
        assert sum(result.rows for result in results) == len(rows)
        assert len(results) == 1 or scenario is single_pairs
        notices = {message.data for message in world.published if message.topic == Topic.RESULTS}
        assert notices == {result.to_bytes() for result in results}
        assert any(point.name == "run/rows" for point in world.points)
        assert world.store.keys("open/") == []
        if next(writes) <= faulty:
            break
    assert faulty >= 10
