import base64
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from scoreloop import evaluate
from tests.support.data import write
from tests.support.model_server import Say, by_schema
from tests.support.scoring import scored_rows, scores

CHECKS = ["One?", "Two?", "Three?", "Four?"]
GEMINI = {"project": "p"}


def verdicts(*passed, numbers=None):
    numbered = zip(numbers or count(1), passed, strict=False)
    return {"verdicts": [{"number": number, "explanation": "e", "passed": one} for number, one in numbered]}


def test_supplied_checks_and_each_verdict_are_stored(server):
    server.say = lambda call: verdicts(False, True, True, True, numbers=[4, 3, 2, 1])
    [row] = scored_rows([{"prompt": "Q", "response": "A", "rubrics": CHECKS}], "rubric", **server.as_judge)
    assert (row["rubric/score"], row["rubric/explanation"]) == (0.75, "3 of 4 checks passed. Missed: Four?")
    assert json.loads(row["rubric/details"])["checks"][3] == {"check": "Four?", "passed": False, "explanation": "e"}
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "reply", [verdicts(True), verdicts(*[True] * 4, numbers=[1] * 4), verdicts(*["yes"] * 4), verdicts(*[True] * 5)]
)
def test_a_reply_that_does_not_cover_each_check_once_fails(server, reply):
    server.say = lambda call: reply
    assert scores([{"prompt": "Q", "response": "A", "rubrics": CHECKS}], "rubric", **server.as_judge) == [None]


@pytest.mark.parametrize("at_once", [1, 2])
def test_two_candidates_face_the_same_checks(server, at_once):
    """The judge writes other checks each time that it is asked."""
    numbers = count()
    server.say = lambda call: (
        by_schema(call) if call.block("checks") else Say({"checks": [f"{next(numbers)}?"]}, delay=0.5)
    )
    with ThreadPoolExecutor(at_once) as pool:
        list(
            pool.map(lambda answer: evaluate([{"prompt": "Q", "response": answer}], "rubric", **server.as_judge), "AB")
        )
    writing = [call for call in server.calls if not call.block("checks")]
    assert [call.block("response") for call in writing] == [None] * at_once
    first, second = (call.block("checks") for call in server.calls if call.block("checks"))
    assert first == second


def test_checks_are_kept_even_from_a_judge_whose_other_replies_are_not():
    numbers = count()

    def judge(prompt, schema):
        return {"checks": [f"{next(numbers)}?"]} if "checks" in schema["properties"] else verdicts(True)

    rows = (scored_rows([{"prompt": "Q", "response": answer}], "rubric", judge=judge)[0] for answer in "AB")
    assert [json.loads(row["rubric/details"])["checks"][0]["check"] for row in rows] == ["0?", "0?"]


def checked_media(server):
    return [call.body["contents"][0]["parts"][0] for call in server.calls if call.block("checks")]


def test_gecko_shows_the_media_and_not_the_prompt(server):
    Path("set").mkdir()
    write("set/cat.PNG", b"pixels")
    rows = [{"prompt": "A red cat", "response": address} for address in ("cat.PNG", "gs://b/cat.mp4")]
    assert scores(write("set/a.jsonl", rows), "gecko", **GEMINI) == [1, 1]
    assert sorted(checked_media(server), key=list) == [
        {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://b/cat.mp4"}},
        {"inlineData": {"mimeType": "image/png", "data": base64.b64encode(b"pixels").decode()}},
    ]
    assert ["A red cat" in call.text for call in server.calls] == [True, False, False]


def test_media_that_may_have_changed_is_judged_again(server):
    rows = [{"prompt": "A cat", "response": address} for address in ("same.png", "changed.png", "gs://b/cat.png")]
    write("same.png", b"1")
    for content in (b"2", b"3"):
        write("changed.png", content)
        usage = evaluate(rows, "gecko", **GEMINI).usage
    assert usage.calls == 2


@pytest.mark.parametrize(
    ("address", "cause"),
    [("../outside.png", "outside the dataset's folder"), ("none.png", "No such file"), ("a.jsonl", "not the address")],
)
def test_a_row_cannot_name_just_any_file(server, address, cause):
    Path("set").mkdir()
    write("outside.png", b"private")
    [row] = scored_rows(write("set/a.jsonl", [{"prompt": "A cat", "response": address}]), "gecko", **GEMINI)
    assert (row["gecko/status"], checked_media(server)) == ("failed", [])
    assert cause in row["gecko/explanation"]


def test_gecko_with_an_openai_compatible_judge(server):
    rows = [{"prompt": "A cat", "response": address} for address in ("data:image/png;base64,AAAA", "gs://b/a.mp4")]
    assert scores(rows, "gecko", **server.as_judge) == [1, None]
    assert server.calls[-1].body["messages"][-1]["content"][0]["image_url"]["url"] == "data:image/png;base64,AAAA"
