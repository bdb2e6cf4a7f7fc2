"""`vertex:<metric>`: Vertex AI's managed metrics, through evaluateInstances."""

import re
from functools import cache
from typing import Any, ClassVar, cast

from scoreloop.core.errors import unknown
from scoreloop.core.roles import Role
from scoreloop.core.schema import Status
from scoreloop.judges.base import Judged, JudgedBatch, Judgment, lost
from scoreloop.judges.verdicts import explanation_in
from scoreloop.models.exchange import NoResult, Prompt, Reply, Unreadable
from scoreloop.models.jobs import Question
from scoreloop.models.row_text import Row, items_in, text_in, turns_in

PREFIX = "vertex:"
_PROMPT, _CONTEXT = {"instruction": "prompt"}, {"context": "context"}
_REFERENCE = {"reference": "reference"}
# The v1 API's own inputs: the range, the best score, and the instance's fields besides the prediction.
_TYPED: dict[str, tuple[tuple[int, int], int, dict[str, str]]] = {
    "fluency": ((1, 5), 5, {}),
    "coherence": ((1, 5), 5, {}),
    "safety": ((0, 1), 1, {}),
    "groundedness": ((0, 1), 1, _CONTEXT),
    "fulfillment": ((1, 5), 5, _PROMPT),
    "summarization_quality": ((1, 5), 5, _PROMPT | _CONTEXT),
    "summarization_helpfulness": ((1, 5), 5, _CONTEXT),
    "summarization_verbosity": ((-2, 2), 0, _CONTEXT),
    "question_answering_quality": ((1, 5), 5, _PROMPT | _CONTEXT),
    "question_answering_relevance": ((1, 5), 5, _PROMPT),
    "question_answering_helpfulness": ((1, 5), 5, _PROMPT),
    "question_answering_correctness": ((0, 1), 1, _PROMPT | _REFERENCE),
    "comet": ((0, 1), 1, {"source": "prompt"} | _REFERENCE),
    "metricx": ((0, 25), 0, {"source": "prompt"} | _REFERENCE),
}
_SPECS: dict[str, dict[str, Any]] = {
    "question_answering_correctness": {"useReference": True},
    "comet": {"version": "COMET_22_SRC_REF"},
    "metricx": {"version": "METRICX_24_SRC_REF"},
}
# Rubric-based metrics, from 0 to 1. Their name must give a version, or their meaning would change under a gate.
_VERSIONED = (
    "general_quality",
    "text_quality",
    "instruction_following",
    "grounding",
    "hallucination",
    "safety",
    "final_response_match",
    "final_response_quality",
    "final_response_reference_free",
    "multi_turn_general_quality",
    "multi_turn_text_quality",
)


class _Managed(Judged):
    part = "vertex"
    metric: ClassVar[str]

    def judge(self, batch: JudgedBatch, rows: list[Row]) -> list[Judgment]:
        body = self._typed_body if self.metric in _TYPED else self._versioned_body
        questions = [[Question(Prompt("", fields=body(row)), self._read, [self.best, ""])] for row in rows]
        return [lost(outcomes) or Judgment(*outcomes[0].value) for outcomes in self.ask_rows(batch, questions)]

    def _typed_body(self, row: Row) -> dict[str, Any]:
        fields = {field: _text(row, role) for field, role in _TYPED[self.metric][2].items()}
        instance = {"prediction": row["response"], **fields}
        return {f"{self.metric}_input": {"metricSpec": _SPECS.get(self.metric, {}), "instance": instance}}

    def _versioned_body(self, row: Row) -> dict[str, Any]:
        def contents(*turns: tuple[str, str]) -> dict[str, Any]:
            said = [
                {"role": "user" if role != "assistant" else "model", "parts": [{"text": text}]} for role, text in turns
            ]
            return {"contents": {"contents": said}}

        # These metrics look for their evidence in the prompt.
        asked = "\n\n".join(filter(None, [text_in(row, "context"), row["prompt"]]))
        earlier = (turns_in(row["history"]) or []) if "history" in self.roles else []
        instance = {"prompt": contents(*earlier, ("user", asked)), "response": contents(("assistant", row["response"]))}
        if "reference" in self.roles:
            instance["reference"] = contents(("assistant", _text(row, "reference")))
        return {"metrics": [{"predefinedMetricSpec": {"metricSpecName": self.metric}}], "instance": instance}

    def _read(self, reply: Reply) -> list[Any]:
        try:
            typed = [result for name, result in reply.data.items() if name.endswith("Result")]
            [result] = typed or reply.data["metricResults"]
            if error := result.get("error", {}).get("message"):
                raise NoResult(Status.FAILED, f"Vertex could not score it: {error}"[:500])
            score = result["score"]
        except (AttributeError, ValueError, KeyError):
            raise Unreadable("it has no score") from None
        if type(score) not in (int, float) or not self.range[0] <= score <= self.range[1]:
            raise Unreadable(f"its score is not from {self.range[0]:g} to {self.range[1]:g}")
        return [score, explanation_in(result)]


def _text(row: Row, role: str) -> str:
    return items_in(row, role)[0] if role == "reference" else text_in(row, role) or ""


@cache
def managed_metric(name: str) -> type[Judged]:
    metric = name.removeprefix(PREFIX)
    if metric in _TYPED:
        scale, best, fields = _TYPED[metric]
        roles = [*fields.values(), "response"]
    elif (versioned := re.fullmatch(r"(\w+)_v\d{1,2}", metric)) and versioned[1] in _VERSIONED:
        scale, best = (0, 1), 1
        roles = ["prompt", "response", *["reference"] * ("match" in metric), *["history"] * ("multi_turn" in metric)]
    else:
        raise unknown("metric", name, [PREFIX + one for one in (*_TYPED, *(f"{stem}_v3" for stem in _VERSIONED))])
    facts = {"name": name, "metric": metric, "range": scale, "best": best, "roles": tuple(cast(list[Role], roles))}
    return cast(type[Judged], type(metric, (_Managed,), facts | {"safety": "safety" in metric, "__module__": __name__}))
