"""Gates: what one asks for, from its expression."""

import math
import operator
import re
from typing import Any, Literal

from scoreloop.core.errors import BadInput, shorten
from scoreloop.core.records import Record

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_SLICE = r"(?:\s+(?:where\s+(?P<column>[^=]*[^=<>!\s])\s*==?\s*(?P<value>\S.*)|per\s+(?P<each>\S.*)))?"
_COMPARISON = re.compile(
    rf"(?P<metric>[^<>]*[^<>=])(?P<comparison>>=|<=|>|<)\s*"
    rf"(?:(?P<bar>[+-]?{_NUMBER})|(?P<baseline>baseline)(?:\s*(?P<sign>[+-])\s*(?P<margin>{_NUMBER}))?){_SLICE}",
    re.IGNORECASE | re.ASCII,
)
_BARE = re.compile(rf"(?P<metric>[^<>]*?[^<>\s]){_SLICE}", re.IGNORECASE | re.ASCII)
_PREFIX = re.compile(r"(no_regression|calibrated|corrected)\s*:\s*", re.IGNORECASE)
_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
# A mean of exactly 0.3 must clear a bar of 0.3, whichever way its sum was rounded.
DIGITS = 12


class Gate(Record):
    text: str
    metric: str
    kind: Literal["bar", "margin", "no_regression", "calibration"] = "bar"
    comparison: Literal[">=", "<=", ">", "<"] = ">="
    bar: float = 0.0  # of a margin, for the difference from the baseline
    corrected: bool = False
    calibrated: bool = False
    # With a column and no value, it must hold for each value.
    column: str | None = None
    value: str | None = None

    @property
    def needs_baseline(self) -> bool:
        return self.kind in ("margin", "no_regression")

    def clears(self, value: float) -> bool:
        return bool(_COMPARE[self.comparison](round(value, DIGITS), round(self.bar, DIGITS)))


def parse_gate(text: str) -> Gate:
    rest, prefixes = text.strip(), set[str]()
    while prefix := _PREFIX.match(rest):
        rest = rest[prefix.end() :]
        prefixes.add(prefix[1].lower())
    fields = _compared(rest) if "no_regression" not in prefixes else None
    if fields is None and prefixes & {"no_regression", "calibrated"} and (bare := _BARE.fullmatch(rest)):
        fields = _subject(bare) | {"kind": "no_regression" if "no_regression" in prefixes else "calibration"}
    if fields is None or fields["column"] == "" or not math.isfinite(float(fields.get("bar", 0))):
        raise BadInput(
            f"cannot read the gate {shorten(text)}; write it like 'rouge_l>=0.3', 'rouge_l>=baseline-0.02' or "
            "'no_regression:rouge_l' (in a shell, with the quotes)"
        )
    if "corrected" in prefixes and fields["kind"] != "bar":
        raise BadInput(f"the gate {shorten(text)}: a corrected estimate can only be compared with a number")
    return Gate.model_validate(fields | {"text": text} | dict.fromkeys(prefixes - {"no_regression"}, True))


def _compared(text: str) -> dict[str, Any] | None:
    match = _COMPARISON.fullmatch(text)
    if match is None:
        return None
    bar = match["bar"] or (match["sign"] or "") + (match["margin"] or "0")
    kind = "margin" if match["baseline"] else "bar"
    return _subject(match) | {"kind": kind, "comparison": match["comparison"], "bar": bar}


def _subject(match: re.Match[str]) -> dict[str, Any]:
    column, value = (part and part.strip("'\"") for part in (match["column"] or match["each"], match["value"]))
    return {"metric": match["metric"].strip(), "column": column, "value": value}
