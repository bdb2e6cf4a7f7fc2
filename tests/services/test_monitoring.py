"""A label takes 1,024 bytes, and a metric's name holds its options."""

import pytest

from infra.local.monitoring_server import MonitoringServer
from scoreloop.adapters.google.clients import MONITORING, Clients
from scoreloop.adapters.google.monitoring import CloudMonitor
from scoreloop.core.config import Config
from scoreloop.core.errors import BadInput
from scoreloop.core.topology import Deployment
from scoreloop.deploy.policies import policies
from scoreloop.ports import Point

ACME = Deployment.named("acme-prod")
LONG = "regex:pattern=" + "я" * 600


def test_long_names_are_each_written_once(monkeypatch, request):
    monitoring = MonitoringServer(ACME.project)
    request.addfinalizer(monitoring.stop)
    monkeypatch.setenv(MONITORING, monitoring.host)
    names = ["a" * 1024, f"{LONG}a", f"{LONG}b"]
    CloudMonitor(Clients(ACME.project), ACME).write([Point("metric/value", {"metric": name}, 1) for name in names])
    labels = [point.labels["metric"] for point in monitoring.points]
    assert (len(labels), len(set(labels)), labels[0]) == (3, 3, names[0])


def test_a_policy_that_could_never_match_is_refused():
    alert = {"signal": "score", "suite": "faq", "metric": LONG, "below": 0.5}
    config = Config.model_validate({"suites": {"faq": {"metrics": [LONG]}}, "alerts": {"low": alert}})
    with pytest.raises(BadInput, match="so long a metric"):
        policies(config, ACME)
