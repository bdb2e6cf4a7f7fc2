"""The calls that a remedy can make, as the ledger records them before they are made."""

from typing import Literal

from scoreloop.controls import BenchOrder, JobOrder, Notice
from scoreloop.core.records import Record
from scoreloop.state.quarantine import Ban
from scoreloop.state.trials import Trial


class SetTraffic(Record):
    do: Literal["set_traffic"] = "set_traffic"
    split: dict[str, int]
    token: str


class Deploy(Record):
    do: Literal["deploy"] = "deploy"
    version: str
    slot: str
    like: str


class Undeploy(Record):
    do: Literal["undeploy"] = "undeploy"
    slot: str


class MergeAliases(Record):
    do: Literal["merge_aliases"] = "merge_aliases"
    version: str
    aliases: list[str]


class PauseSchedule(Record):
    do: Literal["pause_schedule"] = "pause_schedule"


class ResumeSchedule(Record):
    do: Literal["resume_schedule"] = "resume_schedule"


class StartJob(Record):
    do: Literal["start_job"] = "start_job"
    job: JobOrder


class CancelJob(Record):
    do: Literal["cancel_job"] = "cancel_job"
    name: str


class ImposeBan(Record):
    do: Literal["impose_ban"] = "impose_ban"
    ban: Ban


class LiftBan(Record):
    do: Literal["lift_ban"] = "lift_ban"
    ban: Ban


class CopyData(Record):
    do: Literal["copy_data"] = "copy_data"
    place: str | None


class WorkBench(Record):
    do: Literal["work_bench"] = "work_bench"
    bench: BenchOrder


class RequestRun(Record):
    do: Literal["request_run"] = "request_run"
    trial: Trial


class Tell(Record):
    do: Literal["tell"] = "tell"
    notice: Notice


Order = (
    SetTraffic
    | Deploy
    | Undeploy
    | MergeAliases
    | PauseSchedule
    | ResumeSchedule
    | StartJob
    | CancelJob
    | ImposeBan
    | LiftBan
    | CopyData
    | WorkBench
    | RequestRun
    | Tell
)
