import json
import os
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from infra.local.demo_team import tickets
from infra.local.tools import TOOLS, MissingTool
from scoreloop.core.version import VERSION
from tests.support.data import ROOT, write
from tests.support.tools import needing_tools


def test_the_component_and_the_example_compile_and_run_under_the_local_runner():
    programs = TOOLS / "pipelines" / "bin"
    with needing_tools():
        if not programs.exists():
            raise MissingTool("no kfp: run `make test`")
    draw, rows = random.Random(0), tickets()
    write("good.jsonl", rows)
    write("noise.jsonl", [row | {"label": draw.choice("abcd")} for row in rows])
    settings = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "examples" / "training"),
    }
    command = [programs / "python", Path(__file__).with_name("run_pipelines.py"), ROOT / "examples"]
    printed = subprocess.check_output(command, env=os.environ | settings, text=True)
    found = json.loads(printed.splitlines()[-1])

    verdict, summary, scored = found["passed"]
    assert (verdict, summary["rouge_l"], scored) == ("pass", pytest.approx(0.7651, abs=1e-4), 20)
    assert (found["fails"], found["pipeline fails"]) == ([True, True], [False, True])
    assert all(
        words in printed for words in ("fail: rouge_l>=0.9", "compiled with scoreloop 0.0.1", "fail: accuracy>=0.5")
    )
    name = f"scoreloop-evaluate-{VERSION.replace('.', '-')}"
    assert {"train", name} < yaml.safe_load(Path("pipeline.yaml").read_text())["root"]["dag"]["tasks"].keys()
    assert "https://example.com/scoreloop.whl" in Path("installing.yaml").read_text()
