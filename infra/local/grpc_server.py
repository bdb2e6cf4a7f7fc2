"""What our stand-ins for Google's gRPC services share."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import grpc
from grpc import StatusCode


class Refusal(Exception):
    def __init__(self, code: StatusCode, text: str) -> None:
        self.code, self.text = code, text


def require(holds: object, text: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
    if not holds:
        raise Refusal(code, text)


class GrpcServer:
    # A key and its certificate, for a client that will not speak without TLS.
    tls: ClassVar[tuple[bytes, bytes] | None] = None

    def __init__(self) -> None:
        # Called in place of each method, with its name and a function that runs it. Tests put faults here.
        self.around: Callable[[str, Callable[[], Any]], Any] = lambda name, run: run()
        self.lock = threading.RLock()
        self._server = grpc.server(ThreadPoolExecutor(32))
        self.host = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self.tls_port = self.tls and self._server.add_secure_port(
            "127.0.0.1:0", grpc.ssl_server_credentials([self.tls])
        )
        self._server.start()

    def stop(self) -> None:
        self._server.stop(1).wait()

    def check(self, name: str, request: Any, headers: dict[str, str]) -> None:
        """Before every method."""

    def serve(self, service: str, name: str, request_type: Any, method: Callable[[Any], Any]) -> None:
        """The types may be proto-plus or plain protobuf."""

        def handle(request: Any, context: Any) -> Any:
            def run() -> bytes:
                with self.lock:
                    self.check(name, request, dict(context.invocation_metadata()))
                    reply = method(request)
                    return type(reply).serialize(reply) if hasattr(type(reply), "pb") else reply.SerializeToString()

            try:
                return self.around(name, run)
            except Refusal as refusal:
                context.abort(refusal.code, refusal.text)

        parse = getattr(request_type, "deserialize", None) or request_type.FromString
        handler = grpc.method_handlers_generic_handler(
            service, {name: grpc.unary_unary_rpc_method_handler(handle, parse)}
        )
        self._server.add_generic_rpc_handlers([handler])
