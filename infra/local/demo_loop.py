"""`make demo-loop`: bad live traffic rolls a version back, a poor candidate is refused, and a good one is promoted."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from infra.local import demo_team as team
from infra.local.alerting import Policy
from infra.local.stack import DEPLOYMENT, Emulators, emulators, functions
from infra.local.tools import ROOT, MissingTool
from infra.local.vertex.prediction import PredictionServer, predicted
from scoreloop import Loop
from scoreloop.adapters.google.clients import Clients
from scoreloop.cli.main import execute
from scoreloop.core.addresses import table_of
from scoreloop.core.config import load_config
from scoreloop.core.messages import Message
from scoreloop.core.remedy_config import Retrain, Rollback
from scoreloop.core.topology import METRIC_PREFIX, Topic
from scoreloop.ports import GOOGLE_MODELS_EMULATOR, utc_now
from scoreloop.state.actions import ActionReport
from scoreloop.wiring.cloud import cloud_ports

CONFIG = ROOT / "examples" / "loop.yaml"
_PATIENCE_SECONDS = 90
T = TypeVar("T")


class Story:
    """Inside `functions`, with a config that has the example's models, suites and remedies."""

    def __init__(self, cloud: Emulators, folder: Path, config: Path = CONFIG) -> None:
        self._cloud, self._vertex, self._folder, self._config = cloud, cloud.vertex, folder, config
        rollback, retrain = (load_config(config).remedies[f"support-{name}"] for name in ("rollback", "retrain"))
        assert isinstance(rollback, Rollback)
        assert isinstance(retrain, Retrain)
        self._endpoint, self._model, self._data = str(rollback.endpoint), str(rollback.model), str(retrain.data)
        self._output, self._tickets = str(retrain.output), team.tickets()
        self._bus = cloud_ports(DEPLOYMENT).bus

    def tell(self) -> None:
        Clients(DEPLOYMENT.project).storage.create_bucket(team.blob(self._data).bucket)
        self._export(team.mislabelled(self._tickets[:1000]) + self._tickets[1000:])

        print("\n1. Version 1, trained three months ago, serves. A person marks it as stable.")
        self._release(self._tickets[:360])
        self._command("mark-stable", "support-rollback")

        print("\n2. Version 2, trained on shifted labels, replaces it, and an hour of live tickets is logged.")
        self._alert_on("watch/speed", 1, "support-rollback", "2")
        self._log_traffic(self._release(team.mislabelled(self._tickets)))
        print("The watch finds its error budget burning. The alert rolls it back and starts retraining.\n")
        self._bus.publish([Message(topic=Topic.TICKS, data=b"tick")])
        self._report(self._ended("act", "rollback", 1))

        print("\n3. The job trains on an export with many such labels. Its version is evaluated, and refused.")
        self._report(self._trained(1))

        print("\n4. The labels are repaired. Version 1 misses the newer tickets, and that alert retrains again.")
        self._export(self._tickets)
        self._alert_on("metric/value", 0.1, "support-retrain", "1")
        self._measure("1")
        self._report(self._trained(2))
        self._report(self._ended("act", "promote", 1))
        self._measure("4")

        print("\n5. The ledger explains it all.")
        self._ended("clean_up", "promote", 3)
        self._command("actions", "--limit=10")
        self._command("lineage", "7@4")
        evaluations = _eventually(lambda: self._vertex.under(f"{self._model}@4", "evaluations"))
        print(f"\nIn the Model Registry, version 4 has the evaluation {evaluations[0].display_name!r}.")

    def _export(self, rows: list[team.Ticket]) -> None:
        team.blob(self._data).upload_from_string("\n".join(map(json.dumps, rows)))

    def _release(self, rows: list[team.Ticket]) -> str:
        version = team.train_version(self._vertex, self._model, rows, rows[-1]["opened_at"], self._output)
        self._vertex.add_deployed(self._endpoint, self._model, version, f"10{version}")
        self._vertex.set_split(self._endpoint, {f"10{version}": 100})
        return version

    def _answered(self) -> list[team.Ticket]:
        rows = self._tickets[-100:]
        request = {"instances": [{"text": row["prompt"]} for row in rows]}
        _, reply = predicted(self._vertex, team.serve, f"/v1/{self._endpoint}:predict", request)
        return [row | {"prediction": one["topic"]} for row, one in zip(rows, reply["predictions"], strict=True)]

    def _log_traffic(self, version: str) -> None:
        """Dated in the last whole hour, so that the demo need not wait for one."""
        watch, client = load_config(self._config).watches["support"], Clients(DEPLOYMENT.project).bigquery
        table, at = table_of(watch.source), watch.boundary(utc_now()) - watch.window / 2
        rows = ", ".join(f"('{one['prompt']}', {one['prediction'] != one['label']})" for one in self._answered())
        client.create_dataset(table.split(".")[1])
        client.query_and_wait(
            f"CREATE TABLE `{table}` AS SELECT TIMESTAMP '{at:%F %T}' AS routed_at, '{version}' AS version, * "
            f"FROM UNNEST(ARRAY<STRUCT<prompt STRING, passed_on BOOL>>[{rows}])"
        )
        # The watch has found no log so far, and would wait ten minutes to try again.
        store = cloud_ports(DEPLOYMENT).store
        for key in store.keys("watches/support/cursor/"):
            store.delete(key)

    def _measure(self, version: str) -> None:
        answers = self._folder / "answers.jsonl"
        answers.write_text("\n".join(map(json.dumps, self._answered())))
        self._command("submit", str(answers), "--suite=support", f"--label=model_version={version}", "--wait")

    def _alert_on(self, gauge: str, above: float, remedy: str, version: str) -> None:
        def notify(notification: dict[str, Any]) -> None:
            labels = notification["incident"]["metric"]["labels"]
            if (labels.get("suite") or labels.get("watch"), labels.get("model_version")) == ("support", version):
                self._publish(notification)

        policy = Policy(f"Support: {gauge} over {above}", METRIC_PREFIX + gauge, above, {"remedy": remedy}, notify)
        self._cloud.monitoring.listeners.append(policy)

    def _publish(self, body: dict[str, Any]) -> None:
        self._bus.publish([Message(topic=Topic.ALERTS, data=json.dumps(body).encode())])

    def _trained(self, count: int) -> ActionReport:
        self._report(self._ended("act", "retrain", count))
        job = [job for job in self._vertex.jobs() if job.labels["scoreloop-remedy"] == "support-retrain"][-1]
        self._publish(team.run_pipeline(self._vertex, job))
        return self._ended("evaluate", "promote", count)

    def _ended(self, purpose: str, name: str, count: int) -> ActionReport:
        """The latest such action, once so many have ended."""
        loop = Loop(self._config, project=DEPLOYMENT.project)

        def find() -> ActionReport | None:
            alike = [one for one in loop.actions(12) if (one.purpose, one.remedy) == (purpose, f"support-{name}")]
            return alike[0] if sum(one.ended_at is not None for one in alike) >= count else None

        return _eventually(find)

    def _report(self, action: ActionReport) -> None:
        print(f"{action.remedy} {action.outcome}: {action.reason}\nTraffic: {self._vertex.shares(self._endpoint)}")

    def _command(self, *arguments: str) -> None:
        print("\n$ scoreloop", *(Path(argument).name for argument in arguments), flush=True)
        execute([*arguments, f"--project={DEPLOYMENT.project}", f"--config={self._config}"])


def _eventually(find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError("the functions did not get that far")
        time.sleep(0.5)
    return found


if __name__ == "__main__":
    print("Starting the emulators and the functions.", flush=True)
    try:
        with (
            TemporaryDirectory() as name,
            emulators(Path(name)) as running,
            PredictionServer(running.vertex, team.serve) as models,
        ):
            os.environ[GOOGLE_MODELS_EMULATOR] = models.host
            with functions(Path(name), CONFIG):
                Story(running, Path(name)).tell()
    except MissingTool as error:
        sys.exit(str(error))
