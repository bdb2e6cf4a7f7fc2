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
# What was asked, and what was hoped for. The context is not among them, since a model may retrieve its own.
INPUT_ROLES: tuple[Role, ...] = ("prompt", "history", "reference", "reference_trajectory", "label")
# The columns that mark a case as a model's work, and as one that a person has checked.
SYNTHESIZED_BY, ACCEPTED_BY = "synthesized_by", "accepted_by"
ANSWER_ROLES: tuple[Role, ...] = ("baseline_model_response", "response")
