import random
import threading
import time
from collections import Counter


class Killer:
    """Sends SIGKILL to a function a few milliseconds into a delivery, and starts it again."""

    def __init__(self, functions, lives, chance):
        self.kills = Counter()
        self._functions = {server.port: (name, server) for name, server in functions.items() if name in lives}
        self._lives, self._chance, self._random = lives, chance, random.Random(2)
        self._busy = {port: threading.Lock() for port in self._functions}

    def __call__(self, port):
        if port in self._busy and self._random.random() < self._chance and self._busy[port].acquire(blocking=False):
            threading.Thread(target=self._kill, args=(port,)).start()

    def _kill(self, port):
        name, server = self._functions[port]
        try:
            if self.kills[name] < self._lives[name]:
                time.sleep(self._random.random() * 0.15)
                self.kills[name] += 1
                server.restart()
                time.sleep(4)  # or every kill would fall among its imports
        finally:
            self._busy[port].release()

    def sparing(self, server):
        """While this is held, that function is left alone."""
        return self._busy[server.port]

    def stop(self):
        for lock in self._busy.values():
            lock.acquire()
