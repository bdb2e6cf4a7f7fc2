"""Each gate's verdict, from what was gathered."""

from dataclasses import replace

from scoreloop.core.errors import counted, listed, shorten
from scoreloop.core.results import GateResult
from scoreloop.core.schema import Status
from scoreloop.metrics.tally import LOST, Tally
from scoreloop.metrics.values import slice_of
from scoreloop.runs.gathering import Sample, Samples
from scoreloop.state.plan import CHANGED, Plan
from scoreloop.stats.gates import Gate
from scoreloop.stats.intervals import REPORTED, mean_interval
from scoreloop.stats.verdicts import Risk, Showing, against_bar, no_regression, overall
from scoreloop.stats.waves import error_share

# Taking even a few of the judge's hiccups at their worst would hold up many good releases.
_EXCUSED_HICCUPS = 0.05
_NO_BASELINE = (
    "there is no baseline; pin a run with `scoreloop baseline set RUN`, or name a run or a file with --baseline"
)


def risk_of(plan: Plan, key: str, early: bool) -> Risk:
    is_sampled = key in plan.study.sampled
    return Risk(plan.confidence, error_share(len(plan.study.waves) * is_sampled, early), early and is_sampled)


def why_no_value(tally: Tally) -> str | None:
    if tally.metric is None:
        return CHANGED
    if not tally.counts[Status.SCORED]:
        return f"no row was scored ({'; '.join(tally.reasons.values()) or 'none was taken'})"
    return tally.estimate().why_undefined


def why_unfinished(tally: Tally) -> str | None:
    count = int(tally.counts[Status.UNJUDGED])
    return f"{counted(count, 'row')} went unjudged ({tally.reasons[Status.UNJUDGED]})" if count else None


def obstacle(gate: Gate, plan: Plan) -> str | None:
    """Why no rows could settle it."""
    study = plan.study
    if study.unaccepted:
        return f"nobody has accepted {counted(study.unaccepted, 'synthetic case')}; see `scoreloop review`"
    if gate.calibrated and not (calibration := study.calibrations[gate.metric]).calibrated:
        return f"the judge is {calibration.reason}; see `scoreloop calibrate`"
    if gate.corrected and gate.metric not in study.labels:
        return "no row has a human_label to correct the judge with"
    if gate.column and not _values(gate, plan):
        wanted = f"{shorten(gate.column)} {shorten(gate.value)}" if gate.value else f"a {shorten(gate.column)}"
        return f"no row has {wanted}; there are {listed(study.slices.get(gate.column, [])) or 'none'}"
    return _why_uncompared(gate.metric, plan) if gate.needs_baseline else None


def _why_uncompared(key: str, plan: Plan) -> str | None:
    baseline = plan.study.baseline
    if key in plan.study.uncompared or baseline is None:
        return plan.study.uncompared.get(key, _NO_BASELINE)
    pairing = baseline.pairing
    if not pairing.paired:
        return f"no row pairs with one of {pairing.name}; give the rows an id, or the same inputs on both sides"
    total = pairing.paired + pairing.baseline_unpaired
    if pairing.paired < plan.min_coverage * total:
        lacking = f"{pairing.baseline_unpaired:,} of the baseline's {total:,} rows"
        return f"{lacking} have no partner here, and min_coverage is {plan.min_coverage:g}"
    return None


def _values(gate: Gate, plan: Plan) -> list[str]:
    values = plan.study.slices.get(gate.column or "", [])
    return [value for value in values if gate.value is None or slice_of(value) == slice_of(gate.value)]


def judge(gate: Gate, plan: Plan, samples: Samples, early: bool) -> GateResult:
    calibration = plan.study.calibrations.get(gate.metric)
    is_unchecked = calibration is not None and not calibration.calibrated and not gate.corrected
    return _judge(gate, plan, samples, early).model_copy(update={"uncalibrated": is_unchecked})


def _judge(gate: Gate, plan: Plan, samples: Samples, early: bool) -> GateResult:
    if reason := obstacle(gate, plan):
        return _inconclusive(gate, reason)
    if gate.kind == "calibration":
        return GateResult(gate=gate.text, verdict="pass", reason=plan.study.calibrations[gate.metric].reason)
    together = [one for one in plan.gates if one.needs_baseline] if gate.needs_baseline else [gate]
    risk = replace(risk_of(plan, gate.metric, early), rivals=sum(len(_values(one, plan)) or 1 for one in together))
    if gate.column is None:
        return _of_sample(gate, plan, samples.whole, risk)
    results = {value: _of_sample(gate, plan, samples.slices[gate.column][value], risk) for value in _values(gate, plan)}
    verdict = overall([result.verdict for result in results.values()])
    first, *others = (value for value, result in results.items() if result.verdict == verdict)
    if gate.value is not None:
        return results[first]
    if verdict == "pass":
        return GateResult(gate=gate.text, verdict="pass", reason=f"it holds for {listed(results, 5)}")
    reason = f"for {shorten(first)}, {results[first].reason}" + (f"; likewise {listed(others, 5)}" if others else "")
    return results[first].model_copy(update={"reason": reason})


