"""Metrics by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from scoreloop.core.criteria import Criteria
from scoreloop.core.errors import BadInput, shorten, unknown
from scoreloop.metrics.bleu import Bleu, CorpusBleu
from scoreloop.metrics.checks import ExactMatch, NonEmpty
from scoreloop.metrics.chrf import Chrf, CorpusChrf
from scoreloop.metrics.protocol import Metric
from scoreloop.metrics.ranking import AucRoc
from scoreloop.metrics.rouge import Rouge1, Rouge2, RougeL, RougeLSum

# Picked when no metric is named, as far as the columns allow.
USUAL: list[type[Metric]] = [ExactMatch, Rouge1, Rouge2, RougeL, RougeLSum, Bleu, Chrf, CorpusBleu, CorpusChrf, AucRoc]
# Picked when the columns allow none of those.
LAST_RESORT: list[type[Metric]] = [NonEmpty]

_FORMULAS = {kind.name: kind for kind in USUAL + LAST_RESORT}
_PAIRWISE, _VERTEX = "pairwise_", "vertex:"


@dataclass(frozen=True)
class Catalog:
    """Judged metrics are imported only when one is named, which spares a formula run their time."""

    custom: Mapping[str, Criteria]

    def names(self) -> list[str]:
        from scoreloop.judges.builtin import BUILT_IN

        return [*_FORMULAS, *BUILT_IN, *_judged(), *self.custom]

    def build(self, name: str, options: Mapping[str, object]) -> Metric:
        kind = self._kind(name)
        for option in options:
            if option not in kind.model_fields:
                raise unknown(f"{name} option", option, kind.model_fields)
        return kind.checked(options, name)

    def parse(self, text: str) -> Metric:
        """From `NAME` or `NAME:KEY=VALUE,KEY=VALUE`."""
        prefix = _VERTEX if text.strip().startswith(_VERTEX) else ""
        name, _, settings = text.strip().removeprefix(prefix).partition(":")
        options: dict[str, str] = {}
        for setting in filter(str.strip, settings.split(",")):
            key, equals, value = (part.strip() for part in setting.partition("="))
            if not equals or key in options:
                raise BadInput(
                    f"cannot read the metric {shorten(text)}; give each option once, as in rouge_l:stem=true"
                )
            options[key] = value
        return self.build(prefix + name.strip().lower(), options)

    def _kind(self, name: str) -> type[Metric]:
        if name in _FORMULAS and name not in self.custom:
            return _FORMULAS[name]
        from scoreloop.judges.builtin import BUILT_IN
        from scoreloop.judges.graded import graded_metric
        from scoreloop.judges.vertex import managed_metric

        base = name.removeprefix(_PAIRWISE)
        # A team's own definition comes first, so that a new built-in metric never changes what their name means.
        if criteria := self.custom.get(base) or BUILT_IN.get(base):
            return graded_metric(name, criteria, pairwise=base != name)
        if name.startswith(_VERTEX):
            return managed_metric(name)
        if name in _judged():
            return _judged()[name]
        raise unknown("metric", name, [*self.names(), *(_PAIRWISE + base for base in (*BUILT_IN, *self.custom))])


def _judged() -> dict[str, type[Metric]]:
    from scoreloop.judges.checklists import Gecko, Rubric
    from scoreloop.judges.model_armor import ModelArmor
    from scoreloop.judges.retrieval import ContextPrecision, ContextRecall

    kinds: list[type[Metric]] = [ContextPrecision, ContextRecall, Rubric, Gecko, ModelArmor]
    return {kind.name: kind for kind in kinds}
