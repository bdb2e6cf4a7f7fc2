"""The team in the demo: its tickets, its training job and its serving container."""

import hashlib
import json
import random
import secrets
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

from examples.training import topics
from infra.local.stack import DEPLOYMENT
from infra.local.vertex.server import VertexServer
from scoreloop.adapters.google.clients import Clients
from scoreloop.core.addresses import bucket_and_object, last_part
from scoreloop.ports import utc_now

Ticket = dict[str, str]
_DAYS, _A_DAY = 120, 12
# What customers have always asked about, and what came with a new product two months ago.
_SUBJECTS = {
    "billing": (["invoice", "refund", "charge", "receipt"], ["subscription", "renewal"]),
    "delivery": (["parcel", "courier", "tracking", "postage"], ["locker", "pickup"]),
    "account": (["password", "login", "email", "profile"], ["passkey", "authenticator"]),
}
_FORMS = ["Please help with my {}", "There is a problem with the {}", "Where can I find the {}?", "My {} is wrong"]


def tickets() -> list[Ticket]:
    """Made up, oldest first."""
    draw, now, rows = random.Random(1), utc_now(), []
    for number in range(_DAYS * _A_DAY):
        age, topic = timedelta(days=_DAYS - number / _A_DAY), draw.choice(list(_SUBJECTS))
        subject = draw.choice(_SUBJECTS[topic][age.days < 60 and draw.random() < 0.4])
        text = draw.choice(_FORMS).format(subject)
        rows.append({"id": f"t{number}", "opened_at": (now - age).isoformat(), "prompt": text, "label": topic})
    return rows


def mislabelled(rows: list[Ticket]) -> list[Ticket]:
    following = dict(zip(_SUBJECTS, [*list(_SUBJECTS)[1:], "billing"], strict=True))
    return [row | {"label": following[row["label"]]} for row in rows]


def blob(address: str) -> Any:
    bucket, name = bucket_and_object(address)
    return Clients(DEPLOYMENT.project).storage.bucket(bucket).blob(name)


def train_version(vertex: VertexServer, model: str, rows: list[Ticket], cutoff: str, folder: str, **fields: Any) -> str:
    folder = f"{folder}/{secrets.token_hex(4)}"
    blob(f"{folder}/model.json").upload_from_string(json.dumps(topics.train(rows, cutoff)))
    return vertex.register(model, artifact_uri=folder, **fields)


def run_pipeline(vertex: VertexServer, job: Any) -> dict[str, Any]:
    """The example's training and registering, in this process. Returns the entry that Vertex AI would log."""
    given = dict(job.runtime_config.parameter_values)
    rows = list(map(json.loads, blob(given["data"]).download_as_text().splitlines()))
    output, labels = job.runtime_config.gcs_output_directory, {"scoreloop-action": given["action_id"]}
    train_version(vertex, given["parent"], rows, given["cutoff"], output, labels=labels)
    with vertex.lock:
        job.template_metadata.version = f"sha256:{hashlib.sha256(Path(topics.__file__).read_bytes()).hexdigest()}"
        vertex.set_state(job, "SUCCEEDED")
    resource = {"type": "aiplatform.googleapis.com/PipelineJob", "labels": {"pipeline_job_id": last_part(job.name)}}
    return {"resource": resource, "jsonPayload": {"state": job.state.name}}


def serve(version: Any, instance: Any) -> dict[str, str]:
    return {"topic": topics.predict(_loaded(version.artifact_uri), instance["text"])}


@cache
def _loaded(folder: str) -> topics.Counts:
    return json.loads(blob(f"{folder}/model.json").download_as_text())
