import socket

import pytest


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """Whatever address a mutation spells, nothing is sent there."""
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def checked(host):
        if host != "127.0.0.1":
            pytest.fail(f"a call to {host!r}")
        return host

    def connect_locally(self, to):
        return connect(self, to if self.family == socket.AF_UNIX else (checked(to[0]), *to[1:]))

    monkeypatch.setattr(socket.socket, "connect", connect_locally)
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *more, **named: look_up(checked(host), *more, **named))
