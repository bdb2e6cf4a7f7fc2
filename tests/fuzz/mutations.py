"""Valid input with a few faults in it, which gets much further into a parser than noise does."""

import copy
import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

ODD_TEXTS = [
    *("", " ", "\n", "\r", "\t", "\0", "\x1a", "\xa0", "\u2028", "\ufeff", "é", "İ", "ß", "²", "٣", "１", "😀"),
    *"\"'\\,;|:=<>{}[]()#*-+./%$&!?",
    *("0", "-1", "1.5", "1e999", "1e-999", "nan", "inf", "9" * 20, "9" * 400, "9" * 5000, "null", "true", "\\ud800"),
]
ODD_VALUES = [
    *(None, True, False, 0, -1, 2, 0.5, 1e308, -1e308, float("nan"), float("inf"), 2**63, -(2**64), 10**400),
    *("", " ", "x", "0", "\0", "\ud800", "[", "[]", "{}", "[1]", "['a']", '["\\ud800"]', "a" * 3000),
    *([], {}, [None], [[]], [{}], [1, "a"], {"": None}, {"a": {"b": 1}}, {"\ud800": 1}),
    json.loads("[" * 60 + "]" * 60),
]


def examples(count):
    """The tests' folder and servers last through all of a test's examples."""
    return settings(max_examples=count, suppress_health_check=list(HealthCheck))


@st.composite
def edited(draw, originals, words=()):
    """A text, or bytes, with up to three parts replaced, dropped or repeated."""
    text = draw(originals)
    pieces = st.sampled_from([*words, *ODD_TEXTS])
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, 2**16)) * 7919 % (len(text) + 1)
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 5, 20, len(text)]))
        new = draw(pieces)
        if isinstance(text, bytes) and isinstance(new, str):
            new = new.encode()
        text = text[:start] + draw(st.sampled_from([new, new, text[:0], text[start:end] * 2])) + text[end:]
    return text


@st.composite
def reshaped(draw, originals):
    """A JSON value with up to three parts replaced, dropped, wrapped or moved."""
    holder = [copy.deepcopy(draw(originals))]
    for _ in range(draw(st.integers(0, 3))):
        places = st.sampled_from(list(_places(holder))[::-1])
        (parent, key), change = draw(places), draw(st.sampled_from(["odd", "odd", "drop", "wrap", "move", "text"]))
        if change == "drop" and parent is not holder:
            del parent[key]
        elif change == "wrap":
            parent[key] = draw(st.sampled_from([[parent[key]], json.dumps(parent[key]), repr(parent[key])]))
        elif change == "move":
            other, its_key = draw(places)
            parent[key] = copy.deepcopy(other[its_key])
        elif change == "text" and isinstance(parent[key], str):
            parent[key] = draw(edited(st.just(parent[key])))
        else:
            parent[key] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES)))
    return holder[0]


def as_json(originals):
    """The bytes of a reshaped value, some with their syntax broken too."""
    whole = reshaped(originals).map(lambda value: json.dumps(value).encode())
    return st.one_of(whole, whole.map(bytes), edited(whole, [b"\xff"]))


def _places(value, depth=0):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys if depth < 10 else ():
        yield value, key
        yield from _places(value[key], depth + 1)
