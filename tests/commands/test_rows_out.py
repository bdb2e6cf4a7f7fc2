import csv
from pathlib import Path

import pyarrow.parquet as pq

from scoreloop import evaluate
from tests.support.data import read_jsonl, write
from tests.support.scoring import suite

ROWS = [
    {"id": 2, "answer": "=1+1", "gold": ["=1+1", "2"], "cost": 0.5, "meta": {"k": 1}, "mixed": 1},
    {"id": 1, "answer": "-5", "gold": ["5"], "cost": 2, "meta": None, "mixed": "@one"},
]
OUTCOMES = [{"exact_match/score": n, "exact_match/status": "scored", "exact_match/explanation": None} for n in (1, 0)]


def written(name):
    suite(shard_rows=1)
    evaluate(write("in.jsonl", ROWS), "exact_match", rows_out=name)
    return name


def test_jsonl_keeps_order_names_and_types():
    assert read_jsonl(written("o.jsonl")) == [row | outcome for row, outcome in zip(ROWS, OUTCOMES, strict=True)]


def test_parquet_has_one_type_for_a_column_across_shards():
    first, second = pq.read_table(written("o.parquet")).to_pylist()
    assert first == ROWS[0] | {"meta": '{"k":1}', "mixed": "1"} | OUTCOMES[0]
    assert second == ROWS[1] | OUTCOMES[1]


def test_csv_holds_no_formula():
    with Path(written("o.csv")).open(newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["answer"], second["answer"], second["mixed"]) == ("'=1+1", "-5", "'@one")
    assert (first["gold"], first["exact_match/score"]) == ('["=1+1","2"]', "1.0")


def test_show_writes_the_same_rows_after_the_dataset_is_gone(cli):
    original = read_jsonl(written("o.jsonl"))
    Path("in.jsonl").unlink()
    assert cli("show", "latest", "--rows-out=again.jsonl").status == 0
    assert read_jsonl("again.jsonl") == original
