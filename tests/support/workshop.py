"""A fleet whose model can be retrained. Each version's quality is the share of the holdout that it gets right."""

from datetime import timedelta

from infra.local.vertex.prediction import predicted
from scoreloop.remedies import people
from tests.support.data import jsonl
from tests.support.fleet import CUSTOM_JOB, ENDPOINT, MODEL, ROLLBACK, Fleet
from tests.support.model_server import Say

HOLDOUT = "gs://acme-ml/holdout.jsonl"
PROMOTE = {"action": "promote", "endpoint": ENDPOINT, "model": MODEL, "suite": "release", "cooldown_minutes": 0}
TRAIN = {"promote": "ship", "cooldown_minutes": 0, "max_per_day": 99}
CLASSIFIER = {
    "kind": "vertex_endpoint",
    "model": ENDPOINT,
    "predicts": {"features": ["n"], "prediction": "predictions[0]"},
}
RELEASE = {"dataset": HOLDOUT, "candidate": "classifier", "metrics": ["accuracy"], "gates": ["accuracy>=0.6"]}


def settings(train=CUSTOM_JOB, promote=None, **suite):
    remedies = {"fix": ROLLBACK, "train": train | TRAIN, "ship": PROMOTE | (promote or {})}
    return {"remedies": remedies, "suites": {"release": RELEASE | suite}, "models": {"classifier": CLASSIFIER}}


def serving(vertex, server, quality):
    def container(version, instance):
        return instance["n"] % 2 ^ (instance["n"] % 10 >= 10 * quality.get(version.version_id, 1))

    def say(call):
        status, body = predicted(vertex, container, call.path, call.body)
        return Say(status=status, body=body)

    server.say = say


def cases(count=10):
    return [{"n": n, "label": n % 2} for n in range(count)]


class Workshop(Fleet):
    """Version 1 is the stable one, and serves."""

    def __init__(self, folder, vertex, server, seed=0, copies=1, **more):
        super().__init__(folder, vertex, seed=seed, copies=copies, **settings(**more))
        self.quality = {}
        serving(vertex, server, self.quality)
        self.bucket.objects[HOLDOUT] = 1, jsonl(cases())
        vertex.add_version(MODEL, "1", "stable")
        self.release(1)

    def finish_job(self, quality=1):
        job = self.vertex.jobs()[-1]
        version = self.vertex.register(MODEL, labels={"scoreloop-action": job.labels["scoreloop-action"]})
        self.vertex.set_state(job, "SUCCEEDED")
        self.quality[version] = quality
        return self

    def retrain(self, quality=1):
        self.later(minutes=1).alert("train")
        return self.finish_job(quality).settle()

    def promote(self, version, cutoff=None):
        return self.ask(people.promote, self.handlers.config, version, None, cutoff)

    def settle(self, ticks=4, pause=timedelta(minutes=1)):
        for _ in range(ticks):
            self.tick(seconds=pause.total_seconds())
        return self

    def last(self, purpose="act", action="promote"):
        return next((one for one in reversed(self.actions()) if (one.action, one.purpose) == (action, purpose)), None)

    def endpoints(self):
        return [one.name.rpartition("/")[2] for one in self.vertex.under(ENDPOINT.rsplit("/", 2)[0], "endpoints")]

    def deployed(self):
        return sorted(one.model_version_id for one in self.vertex.find(ENDPOINT).deployed_models)
