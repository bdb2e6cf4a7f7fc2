"""Metrics by name."""

from collections.abc import Mapping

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

METRICS = {kind.name: kind for kind in USUAL + LAST_RESORT}


def build_metric(name: str, options: Mapping[str, object]) -> Metric:
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    kind = METRICS[name]
    for option in options:
        if option not in kind.model_fields:
            raise unknown(f"{name} option", option, kind.model_fields)
    return kind.checked(options, name)


def parse_metric(text: str) -> Metric:
    """From `NAME` or `NAME:KEY=VALUE,KEY=VALUE`."""
    name, _, settings = text.partition(":")
    options: dict[str, str] = {}
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or key in options:
            raise BadInput(f"cannot read the metric {shorten(text)}; give each option once, as in rouge_l:stem=true")
        options[key] = value
    return build_metric(name.strip().lower(), options)
