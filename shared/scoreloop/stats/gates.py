"""Gates: from an expression and the evidence to a verdict."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from scoreloop.core.errors import BadInput, shorten
from scoreloop.core.records import Record
from scoreloop.core.results import GateResult, Verdict

_EXPRESSION = re.compile(
    r"([^<>]*[^<>=])(>=|<=|>|<)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)", re.IGNORECASE | re.ASCII
)
_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
# A mean of exactly 0.3 must clear a bar of 0.3, whichever way its sum was rounded.
_DIGITS = 12


class Gate(Record):
    text: str
    metric: str
    comparison: Literal[">=", "<=", ">", "<"]
    bar: float

    def clears(self, value: float) -> bool:
        return bool(_COMPARE[self.comparison](round(value, _DIGITS), round(self.bar, _DIGITS)))


def parse_gate(text: str) -> Gate:
    match = _EXPRESSION.fullmatch(text.strip())
    if match is None:
        raise BadInput(
            f"cannot read the gate {shorten(text)}; write a metric, a comparison and a number, "
            "such as 'rouge_l>=0.3' (in a shell, with the quotes)"
        )
    return Gate.model_validate({"text": text, "metric": match[1].strip(), "comparison": match[2], "bar": match[3]})


@dataclass(frozen=True)
class Evidence:
    """A value, and how far it could be off."""

    value: float
    lowest: float
    highest: float
    doubt: str  # what the range allows for; empty if it is only the value
    aside: str = ""


def decide(gate: Gate, evidence: Evidence) -> GateResult:
    """Pass or fail only if every value in the range would."""
    cleared = {gate.clears(evidence.lowest), gate.clears(evidence.highest)}
    verdict: Verdict = "inconclusive" if len(cleared) == 2 else "pass" if True in cleared else "fail"
    finding = {"pass": "clears", "fail": "misses", "inconclusive": "may or may not clear"}[verdict]
    reason = f"{_beside_bar(evidence.value, gate)} {finding} the bar of {gate.bar:g}"
    if evidence.doubt:
        reason += (
            f": {evidence.doubt} it is {_beside_bar(evidence.lowest, gate)} to {_beside_bar(evidence.highest, gate)}"
        )
    return GateResult(
        gate=gate.text, verdict=verdict, reason=f"{reason}, {evidence.aside}" if evidence.aside else reason
    )


def overall(verdicts: Sequence[Verdict]) -> Verdict | None:
    order: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
    return next((verdict for verdict in order if verdict in verdicts), None)


def _beside_bar(value: float, gate: Gate) -> str:
    """With enough digits that 0.29996 is not shown as 0.3000 missing 0.3."""
    digits = next(n for n in range(4, _DIGITS + 1) if gate.clears(round(value, n)) == gate.clears(value))
    return f"{value:.{digits}f}"
