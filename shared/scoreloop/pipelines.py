"""scoreloop as a step of a Kubeflow pipeline. It needs the `pipelines` extra."""

from typing import Any, Optional

from kfp import dsl
from kfp.dsl import Artifact, ClassificationMetrics, Dataset, Input, Metrics, Output

from scoreloop.core.errors import BadInput
from scoreloop.core.version import VERSION

_PLAIN_IMAGE = "python:3.13-slim"


def evaluation_component(image: str | None = None, package: str | None = None) -> Any:
    """For an `image` with this version of scoreloop and kfp in it, or one that installs `package`, by its URL."""
    if not (image or package):
        raise BadInput("give an image that has scoreloop in it, or the package to install")
    component = dsl.component(
        _evaluate,
        base_image=image or _PLAIN_IMAGE,
        packages_to_install=[package] if package else None,
        install_kfp_package=package is not None,
    )
    spec = component.component_spec
    spec.name = f"scoreloop-evaluate-{VERSION.replace('.', '-')}"
    # A compiled pipeline outlives the image that it names, so the step checks that they still match.
    spec.inputs["scoreloop_version"].default = VERSION
    return component


# kfp copies this function's text into the pipeline. It can use only what it imports, and kfp's own spelling of types.
def _evaluate(
    summary: Output[Metrics],
    confusion: Output[ClassificationMetrics],
    rows: Output[Dataset],
    result: Output[Artifact],
    dataset: Optional[Input[Dataset]] = None,  # noqa: UP045
    address: str = "",
    suite: str = "",
    config: dict = {},  # type: ignore[type-arg]  # noqa: B006
    metrics: list = [],  # type: ignore[type-arg]  # noqa: B006
    gates: list = [],  # type: ignore[type-arg]  # noqa: B006
    options: dict = {},  # type: ignore[type-arg]  # noqa: B006
    scoreloop_version: str = "",
) -> str:
    """Scores a dataset, and fails unless every gate passes.

    Args:
        dataset: An earlier step's output.
        address: In its place, a file, gs://… or bq://…. With neither, the suite's dataset.
        suite: A suite in `config`.
        config: What scoreloop.yaml would hold.
        metrics: In place of the suite's.
        gates: Besides the suite's.
        options: Further arguments of scoreloop.evaluate, such as baseline or project.
        scoreloop_version: The version that the step was compiled with.

    Returns:
        "pass", or "none" if there were no gates.
    """
    from pathlib import Path
    from shutil import move
    from tempfile import TemporaryDirectory

    from scoreloop.api import evaluate
    from scoreloop.core.version import VERSION

    if scoreloop_version != VERSION:
        raise RuntimeError(f"the step was compiled with scoreloop {scoreloop_version}, and the image has {VERSION}")
    with TemporaryDirectory() as folder:
        scored = Path(folder, "rows.jsonl")
        options.update(home=options.get("home", folder), suite=suite, config=config, rows_out=scored)
        run = evaluate(dataset.path if dataset else address or None, metrics or None, gates, **options)
        move(scored, rows.path)
    Path(result.path).write_text(run.model_dump_json())
    for name, value in run.figures.items():
        summary.log_metric(name, value)
    for one in run.metrics.values():
        if "matrix" in (extra := one.model_extra or {}):
            confusion.log_confusion_matrix(extra["classes"], extra["matrix"])
    # A failed step's artifacts are not shown, so its log must say it all.
    print(run.model_dump_json())
    if run.exit_status:
        raise RuntimeError(f"{run.verdict}: {run.reason}")
    return run.verdict or "none"
