"""Online prediction over HTTP: each request goes to one of an endpoint's versions, by its split."""

import json
import random
import re
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from infra.local.grpc_server import Refusal, require
from infra.local.vertex.serving import Serving

# What a serving container does: from a model's version and one instance to its prediction.
Container = Callable[[Any, Any], Any]


def predicted(vertex: Serving, container: Container, path: str, body: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """The status and the reply."""
    try:
        match = re.fullmatch(r"/v1/(projects/.+/endpoints/[a-z0-9-]+):predict", path)
        require(match and body.get("instances"), "It is no request for predictions")
        with vertex.lock:
            endpoint = vertex.find(match[1] if match else "")
            slots, shares = list(endpoint.deployed_models), endpoint.traffic_split
            require(shares, "The endpoint has no traffic")
            [slot] = random.choices(slots, [shares.get(one.id, 0) for one in slots])
            version = vertex.version(f"{slot.model}@{slot.model_version_id}")
    except Refusal as refusal:
        status = 404 if refusal.code.name == "NOT_FOUND" else 400
        return status, {"error": {"code": status, "message": refusal.text}}
    predictions = [container(version, instance) for instance in body["instances"]]
    return 200, {"predictions": predictions, "deployedModelId": slot.id, "modelVersionId": slot.model_version_id}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "PredictionServer"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = predicted(self.server.vertex, self.server.container, self.path, body)
        data = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class PredictionServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, vertex: Serving, container: Container) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.vertex, self.container, self.host = vertex, container, f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
