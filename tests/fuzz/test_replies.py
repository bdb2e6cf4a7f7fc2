"""What judges and candidates send back."""

import json
from tempfile import mkdtemp

from hypothesis import given
from hypothesis import strategies as st

from scoreloop import evaluate
from scoreloop.judges.base import score_question
from scoreloop.models.exchange import Reply, Unreadable
from tests.fuzz.mutations import edited, examples, reshaped
from tests.fuzz.samples import CALL
from tests.support.model_server import Say, verdict

ROW = {"prompt": "Why?", "response": "Because.", "baseline_model_response": "No.", "context": "So."}
WRAPPINGS = ["%s", "```json\n%s\n```", "<think>{hm}</think>\n%s", "Here it is: %s Done."]
USAGE = {"prompt_tokens": 9, "completion_tokens": 5, "total_tokens": 14, "completion_tokens_details": {}}
MESSAGE = {"content": json.dumps(verdict(4)), "tool_calls": [CALL], "refusal": None}
COMPLETION = {"choices": [{"message": MESSAGE, "finish_reason": "stop"}], "usage": USAGE}
GEMINI = {
    "candidates": [{"content": {"parts": [{"text": MESSAGE["content"]}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 5},
}
VERDICTS = [{"number": number, "explanation": "", "passed": True} for number in (1, 2)]
EVERY_VERDICT = {"checks": ["a?", "b?"], "verdicts": VERDICTS, "choice": "A", "score": 1, "explanation": "So."}
wrapped_verdicts = st.builds(str.__mod__, st.sampled_from(WRAPPINGS), reshaped(st.just(verdict(4))).map(json.dumps))
read_score = score_question("Judge.", {"response": "a"}, (1, 5)).read


def run(metric, **options):
    result = evaluate([ROW], metric, home=mkdtemp(dir="."), **options)
    assert result.usage.input_tokens >= 0 <= result.usage.output_tokens
    return result.metrics[metric]


@examples(100)
@given(st.integers(-2, 8), st.sampled_from([int, float, str]), st.text(), st.sampled_from(WRAPPINGS))
def test_a_verdict_is_its_own_score_or_unreadable(score, kind, explanation, wrapping):
    try:
        read = read_score(Reply(wrapping % json.dumps(verdict(kind(score), explanation))))
    except Unreadable:
        read = None
    assert read == ([score, explanation] if 1 <= score <= 5 else None)


@examples(300)
@given(edited(wrapped_verdicts, ["```", "</think>", '"score": 2']))
def test_any_reply_is_unreadable_or_holds_the_score_that_is_read(text):
    try:
        score, explanation = read_score(Reply(text))
    except Unreadable:
        return
    assert score in range(1, 6)
    assert str(score) in text
    assert explanation.encode().decode() == explanation


@examples(12)
@given(st.sampled_from(["rubric", "pairwise_coherence", "context_precision"]), reshaped(st.just(EVERY_VERDICT)))
def test_any_verdicts_give_a_share_or_a_failed_row(server, metric, reply):
    server.say = lambda call: json.dumps(reply)
    summary = run(metric, **server.as_judge)
    assert (summary.value is None and summary.failed == 1) or 0 <= summary.value <= 1


@examples(15)
@given(reshaped(st.just(COMPLETION)))
def test_any_completion_gives_a_score_on_the_scale_or_a_failed_row(server, body):
    server.say = lambda call: Say(body=body or {})
    summary = run("coherence", **server.as_judge)
    assert (summary.value is None and summary.failed == 1) or summary.value in range(1, 6)


@examples(12)
@given(reshaped(st.just(GEMINI)))
def test_any_reply_of_gemini_gives_a_score_on_the_scale_or_a_failed_row(server, body):
    server.say = lambda call: Say(body=body or {})
    summary = run("coherence", project="acme")
    assert (summary.value is None and summary.failed == 1) or summary.value in range(1, 6)


@examples(12)
@given(reshaped(st.just(COMPLETION)))
def test_any_completion_is_an_answer_or_a_failed_row(server, body):
    server.say = lambda call: Say(body=body or {})
    summary = run("non_empty", **server.as_candidate)
    assert (summary.value is None and summary.failed == 1) or summary.value in (0, 1)
