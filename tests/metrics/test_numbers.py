import pytest

from scoreloop import BadInput, evaluate
from scoreloop.core.config import load_config
from tests.support.data import close
from tests.support.world import World


@pytest.mark.parametrize("shard_rows", [1, 2, 4])
@pytest.mark.parametrize(
    ("cells", "mean"),
    [
        (["1.234", "0,5", "1.234", "7"], 618.875),
        (["1,234", "7", "1,234", "0.5"], 618.875),
        (["1.234", "7", "2.000.000", "1"], 500_310.5),
        (["0,5", "1.500", "0.5", "1.500"], 1),
    ],
)
def test_a_column_has_one_decimal_mark_however_it_is_sharded(cells, mean, shard_rows):
    rows = [{"x": cell, "label": cell, "prediction": "0"} for cell in cells]
    found = evaluate(rows, ["mean:column=x", "mae"], config={"suites": {"default": {"shard_rows": shard_rows}}})
    assert [one.value for one in found.metrics.values()] == [close(mean)] * 2


def test_odd_columns_and_cells():
    rows = [{'a"b': 2, "x": '{"a": "\\ud800"}', "huge": 1e308}, {'a"b': 4, "x": '{"a": 1}', "huge": 5}]
    found = evaluate(rows, ['mean:column=a"b', "mean:column=x.a", "mean:column=huge"]).metrics.values()
    assert [(one.value, one.failed) for one in found] == [(3, 0), (1, 1), (5, 1)]


def test_a_fraction_among_a_requests_options(tmp_path):
    world = World(tmp_path)
    world.request({"rows": [{"x": 1.25}, {"x": 2}], "metrics": [{"mean": {"column": "x", "max": 1.5}}]})
    [summary] = world.drain().results()[0].metrics.values()
    assert (summary.value, summary.failed) == (1.25, 1)


def test_an_endless_time_zone():
    with pytest.raises(BadInput, match="no time zone has so long a name"):
        load_config({"suites": {"a": {"time_zone": "a/" * 2000 + "b"}}})
