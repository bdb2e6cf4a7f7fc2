import datetime
import json
import os
import subprocess
import sys
from itertools import count

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from infra.local.vertex.server import VertexServer
from scoreloop.core.topology import Topic
from scoreloop.remedies.provenance import lineage_of
from tests.remedies.test_rollback import before_first, lose_reply, lose_request
from tests.support.data import write
from tests.support.fleet import ENDPOINT, MODEL
from tests.support.workshop import HOLDOUT, Workshop, cases, settings
from tests.support.world import WRITES, Killed

STORE = "projects/test/locations/us-central1/metadataStores/default"
READ_BACK = """
import json, sys
from google.auth.credentials import AnonymousCredentials
from google.cloud import aiplatform

aiplatform.init(project="test", location="us-central1", credentials=AnonymousCredentials(), api_endpoint=sys.argv[1])
[experiment] = aiplatform.Experiment.list()
[row] = experiment.get_data_frame(include_time_series=False).to_dict("records")
run = aiplatform.ExperimentRun(row["run_name"], experiment)
steps = {}
for step in run.get_executions():
    sides = step.get_input_artifacts(), step.get_output_artifacts()
    steps[step.display_name.split()[0]] = [sorted(one.display_name for one in side) for side in sides]
print(json.dumps({"row": row, "steps": steps}))
"""


def recording(shop, **more):
    shop.settings = {"keeps_lineage": True}
    config = settings(labels={"retrieval": "v3"})
    config["suites"]["Live_1"] = {"model": MODEL, "metrics": ["accuracy"]}
    shop.configure(**config | more)
    return shop


def measure(shop, version="1"):
    rows = [row | {"prediction": 1} for row in cases()]
    shop.request({"suite": "Live_1", "rows": rows, "labels": {"model_version": version}})
    return shop.drain()


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    return key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ), certificate.public_bytes(pem)


def test_googles_sdk_reads_the_run_and_its_links_back(tmp_path, server, monkeypatch, request):
    monkeypatch.setattr(VertexServer, "tls", self_signed())
    vertex = request.getfixturevalue("vertex")
    [result] = recording(Workshop(tmp_path, vertex, server, copies=2)).retrain().results()
    roots = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(write("roots.pem", vertex.tls[1]))}
    command = [sys.executable, "-c", READ_BACK, f"localhost:{vertex.tls_port}"]
    found = json.loads(subprocess.check_output(command, env=os.environ | roots, timeout=60).splitlines()[-1])
    wanted = {
        "experiment_name": "scoreloop-release",
        "run_name": result.run_id,
        "state": "COMPLETE",
        "param.dataset_version": result.dataset_version,
        "param.label.retrieval": "v3",
        "param.model": f"{MODEL}@2",
        "metric.accuracy": 1,
        "metric.verdict": "pass",
    }
    assert found["row"].items() >= wanted.items()
    assert found["steps"] == {"training": [[], ["7@2"]], "scoreloop": [["7@1", "7@2", HOLDOUT], ["metrics"]]}


def test_an_outage_delays_lineage_and_nothing_else(shop, vertex):
    vertex.denied = {"CreateContext"}
    recording(shop).retrain()
    assert (vertex.shares(ENDPOINT), vertex.under(STORE, "contexts")) == ({"7@2": 100}, [])
    assert lineage_of(shop.store, "7@2").training.code == "trainer"
    vertex.denied = set()
    shop.tick(minutes=16)
    assert (
        len(vertex.under(STORE, "contexts")),
        len(vertex.under(f"{MODEL}@2", "evaluations")),
        shop.store.keys("open/"),
    ) == (2, 1, [])


@pytest.mark.parametrize("fault", [lose_reply, lose_request])
def test_an_unanswered_import_attaches_once(shop, vertex, fault):
    before_first(vertex, "ImportModelEvaluation", fault)
    shop.copies = 3
    measure(recording(shop)).tick(minutes=16)
    [evaluation] = vertex.under(f"{MODEL}@1", "evaluations")
    assert (evaluation.metadata["metrics"]["accuracy"], "classification" in evaluation.metrics_schema_uri) == (
        0.5,
        True,
    )


def test_an_evaluation_holds_only_what_its_schema_has(shop, vertex):
    rows = [{"label": n % 2, "prediction": 1} for n in range(10)]
    labels = {"model_version": "1"}
    recording(shop).request({"suite": "Live_1", "rows": rows, "metrics": ["mae", "f1"], "labels": labels})
    shop.drain()
    [evaluation] = vertex.under(f"{MODEL}@1", "evaluations")
    assert (dict(evaluation.metrics), "f1" in evaluation.metadata["metrics"]) == ({"meanAbsoluteError": 0.5}, True)


def test_a_kill_around_each_write_attaches_once(shop, vertex):
    recording(shop)
    for point in count():
        points = count()

        def around(name, arguments, call, points=points, point=point):
            counts = name in WRITES and shop.current[0] == Topic.LINEAGE
            if counts and next(points) == point:
                raise Killed
            done = call()
            if counts and next(points) == point:
                raise Killed
            return done

        shop.around = around
        measure(shop).tick(minutes=16)
        assert (len(vertex.under(f"{MODEL}@1", "evaluations")), shop.store.keys("open/")) == (point + 1, [])
        if next(points) <= point:
            break
    assert (point >= 8, len(lineage_of(shop.store, "7@1").runs)) == (True, point + 1)


@pytest.mark.parametrize("version", ["99", "1/../../8@1", "stable"])
def test_a_label_can_only_pick_a_version_that_exists(shop, vertex, version):
    measure(recording(shop), version)
    assert (shop.effects("ImportModelEvaluation"), len(vertex.under(STORE, "contexts")), shop.store.keys("open/")) == (
        0,
        2,
        [],
    )


def test_it_can_be_turned_off(shop, vertex):
    measure(recording(shop, deployment={"lineage": False}))
    assert (len(shop.results()), vertex.under(STORE, "contexts")) == (1, [])
