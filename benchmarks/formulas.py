"""The whole command on formula metrics: against the peers, from a cold start, and at ten times the size."""

from pathlib import Path

from benchmarks.timing import PEER_PYTHON, Timing, against, fastest, timed, timed_run
from benchmarks.workloads import workload

_ROWS = 200_000
_REPEATS = 3
METRICS = ["rouge_1", "rouge_2", "rouge_l", "bleu", "chrf"]
OPTIONS = [f"--metric={name}" for name in METRICS]
_PEERS = str(Path(__file__).with_name("formula_peers.py"))
# Each peer's name, the speed-up that we aim for, and how many rows it is timed on.
_SAMPLES = {
    "reference": ("rouge-score + sacrebleu", 20, {"short": 8000, "long": 1000, "chinese": 8000}),
    "unicode": ("the same, with ROUGE on Chinese words", 20, {"chinese": 4000}),
    "compiled": ("rouge-score-rs + bleuscore + fastchrf", 3, {"short": 50_000, "long": 8000}),
}


def _ours(kind: str, rows: int) -> Timing:
    timing = timed_run(str(workload(kind, rows)), *OPTIONS)
    if timing.json()["metrics"]["chrf"]["scored"] != rows:
        raise RuntimeError("rows went unscored")
    return timing


def formulas() -> None:
    for kind in ("short", "long", "chinese"):
        samples = {peer: sizes[kind] for peer, (_, _, sizes) in _SAMPLES.items() if kind in sizes}
        ours: list[Timing] = []
        theirs: dict[str, list[dict[str, float]]] = {peer: [] for peer in samples}
        # In turns, so that a slow spell of the machine falls on all alike.
        for _ in range(_REPEATS):
            ours.append(_ours(kind, _ROWS))
            for peer, rows in samples.items():
                tokenizer = "zh" if kind == "chinese" else "13a"
                theirs[peer].append(timed(PEER_PYTHON, _PEERS, peer, str(workload(kind, rows)), tokenizer).json())
        best = fastest(ours)
        print(f"\n{_ROWS:,} {kind} rows")
        print(f"  {'scoreloop run':<38}{best.wall:7.1f} s wall {best.cpu:7.1f} s CPU {best.mebibytes:5.0f} MiB")
        for peer, rows in samples.items():
            name, target, _sizes = _SAMPLES[peer]
            timing = min(theirs[peer], key=lambda timing: timing["wall"])
            if abs(timing["chrf"] - _ours(kind, rows).json()["metrics"]["chrf"]["value"]) > 1e-6:
                raise RuntimeError(f"{name} gave another chrF")
            wall, cpu = (timing[clock] * _ROWS / rows for clock in ("wall", "cpu"))
            ratios = f"{wall / best.wall:.1f}x wall, {cpu / best.cpu:.1f}x CPU"
            verdict = against(f"{target}x wall", wall / best.wall >= target)
            print(f"  {name:<38}{wall:7.1f} s wall {cpu:7.1f} s CPU  from {rows:,} rows: {ratios} {verdict}")


def start() -> None:
    turns = [(_ours("short", 100), timed(PEER_PYTHON, "-c", "import vertexai.evaluation")) for _ in range(5)]
    ours, theirs = (fastest(list(timings)) for timings in zip(*turns, strict=True))
    ratio = theirs.wall / ours.wall
    print(f"\n100 rows: {ours.wall:.2f} s wall, {ours.cpu:.2f} s CPU")
    print(f"import vertexai.evaluation: {theirs.wall:.2f} s wall, {theirs.cpu:.2f} s CPU: {ratio:.1f}x", end=" ")
    print(against("3x", ratio > 3))


def scale() -> None:
    usual, large = (fastest([_ours("short", rows) for _ in range(2)]) for rows in (_ROWS, 10 * _ROWS))
    ratio = large.wall / usual.wall
    print(f"\n{10 * _ROWS:,} short rows: {large.wall:.1f} s wall, {large.cpu:.1f} s CPU", end=": ")
    print(f"{ratio:.1f} times as long as {_ROWS:,} {against('about 10', ratio < 11)}")
    print(f"Largest process: {large.mebibytes:.0f} MiB {against('1,024', large.mebibytes < 1024)}")


def ten_million() -> None:
    found = _ours("short", 10_000_000)
    print(f"\n10,000,000 short rows: {found.wall:.1f} s wall, {found.cpu:.1f} s CPU, {found.mebibytes:.0f} MiB")
