"""What only shows in a process of its own."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.data import ROOT, write
from tests.support.scoring import pairs

SCORELOOP = [sys.executable, "-m", "scoreloop"]


@pytest.fixture
def large():
    """Large enough for worker processes."""
    return write(
        "large.jsonl", pairs(*((f"row {n} " + "a b c\n" * 50, "a b c\n" * 50 + f"row {n}") for n in range(40_000)))
    )


def test_eight_runs_at_once_in_one_home(cli):
    data = write("a.jsonl", pairs(("a", "a"), ("b", "c")))
    runs = [subprocess.Popen([*SCORELOOP, "run", data, "--json"], stdout=subprocess.PIPE) for _ in range(8)]
    run_ids = {json.loads(run.communicate()[0])["run_id"] for run in runs}
    assert [run.returncode for run in runs] == [0] * 8
    counts = cli("query", "SELECT run_id, COUNT(*) AS n FROM responses GROUP BY 1", "--json").json
    assert {row["run_id"]: row["n"] for row in counts} == dict.fromkeys(run_ids, 2)
    assert len(run_ids) == 8


def test_a_large_run_from_a_script_with_no_main_guard(large):
    script = write(
        "s.py",
        f"import scoreloop\nm = scoreloop.evaluate('{large}', 'rouge_1').metrics['rouge_1']\nprint(m.scored, m.value)",
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("40000 1.0\n", "")


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_leaves_nothing_behind(large, cli):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    run = subprocess.Popen([*SCORELOOP, "run", large], stderr=terminal, start_new_session=True, env=environment)
    os.close(terminal)
    shown = b""
    while b"Scoring" not in shown:
        shown += os.read(screen, 4096)
    os.killpg(run.pid, signal.SIGINT)
    with suppress(OSError):
        while more := os.read(screen, 4096):
            shown += more
    assert run.wait() == 130
    assert b"Traceback" not in shown
    assert list(Path(".scoreloop").rglob("*.parquet")) == []


def test_a_closed_pipe_is_not_reported_as_a_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*SCORELOOP, "run", write("a.jsonl", pairs(("a", "a")))], stdout=writer, check=False)
    assert done.returncode == 141


def test_the_wheel_works_outside_the_checkout(tmp_path):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", ROOT, "--wheel", "--out-dir", "dist"], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, "fresh"], check=True)
    pins = ["--constraint", ROOT / "requirements" / "run.txt"]
    subprocess.run([*uv, "pip", "install", "--python", "fresh", *pins, *Path("dist").glob("*.whl")], check=True)
    command = tmp_path / "fresh" / "bin" / "scoreloop"
    data = write("a.jsonl", pairs(("cats", "cat")))
    subprocess.run([command, "run", data, "--gate=rouge_1:stem=true>=1", "--rows-out=o.parquet"], check=True)
    assert (
        json.loads(subprocess.check_output([command, "query", "SELECT * FROM runs", "--json"]))[0]["verdict"] == "pass"
    )
