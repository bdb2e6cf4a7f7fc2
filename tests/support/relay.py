"""Stands between the Pub/Sub emulator and the functions, and can make delivery as bad as Pub/Sub allows."""

import json
import random
import sched
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


def post(port, body, headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request("POST", "/", json.dumps(body), {"Content-Type": "application/json"} | (headers or {}))
        return connection.getresponse().status
    except (OSError, HTTPException):
        return 502
    finally:
        connection.close()


class _Push(BaseHTTPRequestHandler):
    def do_POST(self):
        envelope = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(self.server.relay(int(self.path[1:]), envelope))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, senders=8, doubled=1.0):
        super().__init__(("127.0.0.1", 0), _Push)
        self.disorderly, self._doubled = False, doubled
        # Called as each message is passed on, with the function's port.
        self.on_delivery = lambda port: None
        self.replies = Counter()
        self._gates = defaultdict(threading.Lock)
        self._random = random.Random(1)
        self._timetable, self._senders = sched.scheduler(), ThreadPoolExecutor(senders)
        self._closed, self._clock = threading.Event(), threading.Thread(target=self._keep_time, daemon=True)
        self._clock.start()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def route(self, endpoint):
        return f"http://127.0.0.1:{self.server_port}/{urlsplit(endpoint).port}"

    def holding(self, port):
        """While this is held, nothing is passed on to that function."""
        return self._gates[port]

    def relay(self, port, envelope):
        """The emulator pushes one message at a time, so for disorder the relay takes over the redelivery."""
        with self._gates[port]:
            pass
        if not self.disorderly:
            return post(port, envelope)
        self._later(self._random.random(), port, envelope)
        return 204

    def _later(self, seconds, port, envelope):
        self._timetable.enter(seconds, 0, self._senders.submit, (self._send, port, envelope))

    def _keep_time(self):
        while not self._closed.wait(0.02):
            self._timetable.run(blocking=False)

    def _send(self, port, envelope):
        self.on_delivery(port)
        twin = envelope | {"message": envelope["message"] | {"messageId": str(self._random.getrandbits(60))}}
        copies = [envelope, twin] if self._random.random() < self._doubled else [envelope]
        with ThreadPoolExecutor(2) as pool:
            statuses = list(pool.map(post, [port] * 2, copies))
        self.replies.update(statuses)
        if set(statuses) != {204}:
            self._later(1 + self._random.random() * 2, port, envelope)

    def stop(self):
        self._closed.set()
        self._clock.join()
        self._senders.shutdown(cancel_futures=True)
        self.shutdown()
