"""Stands in front of the emulators that speak gRPC, to see each call, and refuse or fail some."""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import grpc

from infra.local.trouble import Trouble

_LARGE = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]
# In a protocol buffer, text follows its length.
_NAME = re.compile(rb"(.)(projects/[\w/.-]+)", re.DOTALL)
_STREAMING = ("AppendRows", "ReadRows")
_CODES = {
    Trouble.DOWN: grpc.StatusCode.UNAVAILABLE,
    Trouble.THROTTLED: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Trouble.TIMED_OUT: grpc.StatusCode.DEADLINE_EXCEEDED,
    Trouble.REPLY_LOST: grpc.StatusCode.UNAVAILABLE,
}


@dataclass(frozen=True)
class GrpcCall:
    method: str  # /package.Service/Method
    resource: str
    request: bytes  # empty for a stream


@cache
def _channel(host: str, agent: str) -> Any:
    return grpc.insecure_channel(host, [*_LARGE, ("grpc.primary_user_agent", agent)])


class GrpcProxy:
    def __init__(
        self,
        upstreams: Mapping[str, str],
        refuse: Callable[[GrpcCall], str | None],
        trouble: Callable[[str], Trouble | None] = lambda key: None,
    ) -> None:
        """Each upstream gets a port of its own, given in `hosts` under the same key."""
        self._upstreams, self._refuse, self._trouble, pool = upstreams, refuse, trouble, ThreadPoolExecutor(64)
        self._servers = {key: grpc.server(pool, [_Router(self, key)], options=_LARGE) for key in upstreams}
        self.hosts = {key: f"127.0.0.1:{one.add_insecure_port('127.0.0.1:0')}" for key, one in self._servers.items()}
        for server in self._servers.values():
            server.start()

    def stop(self) -> None:
        for stopped in [server.stop(0) for server in self._servers.values()]:
            stopped.wait()

    @contextmanager
    def passing(self, key: str, method: str, request: bytes, context: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        sent = context.invocation_metadata()
        headers = dict(sent)
        route = parse_qsl("&".join(value for name, value in sent if name == "x-goog-request-params"))
        # Cloud Run routes by the location alone.
        in_body = (name[: ord(length)].decode() for length, name in _NAME.findall(request))
        names = [value for _, value in route if "/" in value] or list(in_body)
        if refusal := self._refuse(GrpcCall(method, names[0] if names else "", request)):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, refusal)
        trouble = self._trouble(key)
        if trouble and trouble != Trouble.REPLY_LOST:
            context.abort(_CODES[trouble], trouble.name)
        agent = headers.pop("user-agent").split()[0]
        try:
            yield (
                _channel(self._upstreams[key], agent),
                {"metadata": list(headers.items()), "timeout": min(context.time_remaining(), 3600)},
            )
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        if trouble:
            context.abort(_CODES[trouble], trouble.name)


class _Router(grpc.GenericRpcHandler):  # type: ignore[misc]
    def __init__(self, proxy: GrpcProxy, key: str) -> None:
        self._proxy, self._key = proxy, key

    def service(self, details: Any) -> Any:
        method = details.method

        def once(request: bytes, context: Any) -> bytes:
            with self._proxy.passing(self._key, method, request, context) as (channel, options):
                return bytes(channel.unary_unary(method)(request, **options))

        def streamed(requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
            with self._proxy.passing(self._key, method, b"", context) as (channel, options):
                yield from channel.stream_stream(method)(requests, **options)

        if method.endswith(_STREAMING):
            return grpc.stream_stream_rpc_method_handler(streamed)
        return grpc.unary_unary_rpc_method_handler(once)
