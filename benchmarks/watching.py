"""Drift beside Evidently, and how often drift and canaries are wrong."""

import multiprocessing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import SCORELOOP, WORK, Timing, against, fastest, timed
from benchmarks.watch_trials import false_alarms, rolled_back_at

_PEER = str(WORK / "drift-peers" / "bin" / "python"), str(Path(__file__).with_name("drift_peer.py"))
_SHIFTED = {"n0", "c0"}
_WINDOWS = ((100, 1000), (1000, 1000), (10_000, 300), (100_000, 50), (500_000, 20))


def drift() -> None:
    files = _files(1_000_000)
    turns = [(_ours(files), timed(*_PEER, *files, method)) for method in ("jensenshannon", "psi", "jensenshannon")]
    ours, theirs = (fastest(list(timings)) for timings in zip(*turns, strict=True))
    if not {name for name, one in ours.json()["features"].items() if one["drifted"]} == _SHIFTED == set(theirs.json()):
        raise RuntimeError("other columns drifted than those that were shifted")
    large = fastest([_ours(_files(10**7)) for _ in range(2)])
    print("\nDrift of 1,000,000 rows by 20 columns against as many, from Parquet, whole processes")
    for name, one in (("scoreloop", ours), ("Evidently", theirs), ("on ten times as many", large)):
        print(f"  {name:<24}{one.wall:6.2f} s wall {one.cpu:6.2f} s CPU {one.mebibytes:5.0f} MiB")
    speed, memory = theirs.wall / ours.wall, ours.mebibytes / theirs.mebibytes
    print(f"  {speed:.1f}x {against('25x', speed >= 25)}, {memory:.2f} of its memory {against('0.2', memory <= 0.2)}")


def _ours(files: list[str]) -> Timing:
    return timed(SCORELOOP, "drift", *files, "--json", status=1)


def _files(rows: int) -> list[str]:
    paths = [WORK / f"drift-{rows}-{shift}.parquet" for shift in (0, 1)]
    # In another process, since a child's peak memory counts its parent's.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.starmap(_write, [(path, rows, shift) for shift, path in enumerate(paths) if not path.exists()])
    return list(map(str, paths))


def _write(path: Path, rows: int, shift: int) -> None:
    random, names = np.random.default_rng(shift), pa.array([f"kind {n}" for n in range(8)])
    numbers = {f"n{n}": random.normal(shift * (n == 0), size=rows) for n in range(15)}
    kinds = {f"c{n}": names.take(random.integers(8 - 4 * shift * (n == 0), size=rows)) for n in range(5)}
    pq.write_table(pa.table(numbers | kinds), path)


def alarms() -> None:
    random = np.random.default_rng(1)
    print("\nWindows with no change that alarm, over 20 columns: against a baseline as large, and one of 20,000 rows")
    for rows, times in _WINDOWS:
        found = [false_alarms(random, baseline, rows, times) for baseline in (rows, 20_000)]
        print(
            f"  {rows:>7,} rows, {times:>5,} times {found[0]:6.1%} {found[1]:6.1%}", against("5%", max(found) <= 0.05)
        )
    print("Canaries with no change that are rolled back, in 150 looks up to 50,000 rows a version; 400 times")
    looks = np.geomspace(10, 50_000, 150).astype(int).tolist()
    for rate, signals in ((0.5, 1), (0.8, 1), (0.99, 1), (0.8, 4)):
        share = np.mean([rolled_back_at(random, rate, rate, looks, signals) < np.inf for _ in range(400)])
        print(f"  at {rate}, on {signals} signals {share:6.1%}", against("5%", bool(share <= 0.05)))
    for signals in (1, 4):
        rows = int(np.median([rolled_back_at(random, 0.8, 0.6, [*range(10, 2001, 10)], signals) for _ in range(1000)]))
        print(f"  0.8 to 0.6 in one of {signals} signals: a median of {rows} rows", against("100", rows <= 100))
