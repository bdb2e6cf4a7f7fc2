"""Ctrl-C, a full disk and a home that may not be written. A run is stored whole or leaves nothing."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from tests.support.data import write
from tests.support.scoring import pairs

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def data():
    write("scoreloop.yaml", "suites: {default: {metrics: [exact_match], shard_rows: 2}}")
    return write("a.jsonl", pairs(("a", "a"), ("b", "c"), ("d", "d")))


def stored(cli):
    """The rows of each run, which the list of runs, the views and the folders must all agree on."""
    listed = {run["run_id"]: run["rows"] for run in cli("runs", "--limit=100", "--json").json}
    counts = cli("query", "SELECT run_id, COUNT(*) AS n FROM responses GROUP BY 1", "--json").json
    assert {row["run_id"]: row["n"] for row in counts} == listed
    for folder in ("state/runs", "warehouse/streams"):
        assert {path.name for path in Path(".scoreloop", folder).glob("*")} == listed.keys()
    assert list(Path().rglob("*.unfinished")) == []
    return list(listed.values())


@pytest.mark.parametrize(("fault", "status", "lasts"), [(KeyboardInterrupt(), 130, False), (FULL, 4, True)])
def test_a_fault_at_each_write(cli, data, monkeypatch, fault, status, lasts):
    outcomes = set()
    for point in count():
        writes = count()

        def fsync(_, point=point, writes=writes):
            if (number := next(writes)) == point or (lasts and number > point):
                raise fault

        shutil.rmtree(".scoreloop", ignore_errors=True)
        monkeypatch.setattr(os, "fsync", fsync)
        printed = cli("run", data)
        if printed.status == 0:
            break
        assert (printed.status, "No space left on device" in printed.err) == (status, lasts), point
        outcomes.add(tuple(stored(cli)))
    assert (outcomes, stored(cli), point > 12) == ({(), (3,)}, [3], True)


def command(*arguments, **settings):
    # Root may write anywhere, unless it gives that up.
    ordinary = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    scoreloop = [*ordinary, sys.executable, "-m", "scoreloop", *arguments]
    return subprocess.run(scoreloop, capture_output=True, text=True, check=False, **settings)


def test_a_file_that_does_not_fit_is_not_left_half_written(cli, data):
    cli("run", data)
    write("report.html", "The last good one")
    done = command("report", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert (done.returncode, "cannot write report.html: File too large" in done.stderr) == (4, True)
    assert (Path("report.html").read_text(), list(Path().glob(".report*"))) == ("The last good one", [])


def test_a_read_only_home_can_be_read_and_says_why_it_takes_no_run(cli, data):
    cli("run", data)
    subprocess.run(["chmod", "-R", "a-w", ".scoreloop"], check=True)
    refused = command("run", data)
    assert (refused.returncode, refused.stderr.endswith("state: Permission denied\n")) == (4, True)
    assert json.loads(command("query", "SELECT row_count FROM runs", "--json").stdout) == [{"row_count": 3}]
    assert [command(*one).returncode for one in (["report"], ["compare", "latest", "latest"], ["actions"])] == [0] * 3
    assert stored(cli) == [3]


def test_a_folder_that_cannot_be_read_does_not_pass_for_empty(cli, data):
    cli("run", data)
    Path(".scoreloop/warehouse/commits").chmod(0)
    done = command("query", "SELECT COUNT(*) FROM runs")
    Path(".scoreloop/warehouse/commits").chmod(0o700)
    assert (done.returncode, "Permission denied" in done.stderr) == (4, True)
