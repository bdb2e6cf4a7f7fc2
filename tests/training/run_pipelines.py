"""Run in the environment that has kfp. It prints what happened as one line of JSON."""

import json
import runpy
import sys
from pathlib import Path

from kfp import compiler, components, local

from scoreloop.pipelines import evaluation_component

examples = Path(sys.argv[1])
example = runpy.run_path(str(examples / "training" / "pipeline.py"))["training_pipeline"]("an-image")
compiler.Compiler().compile(example, "pipeline.yaml")
compiler.Compiler().compile(evaluation_component(package="https://example.com/scoreloop.whl"), "installing.yaml")
compiler.Compiler().compile(evaluation_component(image="an-image"), "component.yaml")
local.init(runner=local.SubprocessRunner(use_venv=False))
step, found = components.load_component_from_file("component.yaml"), {"name": evaluation_component(image="i").name}

config = {"suites": {"faq": {"metrics": ["rouge_l"], "gates": ["rouge_l>=0.7"]}}}
given = {"address": str(examples / "support_answers.jsonl"), "suite": "faq", "config": config}
outputs = step(**given).outputs
found["passed"] = [
    outputs["Output"],
    outputs["summary"].metadata,
    len(Path(outputs["rows"].path).read_text().splitlines()),
]


def fails(run, **arguments):
    try:
        run(**arguments)
    except RuntimeError:
        return True
    return False


found["fails"] = [fails(step, **given, gates=["rouge_l>=0.9"]), fails(step, **given, scoreloop_version="0.0.1")]
trained = {"data_version": "1", "cutoff": "2100-01-01T00:00:00Z", "action_id": "a"}
found["pipeline fails"] = [
    fails(example, data=str(Path(name).resolve()), **trained) for name in ("good.jsonl", "noise.jsonl")
]
print(json.dumps(found))
