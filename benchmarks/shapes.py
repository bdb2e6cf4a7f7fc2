"""Inputs of unusual shapes, each at a usual size and at ten times it, by the command and by a Python call."""

import json
import random
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import scoreloop
from benchmarks.formulas import METRICS, OPTIONS
from benchmarks.kinds import Row, pairs, saved
from benchmarks.timing import SCORELOOP, WORK, timed, timed_run
from benchmarks.workloads import read, workload


def _translations(language: str, rows: int, respell: Callable[[str], str] = str) -> Iterator[Row]:
    real = read(f"translation/wmt23_en-{language}.jsonl.gz")
    for row in random.Random(1).choices(real, k=rows):
        yield {"prompt": row["prompt"], **{role: respell(row[role]) for role in ("response", "reference")}}


def russian(rows: int) -> Iterator[Row]:
    return _translations("ru", rows)


def _decomposed_german(rows: int) -> Iterator[Row]:
    return _translations("de", rows, lambda text: unicodedata.normalize("NFD", text))


def long_answers(rows: int) -> Iterator[Row]:
    sentences = pairs(200_000)
    for number in range(rows):
        some = list(islice(sentences, 500)) or list(islice(sentences := pairs(200_000), 500))
        yield {
            "id": number,
            **{role: "\n".join(one[role] for one in some)[:50_000] for role in ("response", "reference")},
        }


def wide(rows: int) -> Iterator[Row]:
    draw = random.Random(1)
    kinds: list[Callable[[], Any]] = [draw.random, lambda: draw.randrange(1000), lambda: draw.choice(["a", 'b, "c"'])]
    return (row | {f"column {n}": kinds[n % 3]() for n in range(197)} for row in pairs(rows))


def small_files(count: int) -> str:
    folder = WORK / f"files-{count}"
    if not folder.exists():
        (unfinished := WORK / "unfinished").mkdir(exist_ok=True)
        rows = pairs(200_000)
        for number in range(count):
            (unfinished / f"{number}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in islice(rows, 10)))
        unfinished.rename(folder)
    return str(folder)


_SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "Russian rows": (10_000, lambda rows: saved(russian, rows, "jsonl")),
    "Russian rows in CSV": (10_000, lambda rows: saved(russian, rows, "csv")),
    "German rows, decomposed": (10_000, lambda rows: saved(_decomposed_german, rows, "jsonl")),
    "50 KB answers": (100, lambda rows: saved(long_answers, rows, "jsonl")),
    "rows of 200 columns": (5_000, lambda rows: saved(wide, rows, "jsonl")),
    "rows of 200 columns in CSV": (5_000, lambda rows: saved(wide, rows, "csv")),
    "rows of 200 columns in Parquet": (5_000, lambda rows: saved(wide, rows, "parquet")),
    "files of ten rows": (1_000, small_files),
}


def _called(data: Any, home: str = "called") -> float:
    start = time.perf_counter()
    scoreloop.evaluate(data, METRICS, home=WORK / home)
    return time.perf_counter() - start


def shapes() -> None:
    print("\nFive formula metrics: the command and evaluate() at the given size, and both at ten times it")
    paths = {f"{size:,} {name}": (path_of(size), path_of(10 * size)) for name, (size, path_of) in _SHAPES.items()}
    commands = {path: timed_run(path, *OPTIONS) for both in paths.values() for path in both}
    _called(workload("short", 100))
    for name, both in paths.items():
        figures = (
            f"{commands[one].wall:7.2f} s {_called(one):6.2f} s {commands[one].mebibytes:4.0f} MiB" for one in both
        )
        print(f"  {name:<38}", *figures, flush=True)
        shutil.rmtree(WORK / "called")
    for size in (100, 10_000, 100_000):
        print(f"  evaluate() on a list of {size:,} dicts: {min(_called(list(pairs(size))) for _ in range(2)):.3f} s")
    shutil.rmtree(WORK / "called")


def history() -> None:
    """The earlier runs are kept, since they take minutes to make."""
    data, found = str(workload("short", 100)), dict[str, list[float]]()
    commands = {
        "run": ["run", data, *OPTIONS],
        "run against the latest": ["run", data, *OPTIONS, "--baseline=latest"],
        "runs": ["runs"],
        "show latest": ["show", "latest"],
        "report": ["report", f"--out={WORK / 'report.html'}"],
        "query of runs": ["query", "SELECT verdict, COUNT(*) FROM runs GROUP BY 1"],
        "query of scores": ["query", "SELECT metric, AVG(score) FROM scores GROUP BY 1"],
        "show --judgments-out": ["show", "latest", f"--judgments-out={WORK / 'judgments.jsonl'}"],
    }
    for count in (10, 10_000):
        home = WORK / f"history-{count}"
        for _ in range(count - len(list(home.glob("state/ended/*")))):
            scoreloop.evaluate(list(pairs(100))[:20], "rouge_l", home=home)
        for name, arguments in commands.items():
            best = min(timed(SCORELOOP, *arguments, f"--home={home}").wall for _ in range(2))
            found.setdefault(name, []).append(best)
        found.setdefault("evaluate()", []).append(min(_called(data, home.name) for _ in range(3)))
    print("\nWith 10 earlier runs in the home, and with 10,000")
    for name, (few, many) in found.items():
        print(f"  {name:<26}{few:6.2f} s {many:6.2f} s")
