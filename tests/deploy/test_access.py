"""What the grants keep each function from, and what retention_days deletes."""

import json
import secrets
from collections import Counter

import pytest

from infra.local.iam import Iam
from infra.local.permissions import Need
from scoreloop.core.config import Config, load_config
from scoreloop.core.messages import Message
from scoreloop.core.topology import FUNCTIONS, Topic
from scoreloop.deploy.blueprint import EXPIRING, KEPT
from scoreloop.deploy.grants import grants
from scoreloop.deploy.roles import CUSTOM, PREDEFINED
from scoreloop.state.open_work import open_work
from tests.deploy.conftest import ACME, CONFIG
from tests.support.data import ROOT, jsonl
from tests.support.fleet import ENDPOINT, MODEL, ROLLBACK, Fleet, notification
from tests.support.world import World

STATE = f"projects/_/buckets/{ACME.state_bucket}/objects"
CI, PEOPLE = "serviceAccount:ci@acme-prod.iam.gserviceaccount.com", "group:on-call@example.com"


@pytest.mark.parametrize(
    ("permission", "resource", "who"),
    [
        ("aiplatform.endpoints.update", "projects/acme-prod/locations/l/endpoints/1", {"advance_remedy"}),
        ("aiplatform.endpoints.predict", "projects/acme-prod/locations/l/endpoints/1", {"score_shard"}),
        ("pubsub.topics.publish", ACME.topic_path(Topic.ALERTS), {"on_run_ended", "sweep"}),
        ("storage.objects.create", f"{STATE}/ledger/words/1/approved", {PEOPLE}),
        ("storage.objects.delete", f"{STATE}/ledger/freeze.json", {PEOPLE}),
        ("storage.objects.create", f"{STATE}/ledger/opened/1.json", {"on_alert", "advance_remedy", PEOPLE}),
        ("storage.objects.delete", f"{STATE}/ledger/books/1/1.json", set()),
        ("storage.objects.delete", f"{STATE}/quarantined/1.json", {"advance_remedy"}),
        ("storage.objects.get", f"{STATE}/replies/1", {"score_shard"}),
        (
            "storage.objects.get",
            f"{STATE}/ended/1.json",
            {
                "on_eval_request",
                "finish_run",
                "advance_remedy",
                "watch_traffic",
                "sweep",
                CI,
                PEOPLE,
                "group:leads@example.com",
            },
        ),
        ("storage.objects.get", "projects/_/buckets/acme-holdout/objects/other.jsonl", set()),
        ("storage.objects.get", "projects/_/buckets/acme-ml/objects/data/train.jsonl", {"watch_traffic"}),
        ("secretmanager.versions.access", "projects/acme-prod/secrets/slack-webhook/versions/1", {"send_notice"}),
        ("secretmanager.versions.access", "projects/acme-prod/secrets/partner/versions/1", {"score_shard"}),
    ],
)
def test_who_may(permission, resource, who):
    config = load_config(CONFIG)
    iam = Iam(config, ACME)
    assert {one for one in grants(config, ACME) if iam.allows(one, Need(permission, resource))} == who


def test_with_no_remedies_nothing_can_be_changed_in_vertex():
    roles = {right.role for rights in grants(Config(), ACME).values() for right in rights}
    assert roles & CUSTOM.keys() == {"appendRows", "callModels", "recordLineage"}


@pytest.mark.parametrize("suites", [0, 21, 200])
def test_conditions_stay_within_iams_limits(suites):
    many = {"suites": {f"s{n}": {"dataset": f"gs://held/{n}.jsonl"} for n in range(suites)}}
    config = Config.model_validate(many) if suites else load_config(CONFIG)
    given = [(who, right) for who, rights in grants(config, ACME).items() for right in rights]
    assert max(Counter((who, right.role, right.resource) for who, right in given).values()) <= 20
    assert max(len(right.prefixes) for _, right in given) <= 13
    iam = Iam(config, ACME)
    needs = (Need("storage.objects.get", f"projects/_/buckets/held/objects/{n}.jsonl") for n in range(suites + 1))
    assert [iam.allows("on_eval_request", need) for need in needs] == [True] * suites + [False]


def test_open_work_cannot_pose_as_an_alert(tmp_path):
    world = World(tmp_path)
    open_work(
        world.store, "x", Message(topic=Topic.ALERTS, data=json.dumps(notification("fix", world.time)).encode()), None
    )
    assert world.tick(minutes=1).published == []


def test_the_manual_has_every_role_and_function():
    page = (ROOT / "docs" / "permissions.md").read_text()
    names = [*FUNCTIONS, *CUSTOM, *(role.removeprefix("roles/") for role in PREDEFINED)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_each_of_our_own_alerts_has_a_runbook(blueprint):
    sections = {line[3:] for line in (ROOT / "docs" / "runbook.md").read_text().splitlines() if line.startswith("## ")}
    assert sections == {name.removeprefix("own.") for name in blueprint["policies"] if name.startswith("own.")}


def test_what_outlives_retention_holds_nothing_from_a_row(tmp_path, vertex, server):
    private = secrets.token_hex(8)
    suite = {"production": True, "remedy": "fix", "gates": ["coherence<=2"], "notify": "fail", **server.as_judge}
    fleet = Fleet(
        tmp_path,
        vertex,
        remedies={"fix": ROLLBACK},
        suites={"live": suite | {"dataset": "gs://abc/d", "schedule": "0 0 1 1 *"}},
    )
    vertex.add_version(MODEL, "1", "stable")
    fleet.release(1).release(2)
    for number in range(30):
        fleet.request({"suite": "live", "id": number, "prompt": private, "response": f"{private}{number}"})
    fleet.send(
        Topic.DEAD_LETTERS, private.encode(), {"CloudPubSubDeadLetterSourceSubscription": "scoreloop-requests-push"}
    )
    fleet.approve(fleet.drain().tick(minutes=2).actions()[0])
    assert vertex.shares(ENDPOINT) == {"7@1": 100}

    kept = {key: data for key, data in fleet.store.objects.items() if not key.startswith(tuple(EXPIRING))}
    assert all(key.startswith(tuple(KEPT)) and private.encode() not in data for key, data in kept.items())
    assert private not in str(fleet.stored_actions())


def test_a_monthly_schedule_does_not_run_again_when_its_record_expires(tmp_path):
    world = World(
        tmp_path, retention_days=7, suites={"monthly": {"dataset": "gs://abc/d.jsonl", "schedule": "0 0 3 * *"}}
    )
    world.bucket.objects["gs://abc/d.jsonl"] = 1, jsonl([{"response": "a"}])
    assert len(world.tick(minutes=1).tick(days=1).results()) == 1
    for folder in EXPIRING:
        world.store.delete_folder(folder)
    assert world.tick(days=7).results() == []


def test_every_folder_that_anyone_may_write_to_expires_or_is_meant_to_be_kept():
    given = grants(load_config(CONFIG), ACME).values()
    rights = [right for rights in given for right in rights if right.resource == ACME.state_bucket]
    assert {prefix.partition("/")[0] + "/" for right in rights for prefix in right.prefixes} == {*EXPIRING, *KEPT}
