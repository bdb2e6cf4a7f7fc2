"""A team's own metrics: what a judge is asked to look for, as the built-in ones are written too, or a function."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scoreloop.core.placeholders import check_placeholders, placeholders
from scoreloop.core.records import Section
from scoreloop.core.roles import ROLES, Role


class Example(Section):
    prompt: str | None = None
    response: str
    score: int
    explanation: str | None = None


class Criteria(Section):
    criteria: str = Field(min_length=1)
    scale: tuple[int, int] = (0, 5)
    levels: dict[int, str] = {}  # what some or all of the scores mean
    best: int | None = None  # the top of the scale unless given
    inputs: list[Role] = []  # needed besides the response, as is each placeholder
    examples: list[Example] = []
    # No failed row is left out of a gate on it.
    safety: bool = False

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys([*self.inputs, *placeholders([self.criteria, *self.levels.values()]), "response"]))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.scale
        if not 0 < high - low <= 100:
            raise ValueError("the scale must be [lowest, highest], at most 100 apart")
        for score in [*self.levels, *(example.score for example in self.examples), self.best]:
            if score is not None and not low <= score <= high:
                raise ValueError(f"the score {score} is not on the scale of {low} to {high}")
        check_placeholders([self.criteria, *self.levels.values()], ROLES)
        return self


class PythonMetric(Section):
    function: str = Field(pattern=r"^.+:.+$")
    scale: tuple[float, float] | None = None
    better: Literal["higher", "lower"] = "higher"

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.scale and not self.scale[0] < self.scale[1]:
            raise ValueError("the scale must be [lowest, highest]")
        return self


OwnMetric = Criteria | PythonMetric


def _own_metric(given: Any) -> Any:
    """Picked here, so that a fault is reported against the kind that was meant."""
    if isinstance(given, Criteria | PythonMetric):
        return given
    given = {"function": given} if isinstance(given, str) else given
    return (PythonMetric if isinstance(given, dict) and "function" in given else Criteria).model_validate(given)


OwnMetricEntry = Annotated[OwnMetric, BeforeValidator(_own_metric, json_schema_input_type=str | OwnMetric)]
