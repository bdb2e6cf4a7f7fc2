"""Everything that goes wrong during the soak, one spell after another."""

import json
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import scoreloop
from infra.local.trouble import Trouble
from scoreloop.adapters.google import clients
from tests.support.model_server import Say, refusal, verdict

_FAILING = [Trouble.DOWN, Trouble.DOWN, Trouble.TIMED_OUT]
# Cloud Storage's client retries every such fault, so only this long an outage ever reaches a handler.
_PAST_PATIENCE = clients.PATIENCE_SECONDS + 10
_OUTAGES = {
    (clients.STORAGE,): _PAST_PATIENCE,
    (clients.PUBSUB,): 25,
    (clients.BIGQUERY, clients.BIGQUERY_STORAGE): 25,
    (clients.VERTEX, clients.CLOUD_RUN): 25,
    (clients.MONITORING,): 25,
}


def grade(response):
    return 1 + int(response.rpartition(" ")[2]) % 5


class Weather:
    def __init__(self, running, models, killer, config, folder):
        self._servers, self._killer, self._config, self._folder = running.servers, killer, config, folder
        self._random, self.met = random.Random(3), Counter()
        self._services, self._troubles, self._judge = None, [None], None
        running.iam.trouble, models.say = self._trouble, self._say

    def spells(self):
        """Each begins when it is asked for, and gives its name and how many seconds it lasts."""
        yield "fair", 15
        for services, seconds in _OUTAGES.items():
            yield from self._of_services(f"{services[0]} down", seconds, _FAILING, services)
        yield from self._of_services("429 from every service", 30, [Trouble.THROTTLED, None, None])
        yield from self._of_services("replies lost", 40, [Trouble.REPLY_LOST, *[None] * 7])
        for name, reply in {"429": refusal(429), "down": refusal(503), "hanging": Say(delay=3600)}.items():
            self._judge = name, reply
            yield f"judge {name}", 20
            self._judge = None
        self._change_config()
        yield "another config", 20
        release = self._next_release()
        for name in self._servers:
            self._restart(name, PYTHONPATH=str(release))
            yield f"{name} redeployed", 3

    def _of_services(self, name, seconds, troubles, services=None):
        self._services, self._troubles = services, troubles
        yield name, seconds
        self._troubles = [None]
        yield "fair", 15

    def _trouble(self, service):
        trouble = self._random.choice(self._troubles) if service in (self._services or [service]) else None
        self.met.update([(service, trouble)] if trouble else [])
        return trouble

    def _say(self, call):
        if judge := self._judge:
            self.met["judge", judge[0]] += 1
            return judge[1]
        return Say(verdict(grade(call.block("response"))), delay=0.3)

    def _change_config(self):
        settings = json.loads(self._config.read_text())
        settings["suites"]["plain"] |= {"metrics": ["exact_match", "non_empty"], "shard_rows": 7}
        self._config.write_text(json.dumps(settings))
        for name in self._servers:
            self._restart(name)

    def _next_release(self):
        """One whose `exact_match` has another signature, and the opposite scores."""
        package = self._folder / "release" / "scoreloop"
        shutil.copytree(Path(scoreloop.__file__).parent, package)
        checks = package / "metrics" / "checks.py"
        source = checks.read_text().replace('name = "exact_match"', 'name = "exact_match"\n    version = 2')
        checks.write_text(source.replace("str.__eq__", "str.__ne__"))
        return package.parent

    def _restart(self, name, **settings):
        with self._killer.sparing(self._servers[name]):
            self._servers[name].restart(**settings)
            time.sleep(0.5)
