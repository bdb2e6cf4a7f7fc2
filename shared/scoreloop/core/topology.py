"""The functions, their topics and the names of a deployment. The local stack and Terraform both follow this."""

import os
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from scoreloop.core.errors import BadInput


class Topic(StrEnum):
    UPLOADS = "uploads"
    REQUESTS = "requests"
    SHARDS = "shards"
    FINISH = "finish"
    RESULTS = "results"
    LINEAGE = "lineage"
    ALERTS = "alerts"
    REMEDIES = "remedies"
    NOTICES = "notices"
    WATCHES = "watches"
    TICKS = "ticks"
    DEAD_LETTERS = "dead-letters"


# Each topic has one push subscription of ours, to this function.
FUNCTION_OF = {
    Topic.UPLOADS: "on_dataset_upload",
    Topic.REQUESTS: "on_eval_request",
    Topic.SHARDS: "score_shard",
    Topic.FINISH: "finish_run",
    Topic.RESULTS: "on_run_ended",
    Topic.LINEAGE: "record_lineage",
    Topic.ALERTS: "on_alert",
    Topic.REMEDIES: "advance_remedy",
    Topic.NOTICES: "send_notice",
    Topic.WATCHES: "watch_traffic",
    Topic.TICKS: "sweep",
    Topic.DEAD_LETTERS: "sweep",
}
FUNCTIONS = list(dict.fromkeys(FUNCTION_OF.values()))

TABLE = "results"
LEDGER_TABLE = "ledger"
WATCH_TABLE = "watches"
METRIC_PREFIX = "custom.googleapis.com/scoreloop/"
MOST_LABEL_BYTES = 1024  # of a label's value in Cloud Monitoring

# Both are the most that Pub/Sub allows.
ACK_DEADLINE_SECONDS = 600
DELIVERY_ATTEMPTS = 100
# The most that Cloud Run gives with one processor.
FINISH_MEBIBYTES = 4096

_SETTABLE = ("datasets_bucket", "state_bucket", "bigquery_dataset")


@dataclass(frozen=True)
class Deployment:
    project: str
    name: str
    datasets_bucket: str
    state_bucket: str
    bigquery_dataset: str
    region: str = "us-central1"

    @classmethod
    def named(cls, project: str, name: str = "scoreloop") -> Self:
        return cls(project, name, f"{project}-{name}-datasets", f"{project}-{name}-state", name.replace("-", "_"))

    @classmethod
    def from_environment(cls, project: str | None = None) -> Self:
        project = project or os.environ.get("SCORELOOP_PROJECT")
        if not project:
            raise BadInput("which Google Cloud project? Pass --project or set SCORELOOP_PROJECT")
        usual = cls.named(project, os.environ.get("SCORELOOP_NAME") or "scoreloop")
        names = (os.environ.get(f"SCORELOOP_{field.upper()}") or getattr(usual, field) for field in _SETTABLE)
        return replace(
            usual, **dict(zip(_SETTABLE, names, strict=True)), region=os.environ.get("SCORELOOP_REGION") or usual.region
        )

    @property
    def environment(self) -> dict[str, str]:
        return {f"SCORELOOP_{field.upper()}": getattr(self, field) for field in ("project", "name", *_SETTABLE)}

    def function_id(self, function: str) -> str:
        """Also that of its Cloud Run service and of its account."""
        return f"{self.name}-{function.replace('_', '-')}"

    def account_of(self, function: str) -> str:
        return f"{self.function_id(function)}@{self.project}.iam.gserviceaccount.com"

    @property
    def command_suffix(self) -> str:
        return f" --project {self.project}"

    def topic_path(self, topic: Topic) -> str:
        return f"projects/{self.project}/topics/{self.name}-{topic}"

    def subscription_id(self, topic: Topic) -> str:
        return f"{self.name}-{topic}-push"


def project_or_default(project: str | None) -> str | None:
    """The one that a laptop's calls to Google are billed to."""
    return project or os.environ.get("SCORELOOP_PROJECT") or os.environ.get("GOOGLE_CLOUD_PROJECT")
