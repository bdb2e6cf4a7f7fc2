"""What a later release stored is refused by name, and never misread."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from scoreloop import Unavailable, evaluate
from tests.support.scoring import pairs

REFUSAL = "is damaged, or in a format after 1 that needs a later scoreloop"


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("state/ended/*.json", ["runs"]),
        ("state/runs/*/plan.json", ["report"]),
        ("state/runs/*/scores/*.parquet", ["report"]),
        ("state/runs/*/input/*/*.parquet", ["show", "latest", "--rows-out=a.csv"]),
        ("warehouse/commits/*.json", ["query", "SELECT * FROM runs"]),
    ],
)
def test_a_file(cli, pattern, command):
    evaluate(pairs(("a", "a")))
    [path] = Path(".scoreloop").glob(pattern)
    if path.suffix == ".json":
        path.write_text(path.read_text().replace('"format":1', '"format":2'))
    else:
        pq.write_table(pq.read_table(path).replace_schema_metadata({"format": "2"}), path)
    printed = cli(*command)
    assert (printed.status, f"{path.name} {REFUSAL}" in printed.err) == (4, True)


def test_a_cached_reply(server):
    evaluate([{"response": "a"}], "coherence", **server.as_judge)
    with closing(sqlite3.connect(".scoreloop/state/replies.sqlite")) as cache, cache:
        cache.execute("""UPDATE replies SET reply = CAST(replace(reply, '"format":1', '"format":2') AS BLOB)""")
    with pytest.raises(Unavailable, match=REFUSAL):
        evaluate([{"response": "a"}], "coherence", **server.as_judge)
