"""The set-ups under examples/ do what their pages say."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from scoreloop.core.config import load_config
from scoreloop.core.topology import FUNCTION_OF
from tests.support.data import ROOT, read_jsonl
from tests.support.model_server import by_schema, verdict


@pytest.fixture(autouse=True)
def _no_google_sign_in(monkeypatch):
    monkeypatch.setattr("google.auth.default", lambda *_, **__: pytest.fail("it looked for credentials"))
    monkeypatch.setattr("scoreloop.adapters.google.identity.GoogleIdentity.id_token", lambda *_: "stand-in-token")


@pytest.fixture
def enter(monkeypatch):
    def copy(name):
        monkeypatch.chdir(shutil.copytree(ROOT / "examples" / name, Path(name).resolve()))
        monkeypatch.setattr(sys, "path", list(sys.path))

    yield copy
    sys.modules.pop("faq_bot", None)


@pytest.fixture
def shell(cli, monkeypatch):
    """Runs a `scoreloop` command line, which must exit with 0 unless its comment says otherwise."""

    def run(line, status=None):
        words = shlex.split(os.path.expandvars(line), comments=True)
        start = words.index("scoreloop")
        with monkeypatch.context() as patch:
            for setting in words[:start]:
                patch.setenv(*setting.split("=", 1))
            printed = cli(*words[start + 1 :])
        stated = re.search(r"# exits with (\d)", line)
        assert printed.status == (status or (int(stated[1]) if stated else 0)), (line, printed.out, printed.err)
        return printed

    return run


def commands(heading):
    [section] = [one for one in re.split(r"^#+ ", Path("README.md").read_text(), flags=re.M) if one.startswith(heading)]
    return "".join(re.findall(r"^```sh\n(.*?)^```", section, re.S | re.M)).replace("\\\n", "").splitlines()


@pytest.mark.parametrize("name", ["rag", "fraud", "agent", "ci"])
def test_the_config_has_no_fault(cli, enter, name):
    enter(name)
    printed = cli("check", *(["--project=acme"] if name in ("rag", "fraud") else []))
    assert printed.status == 0
    assert "warning" not in printed.out + printed.err
    assert any(suite.gates for suite in load_config("scoreloop.yaml").suites.values())


def test_links_lead_to_files():
    pages = [*ROOT.glob("examples/*/README.md")]
    pages += [ROOT / "docs" / f"{name}.md" for name in ("concepts", "architecture", "from-vertex")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_diagram_leads_each_topic_to_its_function():
    arrows = re.findall(r" -- ([\w-]+) --> (\w+)", (ROOT / "docs/architecture.md").read_text())
    assert set(arrows) == set(FUNCTION_OF.items())


def test_rag_with_no_account(enter, shell):
    enter("rag")
    _, run = map(shell, commands("With no account"))
    assert "PASS  token_recall>=0.8" in run.out


@pytest.fixture
def bot(enter, server, monkeypatch):
    """A bot that knows every answer, and a judge that calls one grounded if the context holds it."""
    enter("rag")
    passages = {row["prompt"]: row["reference"] for row in read_jsonl("questions.jsonl")}
    answers = dict(passages)

    def say(call):
        if call.path == "/service":
            return {"answer": answers[call.text], "sources": [{"text": passages[call.text]}]}
        if call.block("response") and call.schema["properties"].get("score", {}).get("maximum") == 1:
            return verdict(int(call.block("response") in call.block("context")))
        return by_schema(call)

    server.say = say
    for name in ("BOT_URL", "PREVIEW_URL"):
        monkeypatch.setenv(name, f"{server.url}/service")
    return answers


def test_rag_with_a_bot_and_a_judge(bot, shell, cli):
    pull_request, nightly, _ = map(shell, commands("With your bot"))
    assert "PASS  pairwise_question_answering_quality" in pull_request.out
    assert "groundedness" in Path("report.md").read_text()
    assert "PASS  factual_accuracy" in nightly.out
    found = cli("query", "SELECT model_version, good_share FROM objectives WHERE objective = 'grounded'", "--json")
    assert {row["model_version"]: row["good_share"] for row in found.json} == {"bot-00007": 1, "bot-00008": 0.25}


def test_rag_blocks_a_pull_request_that_invents_answers(bot, shell):
    bot.update(dict.fromkeys(bot, "Everything is free."))
    assert "FAIL  groundedness" in shell(commands("With your bot")[0], status=1).out


def test_fraud_with_no_account(enter, shell, cli):
    enter("fraud")
    _, drift, matured, _, query = map(shell, commands("With no account"))
    assert re.findall(r"^(\w+) .*DRIFT", drift.out, re.M) == ["amount"]
    assert "FAIL  auc_roc" in matured.out
    assert "amount" in query.out
    late = "SELECT verdict FROM windows JOIN runs USING (run_id) WHERE kind = 'labels'"
    assert cli("query", late, "--json").json == [{"verdict": "fail"}]


def test_fraud_release_suite_asks_the_endpoint(enter, server, cli):
    enter("fraud")
    server.say = lambda call: {"fraud": min(call.body["instances"][0]["amount"] / 200, 1)}
    stable = cli("run", "training.csv", "--candidate=fraud", "--metric=auc_roc", "--metric=auprc", "--json").json
    release = cli("run", "training.csv", "--suite=release", f"--baseline={stable['run_id']}", "--json").json
    assert set(server.calls[-1].body["instances"][0]) == {"amount", "country"}
    assert [gate["verdict"] for gate in release["gates"]] == ["pass", "inconclusive"]
    assert release["gates"][1]["more_rows"] > 1000


def test_agent_with_no_account(enter, shell):
    enter("agent")
    _, run, query, refunds = map(shell, commands("With no account"))
    assert "PASS  trajectory_in_order_match>=0.8: 0.9" in run.out
    assert re.findall(r"\bt\d+\b", query.out) == ["t8"]
    assert "FAIL  trajectory_in_order_match>=1 where kind=refund" in refunds.out


def test_an_agent_that_calls_other_tools_fails(enter, shell, server, monkeypatch):
    enter("agent")
    monkeypatch.setenv("ADK_APP", "helper")
    monkeypatch.setenv("ADK_URL", server.url)
    [line] = commands("With your agent")
    shell(line, status=1)
    assert [row["trajectory_recall/score"] for row in read_jsonl("calls.jsonl")] == [0] * 10
    assert len(server.sessions) == 10


def test_ci_by_hand(enter, shell):
    enter("ci")
    _, run = map(shell, commands("A gate in CI"))
    assert "PASS  rouge_l" in run.out
    assert "rouge_l" in Path("report.md").read_text()


def break_the_bot():
    Path("faq_bot.py").write_text("def answer(prompt):\n    return 'I do not know.'\n")


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("file", ["github-actions.yml", "cloudbuild.yaml"])
def test_ci_job(enter, shell, cli, monkeypatch, file, status):
    enter("ci")
    if status:
        break_the_bot()
    for name in ("GITHUB_SHA", "COMMIT_SHA"):
        monkeypatch.setenv(name, "abc123")
    job = yaml.safe_load(Path(file).read_text())
    steps = job.get("steps") or job["jobs"]["evaluate"]["steps"]
    scripts = "\n".join(step.get("run") or step.get("script", "") for step in steps)
    check, run = re.findall(r"^scoreloop [^|\n]+", scripts, re.M)
    shell(check)
    shell(run, status)
    assert cli("show", "latest", "--json").json["labels"] == {"commit": "abc123"}
    reports = set(re.findall(r"report\.\w+", Path(file).read_text()))
    assert len(reports) == 2
    assert all("rouge_l" in Path(report).read_text() for report in reports)
    if "report.xml" in reports:
        assert len(ElementTree.parse("report.xml").findall(".//failure")) == status


def test_the_pytest_example_passes(enter):
    enter("ci")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--basetemp=scratch", "test_quality.py"],
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert "1 passed" in done.stdout, done.stdout
    assert "rouge_l" in Path("report.html").read_text()


def test_the_pytest_example_fails_with_the_reason(enter, tmp_path):
    enter("ci")
    break_the_bot()
    example = {}
    exec(Path("test_quality.py").read_text(), example)
    with pytest.raises(AssertionError, match="rouge_l"):
        example["test_the_answers_pass_their_gates"](tmp_path / "home")
