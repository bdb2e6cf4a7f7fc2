"""Trains the topic model, checks it, and registers it. `python pipeline.py IMAGE FILE` compiles it.

The image needs scoreloop, kfp and topics.py. A deployment then evaluates and promotes the registered version.
"""

import sys

from kfp import compiler, dsl
from kfp.dsl import Dataset, Model, Output

from scoreloop.pipelines import evaluation_component


def training_pipeline(image: str) -> dsl.base_component.BaseComponent:
    @dsl.component(base_image=image, install_kfp_package=False)
    def train(data: str, data_version: str, cutoff: str, model: Output[Model], checks: Output[Dataset]) -> None:
        import json
        from pathlib import Path

        import topics

        # Vertex AI mounts Cloud Storage at /gcs.
        rows = list(map(json.loads, Path(data.replace("gs://", "/gcs/", 1)).read_text().splitlines()))
        fitted = topics.train((row for number, row in enumerate(rows) if number % 5), cutoff)
        Path(model.path).mkdir(parents=True, exist_ok=True)
        Path(model.path, "model.json").write_text(json.dumps(fitted))
        model.metadata["data_version"] = data_version
        answered = (row | {"prediction": topics.predict(fitted, row["prompt"])} for row in rows[::5])
        Path(checks.path).write_text("\n".join(map(json.dumps, answered)))

    @dsl.component(base_image=image, install_kfp_package=False)
    def register(model: dsl.Input[Model], parent: str, serving_image: str, action_id: str) -> None:
        from google.cloud import aiplatform

        _, project, _, location, *_ = parent.split("/")
        aiplatform.Model.upload(
            project=project,
            location=location,
            parent_model=parent,
            is_default_version=False,
            artifact_uri=model.uri,
            serving_container_image_uri=serving_image,
            labels={"scoreloop-action": action_id},  # by which scoreloop finds this version
        )

    evaluate = evaluation_component(image=image)

    @dsl.pipeline(name="train-topics")
    def pipeline(
        data: str, data_version: str, cutoff: str, action_id: str, parent: str = "", serving_image: str = ""
    ) -> None:
        trained = train(data=data, data_version=data_version, cutoff=cutoff)
        # A model that has learnt nothing is not worth the machines that a full evaluation takes.
        checked = evaluate(dataset=trained.outputs["checks"], gates=["accuracy>=0.5"])
        with dsl.If(parent != ""):
            model = trained.outputs["model"]
            register(model=model, parent=parent, serving_image=serving_image, action_id=action_id).after(checked)

    return pipeline


if __name__ == "__main__":
    compiler.Compiler().compile(training_pipeline(sys.argv[1]), sys.argv[2])
