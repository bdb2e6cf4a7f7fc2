"""How often intervals and gates are wrong, what stopping early saves, and what intervals cost."""

import cProfile
import pstats
import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import trials
from benchmarks.kinds import census, saved
from benchmarks.simulation import KINDS, Random, rates
from benchmarks.timing import SCORELOOP, WORK, against, fastest, timed
from benchmarks.workloads import read, workload
from scoreloop import evaluate
from scoreloop.core.results import Usage
from scoreloop.ports import utc_now
from scoreloop.runs.summary import summarise
from scoreloop.state.runs import RunState
from scoreloop.stats.correction import corrected, looks_chosen
from scoreloop.stats.intervals import REPORTED, Floats
from scoreloop.wiring.stored import StoredRuns

_SIZES = (20, 50, 200, 1000, 5000)
_HOME = WORK / "decisions"


def decisions() -> None:
    print(f"\nSimulated runs of {', '.join(map(str, _SIZES))} rows; the worst of {len(KINDS)} kinds of scores")
    for name, trial in (("independent rows", trials.intervals), ("clusters of five", trials.clustered)):
        found = _grid(trial, 2000)
        _covering(f"{name}: the value", found[..., 0])
        _covering(f"{name}: a difference", found[..., 1])
    for metrics, stops, times in ((1, False, 2000), (10, False, 600), (1, True, 400), (10, True, 100)):
        found = _grid(trials.no_change, times, metrics, stops)
        name = f"a rerun, {metrics} gate{'s' * (metrics > 1)}{', stopping early' * stops}"
        _rare(f"{name}: failed", found[..., 0])
        _line(f"{name}: inconclusive", found[..., 1].max(axis=0))
    _rare("a rerun: any of 20 slices regressed", _grid(trials.false_slices, 300)[..., 0])
    _covering("stopping early at the true value", _grid(trials.stopping, 400, 0.0)[..., 2])
    _stopping()
    _correcting()
    _word_overlap()


def _grid(trial: Callable[..., list[float]], times: int, *more: object) -> Floats:
    def at(place: int, rows: int) -> Floats:
        return rates(partial(trial, KINDS[place], rows, *more), times, place, rows)

    return np.array([[at(place, rows) for rows in _SIZES] for place in range(len(KINDS))])


def _line(name: str, shares: Floats, verdict: str = "") -> None:
    print(f"  {name:<52}{''.join(f'{share:8.1%}' for share in shares)}  {verdict}")


def _covering(name: str, shares: Floats) -> None:
    _line(f"{name} is covered", shares.min(axis=0), against("93%", shares.min() >= 0.93))


def _rare(name: str, shares: Floats) -> None:
    _line(name, shares.max(axis=0), against("5%", shares.max() <= 0.05))


def _stopping() -> None:
    print("\nStopping early on 5,000 rows, with the truth a tenth of the scale from the bar")
    for kind in KINDS:
        random = np.random.default_rng(7)
        distances = [0.1, -0.1] if kind.highest - kind.mean > 0.1 * kind.width else [0.1]
        found = [trials.stopping(kind, 5000, distance, random) for distance in distances for _ in range(300)]
        judged, same, covered = np.array(found).T
        saving = 5000 / np.median(judged)
        print(
            f"  {kind.name:<14}{np.median(judged):5.0f} rows, {saving:.0f}x {against('10x', saving >= 10)}; "
            f"the same verdict {same.mean():.1%}, covered {covered.mean():.1%}"
        )
    calls = [_calls(np.random.default_rng(seed)) for seed in range(21)]
    print(
        f"  Whole runs with a function as the judge, 60% against a bar of 50%: a median of {np.median(calls):.0f} calls"
    )


