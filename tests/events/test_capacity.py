import pytest

from scoreloop import BadInput, evaluate
from scoreloop.core.topology import Topic
from tests.support.world import MemoryStore, World


def test_a_run_that_finish_run_could_not_hold_is_rejected_before_it_is_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("scoreloop.runs.capacity.FINISH_MEBIBYTES", 401)
    world, rows = World(tmp_path), [{"label": n % 2, "score": n / 10_000} for n in range(10_000)]
    for metric in ("auc_roc", "accuracy"):
        world.request({"rows": rows, "metrics": [metric], "request_id": metric})
    ends = {one.status: one.reason for one in world.drain().results()}
    assert ends.keys() == {"completed", "rejected"}
    assert ends["rejected"].startswith("a deployment can summarise 5,957 rows of auc_roc, and there are 10,000")
    assert evaluate(rows, "auc_roc").status == "completed"


def test_a_result_too_large_to_publish_is_refused():
    columns = [f"c{n}" for n in range(11)]
    rows = [{"response": "a", "reference": "a"} | dict.fromkeys(columns, n) for n in range(500)]
    with pytest.raises(BadInput, match="4 metrics on 5,500 slices are over the limit of 20,000"):
        evaluate(rows, ["exact_match", "rouge_1", "rouge_2", "chrf"], slices=columns)


def test_few_shards_list_the_others_even_if_the_last_ends_first(tmp_path):
    world, listings = World(tmp_path, store=MemoryStore(), suites={"default": {"shard_rows": 1}}), []
    world.request({"rows": [{"response": "a"}] * 300})
    world.drain(only=[Topic.REQUESTS])

    def around(name, arguments, call):
        listings.extend(arguments * (name == "keys"))
        return call()

    world.around = around
    world.deliver(*world.waiting.pop())
    world.drain(only=[Topic.SHARDS])
    assert len(listings) < 60
    assert [one.rows for one in world.drain().results()] == [300]
