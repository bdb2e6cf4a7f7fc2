"""The roles that are granted, with the permissions of each that scoreloop relies on."""

# Google's own. Only these can be granted on a bucket or a secret of any project.
READ = "roles/storage.objectViewer"
CREATE = "roles/storage.objectCreator"
CHANGE = "roles/storage.objectUser"
LIST = "roles/storage.legacyBucketReader"
PUBLISH = "roles/pubsub.publisher"
SECRET = "roles/secretmanager.secretAccessor"
ACT_AS = "roles/iam.serviceAccountUser"
RUN_QUERIES = "roles/bigquery.jobUser"
READ_SESSIONS = "roles/bigquery.readSessionUser"
READ_TABLE = "roles/bigquery.dataViewer"
DESCRIBE_TABLE = "roles/bigquery.metadataViewer"
MODEL_ARMOR = "roles/modelarmor.user"
WRITE_METRICS = "roles/monitoring.metricWriter"
READ_TEMPLATES = "roles/artifactregistry.reader"

PREDEFINED = {
    READ: ["storage.objects.get", "storage.objects.list"],
    CREATE: ["storage.objects.create"],
    CHANGE: ["storage.objects.create", "storage.objects.delete", "storage.objects.get", "storage.objects.list"],
    LIST: ["storage.buckets.get", "storage.objects.list"],
    PUBLISH: ["pubsub.topics.publish"],
    SECRET: ["secretmanager.versions.access"],
    ACT_AS: ["iam.serviceAccounts.actAs"],
    RUN_QUERIES: ["bigquery.jobs.create"],
    READ_SESSIONS: ["bigquery.readsessions.create", "bigquery.readsessions.getData"],
    READ_TABLE: ["bigquery.tables.get", "bigquery.tables.getData", "bigquery.tables.createSnapshot"],
    DESCRIBE_TABLE: ["bigquery.tables.get"],
    MODEL_ARMOR: ["modelarmor.templates.useToSanitizeModelResponse", "modelarmor.templates.useToSanitizeUserPrompt"],
    WRITE_METRICS: ["monitoring.timeSeries.create"],
    READ_TEMPLATES: ["artifactregistry.repositories.downloadArtifacts"],
}

_LINEAGE_KINDS = ("artifacts", "contexts", "executions", "metadataStores")
# Ours, since Google's nearest would let a scorer move traffic, or a writer drop its table.
CUSTOM = {
    "appendRows": ["bigquery.tables.get", "bigquery.tables.getData", "bigquery.tables.updateData"],
    "snapshotFrom": ["bigquery.datasets.get"],
    "snapshotTo": ["bigquery.tables.create", "bigquery.tables.updateData"],
    "callModels": ["aiplatform.endpoints.predict", "aiplatform.locations.evaluateInstances"],
    "callAgents": ["aiplatform.reasoningEngines.query"],
    "readEndpoints": ["aiplatform.endpoints.get"],
    "moveTraffic": ["aiplatform.endpoints.get", "aiplatform.endpoints.update"],
    "deployModels": ["aiplatform.endpoints.deploy", "aiplatform.endpoints.undeploy", "aiplatform.operations.list"],
    "makeEndpoints": ["aiplatform.endpoints.create", "aiplatform.endpoints.delete"],
    "readModels": ["aiplatform.models.get", "aiplatform.models.list"],
    "attachEvaluations": ["aiplatform.modelEvaluations.import", "aiplatform.modelEvaluations.list"],
    "recordLineage": [
        *(f"aiplatform.{kind}.{verb}" for kind in _LINEAGE_KINDS for verb in ("create", "get")),
        "aiplatform.contexts.addContextArtifactsAndExecutions",
        "aiplatform.contexts.addContextChildren",
        "aiplatform.executions.addExecutionEvents",
    ],
    "moveAliases": ["aiplatform.models.get", "aiplatform.models.update"],
    "moveRevisions": ["run.revisions.get", "run.services.get", "run.services.update"],
    "pauseSchedules": ["aiplatform.schedules.get", "aiplatform.schedules.update"],
    "cancelPipelines": ["aiplatform.pipelineJobs.cancel", "aiplatform.pipelineJobs.list"],
    "runPipelines": [f"aiplatform.pipelineJobs.{verb}" for verb in ("cancel", "create", "get")],
    "runCustomJobs": [f"aiplatform.customJobs.{verb}" for verb in ("cancel", "create", "get", "list")],
    "runTuningJobs": [f"aiplatform.tuningJobs.{verb}" for verb in ("cancel", "create", "get", "list")],
}
PERMISSIONS = PREDEFINED | CUSTOM