def _calls(random: Random) -> int:
    def judge(prompt: str) -> dict[str, object]:
        return {"explanation": "", "score": int("a fine answer" in prompt)}

    rows = [{"response": f"a {'fine' if luck < 0.6 else 'poor'} answer {luck}"} for luck in random.random(5000)]
    result = evaluate(rows, gates="safety>=0.5", judge=judge, stop_early=True, home=_HOME)
    shutil.rmtree(_HOME)
    if result.verdict != "pass":
        raise RuntimeError(f"stopping early gave {result.verdict}")
    return result.usage.calls


def _correcting() -> None:
    counts = (20, 50, 150, 500)
    print(f"\nA judge that is off by a tenth of the scale, with {counts} labels on ten times as many rows")
    found = np.array([[rates(partial(trials.correcting, kind, 10 * n, n), 1000, n) for n in counts] for kind in KINDS])
    _line("the judge's own interval covers, at best", found[..., 1].max(axis=0))
    _covering("corrected: people's mean", found[..., 0])
    for kind, widths in zip(KINDS, found[..., 2], strict=True):
        _line(f"width, of that from the labels alone: {kind.name}", widths)


def _word_overlap() -> None:
    rows = read("groundedness/begin_wow_test.jsonl.gz")
    people = np.array([row["human_label"] for row in rows], float)
    words = ((re.findall(r"\w+", row[name].lower()) for name in ("response", "context")) for row in rows)
    overlap = np.array([np.isin(said, known).sum() / max(len(said), 1) for said, known in words])

    def trial(judge: Floats, random: Random) -> list[float]:
        labels = np.where(random.permutation(len(people)) < 150, people, np.nan)
        (low, high), alone = (corrected(one, labels, None, (0, 1)).interval(REPORTED) for one in (judge, 0 * judge))
        return [low <= people.mean() <= high and not looks_chosen(judge, labels, None), (high - low) / np.ptp(alone)]

    print(f"\nBEGIN, with 150 of its {len(rows):,} labels, 2,000 times. People found {people.mean():.3f} grounded")
    for name, judge in (("word overlap", overlap), ("word overlap over a half", (overlap > 0.5).astype(float))):
        covered, width = rates(partial(trial, judge), 2000)
        print(
            f"  {name:<26} says {judge.mean():.3f}; corrected, it covers {covered:.1%} "
            f"{against('93%', covered >= 0.93)} at {width:.2f} of the labels' width"
        )


def _numbered(rows: int) -> Iterator[dict[str, Any]]:
    return ({"id": number} | row for number, row in enumerate(census(rows)))


def cost_of_intervals() -> None:
    print("\nThe whole command, and the part of it that goes to intervals")
    texts, scores = str(workload("short", 200_000)), saved(_numbered, 1_000_000, "csv")
    shutil.rmtree(_HOME, ignore_errors=True)
    for name, path in (("200,000 sentences", texts), ("1,000,000 predictions", scores)):
        earlier = _timed_with_intervals(name, path)
        _timed_with_intervals("  against a run", path, f"--baseline={earlier}")
        _timed_with_intervals("  against a file", path, f"--baseline={path}")
    shutil.rmtree(_HOME)


def _timed_with_intervals(name: str, *arguments: str) -> str:
    whole = fastest([timed(SCORELOOP, "run", *arguments, "--json", f"--home={_HOME}") for _ in range(2)])
    run = RunState(StoredRuns(_HOME).ports.store, whole.json()["run_id"])
    plan = run.plan()
    assert plan is not None
    tables = [run.scores_and_traits(plan, shard) for shard in plan.shards]
    summarise(plan, tables, Usage(), utc_now())  # so that no import is counted
    with cProfile.Profile() as profile:
        summarise(plan, tables, Usage(), utc_now())
    timings = pstats.Stats(profile).stats.items()  # type: ignore[attr-defined]
    spent = sum(
        one[3] for (file, _, function), one in timings if (Path(file).stem, function) == ("estimates", "interval")
    )
    share, took = spent / whole.wall, f"{whole.wall:6.2f} s {whole.mebibytes:5.0f} MiB"
    print(f"  {name:<24}{took} {spent:6.2f} s, {share:.0%} {against('10%', share < 0.1)}")
    return run.run_id
