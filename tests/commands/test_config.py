import pytest

from scoreloop import BadInput
from scoreloop.core.config import load_config
from tests.support.data import write


def test_text_stays_text_and_variables_cannot_add_structure(monkeypatch):
    monkeypatch.setenv("PR", "7}, gates: [x")
    text = "suites:\n  no:\n    labels: {v: 1.10, pr: '${PR}', team: '${UNSET:-search}'}\n    gates:\n  bare:\n"
    config = load_config(write("c.yaml", text))
    assert config.suite("no").labels == {"v": "1.10", "pr": "7}, gates: [x", "team": "search"}
    assert config.suite("no").gates == config.suite("bare").gates == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("suites:\n  a:\n    gate: [x]", "c.yaml: suites.a.gate: unknown key"),
        ("suites:\n  a:\n    gates: [x]\n    gates: [y]", "line 4: 'gates' is set twice"),
        ("suites:\n  a:\n    dataset: ${NOT_SET}", r"line 3: \${NOT_SET} is not set"),
        ("suites:\n  a: [", "line 2"),
        ("suites:\n  a: {schedule: '0 3 * * *'}", "needs a dataset"),
        ("suites:\n  a: {schedule: nightly, dataset: x}", "not a cron expression"),
        ("suites:\n  a: {time_zone: Mars/Base}", "time_zone"),
        ("suites:\n  a/b: {}", "suites.a/b"),
    ],
)
def test_mistakes(text, cause):
    with pytest.raises(BadInput, match=cause):
        load_config(write("c.yaml", text))
