"""The gate as a test. Run pytest in the folder that holds scoreloop.yaml."""

import scoreloop


def test_the_answers_pass_their_gates(tmp_path):
    result = scoreloop.evaluate("questions.jsonl", suite="faq", home=tmp_path, report="report.html")
    # A failed gate raises nothing, and an inconclusive run is no pass.
    assert result.verdict == "pass", result.reason
