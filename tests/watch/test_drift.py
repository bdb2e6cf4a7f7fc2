import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from scipy.spatial.distance import chebyshev, jensenshannon

from benchmarks.watch_trials import false_alarms
from scoreloop import BadInput, drift
from tests.support.data import close, public, write


@pytest.fixture
def random():
    return np.random.default_rng(3)


def flagged(baseline, current, **options):
    sides = (pa.table(side) if isinstance(side, dict) else side for side in (baseline, current))
    return {name for name, one in drift(*sides, **options).features.items() if one.drifted}


def test_bike_sharing():
    rides = pyarrow.csv.read_csv(public("tabular/bike_sharing_hourly.csv.gz"))
    month, year, is_odd = rides["mnth"].to_numpy(), rides["yr"].to_numpy(), np.arange(len(rides)) % 2 == 1
    seasons = flagged(rides.filter(month == 1), rides.filter(month == 7))
    assert ("temp" in seasons, seasons & {"hr", "weekday", "instant", "dteday"}) == (True, set())
    assert flagged(rides.filter(year == 0), rides.filter(year == 1)) == {"yr", "cnt", "registered"}
    assert flagged(rides.filter(is_odd), rides.filter(~is_odd)) == set()


def test_distances_are_scipys(random):
    sides = [{"x": random.gamma(n, size=3000), "kind": random.choice(list("abcd")[: n + 1], 3000)} for n in (2, 3)]
    found = drift(*map(pa.table, sides)).features
    counts = [np.histogram(side["x"], [-np.inf, *found["x"].edges, np.inf])[0] for side in sides]
    assert found["x"].distance == close(jensenshannon(*counts, base=2) ** 2)
    shares = [[np.mean(side["kind"] == kind) for kind in "abcd"] for side in sides]
    assert (found["kind"].distance, found["kind"].new_categories) == (close(chebyshev(*shares)), ["d"])


def test_a_shift_too_small_to_matter(random):
    found = drift(*(pa.table({"x": random.normal(mean, size=500_000)}) for mean in (0, 0.02)))
    assert (found.drifted, found.features["x"].p_value < 0.001) == (False, True)


@pytest.mark.parametrize("baseline_rows", [100, 5000])
def test_small_windows_seldom_alarm(random, baseline_rows):
    assert false_alarms(random, baseline_rows, 100, 100) <= 0.05


@pytest.mark.parametrize(("baseline_rows", "rows"), [(200, 200), (200, 200_000), (50_000, 50_000), (50_000, 200)])
def test_a_long_tail_of_categories_is_no_drift(random, baseline_rows, rows):
    def shops(count):
        return {"shop": np.char.add("s", random.zipf(1.2, count).astype(str))}

    assert flagged(shops(baseline_rows), shops(rows)) == set()


def test_an_outlier_hides_nothing(random):
    assert flagged(*({"x": np.append(random.normal(mean, size=1000), 1e6)} for mean in (0, 1))) == {"x"}


def test_constant_empty_emptied_and_missing_columns(random):
    x, same = random.normal(size=500), {"constant": [7] * 500, "empty": [None] * 500}
    emptied = pa.array(x, mask=np.arange(500) % 10 > 0)
    found = drift(pa.table(same | {"x": x, "gone": x}), pa.table(same | {"x": emptied, "new": x}))
    assert {name: (one.status, one.drifted) for name, one in found.features.items()} == {
        "gone": ("missing", True),
        "x": ("compared", True),
        "constant": ("compared", False),
        "empty": ("no data", False),
    }
    assert (found.features["x"].reason, found.new_columns) == ("nulls went from 0% to 90%", ["new"])
    assert flagged({"x": [7] * 200}, {"x": [8] * 200}) == {"x"}


def test_ids_and_times_are_left_out(random):
    def rows(first):
        return [
            {"n": n, "token": random.bytes(8).hex(), "day": f"2026-01-{n // 100 + 1:02}", "at": 1.7e9 + n, "x": n % 3}
            for n in range(first, first + 300)
        ]

    found = drift(rows(0), rows(300))
    assert (found.drifted, found.left_out) == (False, {"n": "an id", "token": "an id", "day": "a time", "at": "a time"})


@pytest.mark.parametrize(
    ("text", "aspect"),
    [("I can't help with that, not this time", "refusal"), ("Ваш заказ уже в пути", "script"), ("Yes", "length")],
)
def test_text(text, aspect):
    usual = [{"response": f"Your order is on its way{'!' * (n % 9)}"} for n in range(200)]
    assert f"response.{aspect}" in flagged(usual, usual[:100] + [{"response": text}] * 100)
    assert flagged(usual, usual[:100]) == set()


def test_embeddings_and_attributions(random):
    topics = random.normal(size=(6, 32))

    def rows(chosen, weight=1):
        vectors = topics[random.choice(chosen, 600)] + random.normal(0, 0.3, (600, 32))
        return [{"embedding": one.tolist(), "attributions": {"age": weight * random.random()}} for one in vectors]

    baseline = rows([0, 1, 2, 3])
    assert flagged(baseline, rows([0, 1, 2, 3], 3)) == {"attributions.age"}
    assert "embedding.region" in flagged(baseline, rows([0, 1]))
    assert "embedding.remoteness" in flagged(baseline, rows([0, 1, 2, 3, 4, 5]))


def test_the_command_and_a_kept_profile(cli):
    write("old.csv", "size,kind\n" + "".join(f"{n % 50},a\n" for n in range(400)))
    write("new.jsonl", [{"Kind": "A", "Size": n % 50 + 30} for n in range(400)])
    printed = cli("drift", "old.csv", "new.jsonl", "--profile-out=old.profile", "--json")
    assert [(name, one["drifted"]) for name, one in printed.json["features"].items()] == [
        ("size", True),
        ("kind", False),
    ]
    assert (printed.status, cli("drift", "old.profile", "new.jsonl", "--json").json) == (1, printed.json)
    calm = cli("drift", "old.profile", "new.jsonl", "--ignore=size")
    assert (calm.status, "No drift in 1 feature" in calm.out) == (0, True)


def test_a_title_above_the_header_and_a_terminal_with_no_umlauts():
    write("old.csv", "city,size\n" + "Bonn,1\n" * 50)
    write("new.csv", "Exported in May\n\ncity,size\n" + "Köln,1\n" * 50)
    command = [sys.executable, "-m", "scoreloop", "drift", "old.csv", "new.csv"]
    printed = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (printed.returncode, b"Drift in 1 of 2" in printed.stdout, rb"k\xf6ln" in printed.stdout) == (1, True, True)


@pytest.mark.parametrize(("content", "cause"), [("x\n", "no rows"), ("y\n1\n", "no column in common")])
def test_what_cannot_be_compared_is_refused(content, cause):
    with pytest.raises(BadInput, match=cause):
        drift([{"x": 1}], write("new.csv", content))
