"""The Model Registry: versions, their aliases and their evaluations."""

import re
from typing import Any

from google.cloud import aiplatform_v1 as v1

from infra.local.grpc_server import require
from infra.local.vertex.base import VertexBase, numbered, page_of

_SCHEMAS = "gs://google-cloud-aiplatform/schema/modelevaluation/"
# Those that Google's SDK and its pipeline components read from each schema.
_FIELDS = {
    f"{_SCHEMAS}{kind}_metrics_1.0.0.yaml": set(names.split())
    for kind, names in (
        ("classification", "auPrc auRoc logLoss confidenceMetrics confusionMatrix"),
        ("regression", "meanAbsoluteError rootMeanSquaredError rSquared"),
        ("general_text_generation", "bleu rougeLSum"),
    )
}


class Registry(VertexBase):
    def __init__(self) -> None:
        super().__init__()
        self.serve_all(
            "Model",
            GetModel=lambda request: self.version(request.name),
            MergeVersionAliases=self._merge,
            ListModelVersions=self._list_versions,
            ImportModelEvaluation=self._import,
            ListModelEvaluations=self._list_evaluations,
        )

    def add_version(self, model: str, version: str, *aliases: str, **fields: Any) -> None:
        with self.lock:
            if numbered(f"{model}@{version}") not in self.resources:
                self.keep(f"{model}@{version}", v1.Model(version_id=version, version_create_time=self.now(), **fields))
            self._alias(f"{model}@{version}", aliases)

    def register(self, model: str, **fields: Any) -> str:
        """As the next version, whose id is returned."""
        with self.lock:
            version = str(1 + max((int(one.version_id) for one in self._versions(model)), default=0))
            self.add_version(model, version, **fields)
            return version

    def aliases(self, model: str) -> dict[str, str]:
        return {alias: one.version_id for one in self._versions(model) for alias in one.version_aliases}

    def version(self, name: str) -> Any:
        model, _, alias = name.partition("@")
        return self.find(f"{model}@{self.aliases(model).get(alias or 'default', alias)}")

    def _versions(self, model: str) -> list[Any]:
        with self.lock:
            return [
                one
                for name, one in self.resources.items()
                if name.rpartition("@")[0] == numbered(model) and isinstance(one, v1.Model)
            ]

    def _list_versions(self, request: Any) -> Any:
        models, token = page_of(self._versions(request.name), request.page_token)
        return v1.ListModelVersionsResponse(models=models, next_page_token=token)

    def _merge(self, request: Any) -> Any:
        require(re.search(r"@\d+$", request.name), "The name must have a version id")
        self._alias(request.name, tuple(request.version_aliases))
        self.effects.append(("MergeVersionAliases", numbered(request.name)))
        return self.find(request.name)

    def _alias(self, name: str, aliases: tuple[str, ...]) -> None:
        """It leaves every endpoint as it is."""
        version = self.find(name)
        for alias in aliases:
            require(re.fullmatch(r"-?[a-z][a-zA-Z0-9-]{0,126}[a-z0-9-]", alias), "The alias is invalid")
            for one in [version] if alias.startswith("-") else self._versions(name.partition("@")[0]):
                one.version_aliases = [other for other in one.version_aliases if other != alias.removeprefix("-")]
            if not alias.startswith("-"):
                version.version_aliases.append(alias)

    def _import(self, request: Any) -> Any:
        version, evaluation = self.version(request.parent), request.model_evaluation
        require(evaluation.metrics_schema_uri in _FIELDS, "The metrics' schema is unknown")
        require(
            set(evaluation.metrics or ()) <= _FIELDS[evaluation.metrics_schema_uri], "A metric is not in the schema"
        )
        self.effects.append(("ImportModelEvaluation", version.name))
        return self.keep(f"{version.name}/evaluations/{len(self.effects)}", evaluation)

    def _list_evaluations(self, request: Any) -> Any:
        found, token = page_of(self.under(self.version(request.parent).name, "evaluations"), request.page_token)
        return v1.ListModelEvaluationsResponse(model_evaluations=found, next_page_token=token)
