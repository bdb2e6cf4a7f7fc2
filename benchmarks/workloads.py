"""Datasets of any size, drawn with a fixed seed from real model output."""

import gzip
import json
import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.timing import WORK

DATA = Path(os.environ.get("SCORELOOP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
Pair = tuple[str, str]


def read(name: str) -> list[dict[str, Any]]:
    with gzip.open(DATA / name) as file:
        return [json.loads(line) for line in file]


def _summaries() -> list[dict[str, Any]]:
    return read("summarization/realsumm_cnndm_abstractive.jsonl.gz")


def _short(draw: random.Random) -> Iterator[Pair]:
    """Two English sentences from summaries of the same article."""
    about: defaultdict[str, set[str]] = defaultdict(set)
    for row in _summaries():
        about[row["doc_id"]].update(filter(None, f"{row['response']}\n{row['reference']}".split("\n")))
    articles = list(map(sorted, about.values()))
    while True:
        response, reference = draw.sample(draw.choice(articles), 2)
        yield response, reference


def _long(draw: random.Random) -> Iterator[Pair]:
    """Two or three summaries, against their references."""
    rows = _summaries()
    while True:
        some = draw.sample(rows, draw.choice([2, 3]))
        yield "\n".join(row["response"] for row in some), "\n".join(row["reference"] for row in some)


def _chinese(draw: random.Random) -> Iterator[Pair]:
    rows = read("translation/wmt23_en-zh.jsonl.gz")
    while True:
        row = draw.choice(rows)
        yield row[draw.choice(["response", "baseline_model_response", "response_online_b"])], row["reference"]


_PAIRS: dict[str, Callable[[random.Random], Iterator[Pair]]] = {
    "short": _short,
    "long": _long,
    "chinese": _chinese,
    "questions": _long,
}


def workload(kind: str, rows: int) -> Path:
    """A smaller one is the start of a larger one."""
    path = WORK / f"{kind}-{rows}.jsonl"
    if not path.exists():
        unfinished = path.with_suffix(".unfinished")
        with unfinished.open("w", encoding="utf-8") as file:
            for number, (response, reference) in enumerate(islice(_PAIRS[kind](random.Random(1)), rows)):
                row = {"id": f"row-{number}", "response": response, "reference": reference}
                # Numbered, so that no two rows make the same call.
                row |= {"prompt": f"Summarise report {number}."} if kind == "questions" else {}
                print(json.dumps(row, ensure_ascii=False), file=file)
        unfinished.replace(path)
    return path
