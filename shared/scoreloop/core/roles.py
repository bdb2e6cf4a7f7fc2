"""The parts that a column can play. The names are Vertex AI's."""

from typing import Literal, get_args

Role = Literal[
    "id",
    "prompt",
    "response",
    "reference",
    "context",
    "history",
    "baseline_model_response",
    "predicted_trajectory",
    "reference_trajectory",
    "rubrics",
    "conversation_id",
    "turn",
    "human_label",
    "label",
    "prediction",
    "score",
]
ROLES: tuple[Role, ...] = get_args(Role)
LIST_ROLES: tuple[Role, ...] = ("reference", "context", "rubrics")
ANSWER_ROLES: tuple[Role, ...] = ("baseline_model_response", "response")
