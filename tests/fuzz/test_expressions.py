"""Gates, metrics' options, numbers, times and schedules."""

import json
import math
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema.validators import Draft202012Validator, validator_for
from referencing import Registry

from scoreloop.catalog import Catalog
from scoreloop.core.cron import Scheduled
from scoreloop.core.errors import BadInput
from scoreloop.datasets.times import seconds_in, time_in
from scoreloop.metrics.values import numbers
from scoreloop.stats.gates import Gate, parse_gate
from tests.fuzz.mutations import edited, examples, reshaped

GATES = [
    "rouge_l>=0.3",
    "mae < baseline + 1e-2 where language = 'de'",
    "no_regression:rouge_l:stem=true per topic",
    "calibrated:corrected:groundedness>=.8",
    "calibrated: safety",
]
METRICS = [
    "rouge_l:stem=true,tokenizer=unicode",
    "f1:average=macro,positive=cat",
    "mean:column=latency,min=0,max=10,better=lower",
    "contains:text=a, b,ignore_case=true",
    r"regex:pattern=^(?P<n>\d{1,3})[a-z]+(?i:x)\1$,whole=true",
    "coherence:samples=4",
    "pairwise_fluency",
    "vertex:fluency",
    "trajectory_recall:match=name",
    'json_schema:schema={"type": "object", "required": ["a"]}',
]
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"n": {"type": "number", "multipleOf": 0.5, "maximum": 9}},
    "properties": {"a": {"$ref": "#/$defs/n"}, "b": {"items": {"pattern": "^x+$"}, "uniqueItems": True}},
    "patternProperties": {"^c": {"anyOf": [{"enum": [1, "a"]}, {"$ref": "#"}]}},
    "additionalProperties": False,
}
TIMES = ["2027-01-31T12:00:00.5+01:00", "31/01/2027 1:05 PM", "2027/1/2", "Jan 31, 2027", "1801396800123", "1.2.2027"]
space = st.sampled_from(["", " ", "  ", "\t"])


@examples(150)
@given(
    st.sampled_from(["rouge_l", "f1:positive=a b", "vertex:safety", "per", "mean:column=baseline"]),
    st.sampled_from([">=", "<=", ">", "<"]),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
    st.sampled_from([(None, None), ("topic", None), ("user group", "a=b"), ("where", "per x"), ("größe", "> 5")]),
    space,
)
def test_a_gate_means_what_it_says(metric, comparison, bar, is_margin, part, gap):
    column, value = part
    ending = f" where {column}{gap}={gap}{value}" if value else f" per {column}" if column else ""
    gate = parse_gate(f"{gap}{metric}{gap}{comparison}{gap}{'baseline' * is_margin}{bar:+}{ending}{gap}")
    assert (gate.metric, gate.comparison, gate.bar, gate.column, gate.value) == (metric, comparison, bar, *part)
    assert gate.needs_baseline == is_margin


@examples(300)
@given(edited(st.sampled_from(GATES), [" per ", " where ", "baseline", "no_regression:", ">=", "''", "e999"]))
def test_any_gate_is_refused_or_can_be_stored(text):
    try:
        gate = parse_gate(text)
    except BadInput:
        return
    assert math.isfinite(gate.bar)
    assert gate.metric
    assert gate.column != ""
    assert Gate.model_validate_json(gate.to_bytes()) == gate


@examples(300)
@given(edited(st.sampled_from(METRICS), [",min=", ",samples=", ",classes=", "(?", "(?V1)", "(?a)(?u)", "{9999}"]))
def test_any_metric_is_refused_or_is_the_same_when_built_from_a_plan(text):
    catalog = Catalog({})
    try:
        metric = catalog.parse(text)
    except BadInput:
        return
    assert catalog.build(metric.name, metric.model_dump()).signature == metric.signature
    # A schema is spelt as its hash, and a comma at the very end is taken for a spare one.
    if metric.name != "json_schema" and not metric.spelling.endswith(","):
        assert catalog.parse(metric.spelling).signature == metric.signature


@examples(100)
@given(reshaped(st.just(SCHEMA)), reshaped(st.just({"a": 1.5, "b": ["x", "xx"], "c": {"a": 2}})))
def test_a_schema_that_was_accepted_judges_any_answer_as_jsonschema_does(schema, answer):
    try:
        check = Catalog({}).parse(f"json_schema:schema={json.dumps(schema)}").checker()
    except BadInput:
        return
    try:
        fits = check(json.dumps(answer), 10)
        is_json = Catalog({}).parse("json_valid").checker()(json.dumps(answer), 10)
        stock = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        assert fits == (is_json and stock.is_valid(answer))
    except (RecursionError, OverflowError):  # which fail the row
        return


@examples(100)
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]))
def test_a_column_of_amounts_is_read_in_any_locale(cents, marks):
    texts = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert numbers(pa.array(texts)).tolist() == [amount / 100 for amount in cents]


@examples(150)
@given(st.lists(edited(st.sampled_from(["1,234.5", "-1.234,5", "12 %", "+1e-3", ".5"])), min_size=1, max_size=3))
def test_any_cell_is_a_finite_number_or_none(texts):
    values = numbers(pa.array(texts))
    assert len(values) == len(texts)
    assert not any(map(math.isinf, values))


@examples(150)
@given(
    st.datetimes(datetime(1974, 1, 1), datetime(2200, 1, 1)),
    st.integers(-12, 14),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%Y/%m/%d %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%F %T UTC", 1, 10**3, 10**9]),
)
def test_a_time_means_what_it_says(moment, hours, form):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(hours=hours)) if "%z" in str(form) else UTC)
    text = moment.strftime(form) if isinstance(form, str) else str(int(moment.timestamp()) * form)
    assert seconds_in(pa.array([text]), "time").tolist() == pytest.approx([moment.timestamp()], abs=1e-3, rel=0)


@examples(300)
@given(edited(st.sampled_from([*TIMES, "0001-01-01T00:00+01:00", "9999-12-31T23:59-01:00"]), ["T", "Z", " AM", "W"]))
def test_any_time_is_refused_or_can_be_put_in_utc(text):
    try:
        moment = time_in(text, "time")
    except BadInput:
        return
    assert time_in(moment.astimezone(UTC).isoformat(), "time") == moment


@examples(200)
@given(
    edited(st.sampled_from(["*/5 1-3 * JAN,feb MON-FRI", "30 2 L * *", "0 0 * * 5#2", "0 0 29 2 *"]), ["L", "W", " *"]),
    st.sampled_from(["UTC", "Europe/Berlin", "Australia/Lord_Howe"]) | edited(st.just("America/New_York"), [".."]),
)
def test_any_schedule_is_refused_or_was_last_due_in_the_past(schedule, zone):
    now = datetime(2027, 3, 28, 1, 30, tzinfo=UTC)
    try:
        scheduled = Scheduled.checked({"schedule": schedule, "time_zone": zone})
    except BadInput:
        return
    assert (scheduled.latest_time(now) or now) <= now
