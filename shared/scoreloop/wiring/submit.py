"""Handing work to a deployment, from outside it."""

import secrets
import time
from pathlib import Path

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.storage import BucketStore
from scoreloop.adapters.local.services import LocalFiles
from scoreloop.core.errors import Unavailable
from scoreloop.core.messages import SUBMITTED_FOLDER, Request, run_id_of_request
from scoreloop.core.results import Result
from scoreloop.core.topology import Deployment
from scoreloop.ports import Ports
from scoreloop.state.endings import ended

_LONGEST_PAUSE_SECONDS = 5


def submit(ports: Ports, deployment: Deployment, request: Request) -> str:
    """Returns the run's id.

    Even a local file goes by request. Left to its upload, a misspelt suite would run the default one and pass.
    """
    dataset, request_id = request.dataset, request.request_id or secrets.token_hex(16)
    if dataset and "://" not in dataset:
        key = f"{SUBMITTED_FOLDER}{secrets.token_hex(8)}/{Path(dataset).name}"
        with LocalFiles().open(dataset, None) as file:
            BucketStore(Clients(deployment.project), deployment.datasets_bucket).upload(key, file)
        dataset = f"gs://{deployment.datasets_bucket}/{key}"
    ports.bus.publish([request.model_copy(update={"dataset": dataset, "request_id": request_id}).message()])
    return run_id_of_request(request.suite, request_id)


def wait_for(ports: Ports, run_id: str, seconds: float) -> Result:
    start = time.monotonic()
    while (result := ended(ports.store, run_id)) is None:
        waited = time.monotonic() - start
        if waited > seconds:
            raise Unavailable(f"run {run_id} has not ended after {seconds:g} s; `scoreloop show` finds it when it has")
        time.sleep(min(0.1 + waited / 10, _LONGEST_PAUSE_SECONDS))
    return result
