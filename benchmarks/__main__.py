"""Runs the benchmarks named on the command line, or all of them."""

import os
import platform
import sys

from benchmarks import commands, decisions, formulas, functions, judges, kinds, remedies, reports, shapes, watching
from benchmarks.workloads import DATA

BENCHMARKS = {
    "formulas": formulas.formulas,
    "start": formulas.start,
    "scale": formulas.scale,
    "ten-million": formulas.ten_million,
    "shapes": shapes.shapes,
    "history": shapes.history,
    "commands": commands.commands,
    "readers": kinds.readers,
    "metrics": kinds.metrics,
    "classifiers": kinds.classifiers,
    "decisions": decisions.decisions,
    "intervals": decisions.cost_of_intervals,
    "drift": watching.drift,
    "alarms": watching.alarms,
    "reports": reports.reports,
    "judges": judges.judges,
    "remedies": remedies.remedies,
    "functions": functions.functions,
}

if not DATA.is_dir():
    sys.exit("The benchmarks need public data; docs/performance.md says which. Set SCORELOOP_TEST_DATA to its folder.")
if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"No benchmark {unknown.pop()}; there are {', '.join(BENCHMARKS)}.")
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} processors")
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
