"""Files of each format, other tools' layouts, and Python objects."""

import csv
import gzip
import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from scoreloop.core.errors import BadInput
from scoreloop.datasets.columns import is_known
from scoreloop.datasets.dataset import Dataset
from scoreloop.datasets.files import file_source
from scoreloop.datasets.objects import object_source
from scoreloop.datasets.shaping import unpacked
from tests.fuzz.files import WORKBOOK, as_csv, as_parquet, as_zip
from tests.fuzz.mutations import ODD_TEXTS, ODD_VALUES, as_json, edited, examples, reshaped
from tests.fuzz.samples import DOCUMENTS, LAYOUTS

ROWS = [{"id": n, "response": f"answer {n}", "reference": "right", "cost": n / 2} for n in range(40)]
CSV = 'Results\n\nid,response,reference,cost\n,,,(usd)\n1,"a, b",x<OR>y,1\n2,c,"[\'x\']",2\n3,d,e,3\nTotal,,,6\n'
PLAIN_CSV = "response;context;n\r\n" + "a;b;1\r\n" * 40
cells = st.lists(st.sampled_from([text for text in ODD_TEXTS if len(text) < 30]), max_size=3).map("".join)


def staged(source):
    table = pa.concat_tables(Dataset(unpacked(source), {}).tables())
    table.validate(full=True)
    return [row | {"extra": json.loads(row["extra"], parse_int=str)} for row in table.to_pylist()]


def source_of(data, name="data"):
    return file_source(name, lambda: io.BufferedReader(io.BytesIO(data)), lambda one: is_known(one, {}), None, False)


def rows_or_none(source):
    """Only a refusal that names the source may stop the reading."""
    try:
        return staged(source)
    except BadInput as error:
        refusal = str(error)
    assert refusal.startswith(source.name)
    return None


def in_blocks_of(size, data, name="data"):
    with (
        patch("scoreloop.datasets.text_lines.BLOCK_BYTES", size),
        patch("scoreloop.datasets.json_rows.BLOCK_BYTES", size),
    ):
        return rows_or_none(source_of(data, name))


WRITERS = [
    as_csv,
    lambda rows: b"\xef\xbb\xbf" + as_csv(rows, delimiter=";", quoting=csv.QUOTE_ALL, lineterminator="\r"),
    lambda rows: gzip.compress(as_csv(rows, delimiter="\t")),
    lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows).encode(),
    lambda rows: json.dumps(rows, indent=1).encode(),
    lambda rows: as_parquet(pa.Table.from_pylist(rows), row_group_size=7),
]
TYPED = pa.Table.from_pylist([row | {"day": date(2027, 1, 2), "context": ["a"], "o": {"k": 1.5}} for row in ROWS[:3]])
BINARY = [
    as_parquet(TYPED, compression="none", store_schema=False),
    as_parquet(pa.Table.from_pylist(ROWS[:3]), compression="none", store_schema=False, write_statistics=False),
    as_parquet(TYPED),
    as_zip(WORKBOOK),
    gzip.compress(CSV.encode(), mtime=0),
]
OBJECTS = [
    *(b"\xff", b"a", bytearray(b"a"), {1, "a"}, (1, 2), {1: 2}, {(1, 2): 3}, {None: 1}, 1j, range(2), 10**5000),
    *(Decimal("NaN"), Decimal("1.10"), Decimal("Infinity"), datetime.max, timedelta.min, pd.NA, pd.NaT, int),
    *(np.float32(0.1), np.array(1), np.array([[1, 2]]), np.datetime64("NaT", "s"), np.str_("a"), np.longdouble(1)),
]


@examples(100)
@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=6),
    st.sampled_from([0, 35]),
    st.sampled_from(WRITERS),
    st.integers(1, 200),
)
def test_every_row_arrives_once_and_as_written(texts, plain_rows, write, block_bytes):
    rows = [{"id": str(n), "response": a, "note": b} for n, (a, b) in enumerate([("a", "b")] * plain_rows + texts)]
    read = in_blocks_of(block_bytes, write(rows))
    assert [{"id": row["id"], "response": row["response"], **row["extra"]} for row in read] == rows


@examples(200)
@given(
    edited(
        st.sampled_from([CSV, PLAIN_CSV, "sep=;\n" + PLAIN_CSV]).map(str.encode), [b"\xff", "\nTotal;;1\r\n", "```"]
    ),
    st.integers(1, 60),
)
def test_any_csv_is_read_alike_wherever_a_block_ends(data, block_bytes):
    assert in_blocks_of(block_bytes, data) == rows_or_none(source_of(data))


@examples(150)
@given(
    edited(
        st.sampled_from(
            [
                b'```json\n{"response": "a", "n": 1.10}\n// a remark\n{"response": "\\ud83d\\ude00", "n": NaN}\n```',
                b'{"response": "a", "n": 1}\n{"response": "b", "n": [2e3]}\n',
                json.dumps(ROWS[:2], indent=1).encode(),
            ]
        ),
        [b"\xff"],
    ),
    st.integers(1, 60),
)
def test_any_json_is_read_alike_wherever_a_block_ends(data, block_bytes):
    read, whole = in_blocks_of(block_bytes, data, "a.json"), rows_or_none(source_of(data, "a.json"))
    # A later block may not give a role to another column.
    assert read == whole or (read is None and len({tuple(row["extra"]) for row in whole}) > 1)


@examples(300)
@given(st.sampled_from(LAYOUTS).flatmap(lambda row: st.tuples(st.just(row), reshaped(st.just(row)))), st.booleans())
def test_a_misshapen_row_among_good_ones_is_kept_or_the_file_is_refused(pair, comes_first):
    good, odd = pair
    rows = [odd, good, good] if comes_first else [good, good, odd]
    read = rows_or_none(source_of("\n".join(map(json.dumps, rows)).encode(), "a.jsonl"))
    assert read is None or len(read) == 3 or isinstance(odd, list)


@examples(150)
@given(as_json(st.sampled_from(DOCUMENTS)))
def test_any_document_is_refused_or_has_rows(data):
    assert rows_or_none(source_of(data, "a.json")) != []


@examples(200)
@given(st.sampled_from(BINARY), st.lists(st.tuples(st.integers(4, 2**16), st.integers(0, 255)), min_size=1, max_size=3))
def test_any_damaged_file_is_refused_or_has_rows(original, damage):
    data = bytearray(original)
    for place, byte in damage:
        data[place * 7919 % len(data)] = byte
    assert rows_or_none(source_of(bytes(data))) != []


@examples(100)
@given(
    st.sampled_from([*WORKBOOK, *["xl/worksheets/sheet1.xml"] * 6]).flatmap(
        lambda name: st.tuples(st.just(name), edited(st.just(WORKBOOK[name]), ["99999", "ZZ", ' t="s"', ' t="d"']))
    )
)
def test_any_workbook_is_refused_or_has_rows(part):
    assert rows_or_none(source_of(as_zip(WORKBOOK | dict([part])))) != []


@examples(150)
@given(
    st.dictionaries(
        st.sampled_from(["response", "reference", "context", "messages", "label", "note", 1, "1", None, "\ud800"]),
        st.lists(st.sampled_from([*OBJECTS, *ODD_VALUES]), min_size=2, max_size=2),
        min_size=1,
        max_size=3,
    )
)
def test_any_objects_are_read_alike_by_row_and_by_column(columns):
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    read = rows_or_none(object_source(rows))
    assert read == rows_or_none(object_source(columns))
    assert read is None or len(read) == 2