def _of_sample(gate: Gate, plan: Plan, sample: Sample, risk: Risk) -> GateResult:
    tally, metric = sample.tally, sample.tally.metric
    rows, skipped = int(tally.counts.sum()), int(tally.counts[Status.SKIPPED])
    gap = why_no_value(tally) or why_unfinished(tally)
    if not gap and not _is_covered(plan, rows, skipped, risk):
        gap = _uncovered(plan, rows, skipped, f"were skipped ({tally.reasons.get(Status.SKIPPED)})")
    if gap or metric is None:
        return _inconclusive(gate, str(gap))
    if gate.needs_baseline:
        return _against_baseline(gate, plan, sample, risk)
    lost, allowance, aside = _lost(tally)
    if not gate.corrected:
        ends = tally.estimate(lost, highest=False), tally.estimate(lost, highest=True)
        return against_bar(gate, Showing(tally.estimate().value, ends, rows, allowance, aside), risk)
    rated = sample.rated
    if isinstance(rated, str) or isinstance(spread := rated.corrected, str):
        return _inconclusive(gate, rated if isinstance(rated, str) else str(rated.corrected))
    share = tally.counts[lost].sum() / tally.counts[[Status.SCORED, *lost]].sum()
    low, high = (replace(spread, value=spread.value + share * (end - spread.value)) for end in rated.scale.range)
    return against_bar(gate, Showing(spread.value, (low, high), len(rated.labelled.judge), allowance, aside), risk)


def _against_baseline(gate: Gate, plan: Plan, sample: Sample, risk: Risk) -> GateResult:
    paired = sample.paired
    if paired is None:
        return _inconclusive(gate, CHANGED)
    counts = paired.candidate.counts
    rows, skipped = int(counts.sum()), int(counts[Status.SKIPPED])
    if not counts[Status.SCORED] or not _is_covered(plan, rows, skipped, risk):
        return _inconclusive(gate, _uncovered(plan, rows, rows - int(counts[Status.SCORED]), "lack a score on a side"))
    difference = paired.estimate()
    if difference.why_undefined:
        return _inconclusive(gate, f"on the paired rows, {difference.why_undefined}")
    lost, allowance, aside = _lost(paired.candidate)
    if alone := skipped - int(sample.tally.counts[Status.SKIPPED]):
        aside = "; ".join(filter(None, [aside, f"leaving out {counted(alone, 'row')} with no baseline score"]))
    ends = paired.estimate(lost, highest=False), paired.estimate(lost, highest=True)
    evidence = Showing(difference.value, ends, rows, allowance, aside)
    if gate.kind == "margin":
        return against_bar(gate, evidence, risk)
    baseline = difference.baseline
    large_fall = baseline.metric.large_fall(baseline.value, baseline.reach)
    return no_regression(gate, evidence, risk, difference.candidate.metric.direction or 1, large_fall)


def _is_covered(plan: Plan, rows: int, skipped: int, risk: Risk) -> bool:
    """Early on, the rows still to come must be likely to keep it so."""
    kept = rows - skipped
    return (mean_interval(rows, kept, kept, REPORTED)[0] if risk.early else kept / rows) >= plan.min_coverage


def _uncovered(plan: Plan, rows: int, lacking: int, how: str) -> str:
    return f"{lacking:,} of {rows:,} rows {how}, and min_coverage is {plan.min_coverage:g}"


def _lost(tally: Tally) -> tuple[list[Status], str, str]:
    """The failed rows that count against a gate, and the words for those and for the ones that are left out."""
    assert tally.metric is not None
    hiccups, asked = int(tally.counts[Status.HICCUP]), tally.counts.sum() - tally.counts[Status.SKIPPED]
    excused = hiccups if hiccups <= _EXCUSED_HICCUPS * asked and not tally.metric.safety else 0
    lost = [Status.FAILED] if excused else list(LOST)
    count = int(tally.counts[lost].sum())
    allowance = f"allowing for {counted(count, 'failed row')}" if count else ""
    return lost, allowance, f"leaving out {counted(excused, 'row')} that the judge failed on" if excused else ""


def _inconclusive(gate: Gate, reason: str) -> GateResult:
    return GateResult(gate=gate.text, verdict="inconclusive", reason=reason)
