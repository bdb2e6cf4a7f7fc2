"""The permissions that Google's documentation asks for, call by call. A call that is not listed here is refused."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from google.cloud.bigquery_storage_v1.types import CreateReadSessionRequest

from infra.local.grpc_proxy import GrpcCall
from infra.local.http_proxy import HttpCall


@dataclass(frozen=True)
class Need:
    permission: str
    resource: str  # in its full form, such as projects/_/buckets/B/objects/NAME


_OF_METHOD = {
    "Publish": "pubsub.topics.publish",
    "CreateTimeSeries": "monitoring.timeSeries.create",
    "AccessSecretVersion": "secretmanager.versions.access",
    **dict.fromkeys(
        ("CreateWriteStream", "AppendRows", "FinalizeWriteStream", "BatchCommitWriteStreams"),
        "bigquery.tables.updateData",
    ),
    "ReadRows": "bigquery.readsessions.getData",
    "GetWriteStream": "bigquery.tables.get",
    "DeployModel": "aiplatform.endpoints.deploy",
    "UndeployModel": "aiplatform.endpoints.undeploy",
    "MergeVersionAliases": "aiplatform.models.update",
    "ListModelVersions": "aiplatform.models.list",
    "ImportModelEvaluation": "aiplatform.modelEvaluations.import",
    "AddContextChildren": "aiplatform.contexts.addContextChildren",
    "AddContextArtifactsAndExecutions": "aiplatform.contexts.addContextArtifactsAndExecutions",
    "AddExecutionEvents": "aiplatform.executions.addExecutionEvents",
    "PauseSchedule": "aiplatform.schedules.update",
    "ResumeSchedule": "aiplatform.schedules.update",
    "GetOperation": "aiplatform.endpoints.get",
    "ListOperations": "aiplatform.operations.list",
}
_STANDARD = re.compile(r"/google\.cloud\.(aiplatform|run)\..*/(Get|List|Create|Update|Delete|Cancel)(\w)(\w+?)s?")
_ACCOUNT = re.compile(rb"[a-z][\w-]+@[\w-]+\.iam\.gserviceaccount\.com")
_OF_MODEL_CALL = {
    "evaluateInstances": "aiplatform.locations.evaluateInstances",
    "sanitizeModelResponse": "modelarmor.templates.useToSanitizeModelResponse",
    "sanitizeUserPrompt": "modelarmor.templates.useToSanitizeUserPrompt",
    **dict.fromkeys(("query", "streamQuery"), "aiplatform.reasoningEngines.query"),
    **dict.fromkeys(
        ("generateContent", "streamGenerateContent", "predict", "rawPredict"), "aiplatform.endpoints.predict"
    ),
}


def of_grpc(call: GrpcCall) -> Iterator[Need]:
    name, standard = call.method.rpartition("/")[2], _STANDARD.fullmatch(call.method)
    if name == "CreateReadSession":
        request = CreateReadSessionRequest.deserialize(call.request)
        yield Need("bigquery.readsessions.create", request.parent)
        # A query's result lies in a hidden dataset, which belongs to whoever ran it.
        yield from [Need("bigquery.tables.getData", call.resource)] * ("/datasets/_" not in call.resource)
    elif name in _OF_METHOD or standard is None:
        yield Need(_OF_METHOD.get(name, call.method), call.resource)
    else:
        service, verb, initial, rest = standard.groups()
        yield Need(f"{service}.{initial.lower()}{rest}s.{verb.lower()}", call.resource)
    if name.startswith(("Create", "Deploy", "UpdateService")):
        for account in _ACCOUNT.findall(call.request):
            yield Need("iam.serviceAccounts.actAs", f"projects/-/serviceAccounts/{account.decode()}")


def of_storage(call: HttpCall) -> Iterator[Need]:
    url = urlsplit(call.path)
    query, (bucket, *rest) = parse_qs(url.query), map(unquote, url.path.partition("/storage/v1/b/")[2].split("/"))

    def on(verb: str, name: str, within: str = bucket) -> Need:
        return Need(f"storage.objects.{verb}", f"projects/_/buckets/{within}/objects/{name}")

    def writing(name: str, within: str = bucket) -> Iterator[Need]:
        # Overwriting an object is deleting it too.
        verbs = ["create"] if query.get("ifGenerationMatch") == ["0"] else ["create", "delete"]
        return (on(verb, name, within) for verb in verbs)

    match call.method, rest:
        case "POST", ["o"]:
            metadata = json.JSONDecoder().raw_decode(call.body[call.body.index(b"{") :][:4096].decode("latin-1"))[0]
            yield from writing(metadata["name"])
        case "PUT", ["o"] if "upload_id" in query:
            pass
        case "POST", ["o", source, "rewriteTo", "b", other, "o", name]:
            yield from (on("get", source), *writing(name, other))
        case "GET", ["o"]:
            yield Need("storage.objects.list", f"projects/_/buckets/{bucket}")
        case "GET" | "DELETE", ["o", name]:
            yield on(call.method.lower(), name)
        case "GET", []:
            yield Need("storage.buckets.get", f"projects/_/buckets/{bucket}")
        case _:
            yield Need(f"{call.method} {url.path}", "")


def of_bigquery(call: HttpCall) -> Iterator[Need]:
    resource = "projects/" + urlsplit(call.path).path.partition("/projects/")[2]
    body = json.loads(call.body or "{}")
    project = "/".join(resource.split("/")[:2])
    if "/tables/" in resource and call.method == "GET":
        yield Need("bigquery.tables.get", resource)
        return
    # Whoever creates a job may also read it.
    yield Need("bigquery.jobs.create" if resource.split("/")[2] in ("jobs", "queries") else resource, project)
    settings = body.get("configuration", {})
    for names in re.findall(
        r"`([\w-]+)\.(\w+)\.([\w-]+)`", body.get("query") or settings.get("query", {}).get("query", "")
    ):
        yield Need("bigquery.tables.getData", "projects/{}/datasets/{}/tables/{}".format(*names))
    if copy := settings.get("copy"):
        dataset = "projects/{projectId}/datasets/{datasetId}".format_map
        for source in copy["sourceTables"]:
            table = f"{dataset(source)}/tables/{source['tableId']}"
            yield from (Need(f"bigquery.tables.{verb}", table) for verb in ("get", "getData", "createSnapshot"))
            yield Need("bigquery.datasets.get", dataset(source))
        yield from (
            Need(f"bigquery.tables.{verb}", dataset(copy["destinationTable"])) for verb in ("create", "updateData")
        )


def of_model(call: HttpCall) -> Iterator[Need]:
    resource, _, method = urlsplit(call.path).path.partition("/projects/")[2].rpartition(":")
    yield Need(_OF_MODEL_CALL.get(method, call.path), f"projects/{resource}")
