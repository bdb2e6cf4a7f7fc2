"""How long a large run's report takes to write, and to open in Chromium."""

import shutil

from benchmarks.kinds import census, saved
from benchmarks.timing import SCORELOOP, WORK, against, fastest, timed
from benchmarks.workloads import workload

_OPEN = """
import sys, time
from playwright.sync_api import sync_playwright
from infra.local.tools import chromium
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=chromium()).new_page(offline=True)
    start = time.perf_counter()
    page.goto(sys.argv[1])
    page.wait_for_selector("summary")
    print(time.perf_counter() - start)
"""


def reports() -> None:
    home, page = WORK / "reports", WORK / "report.html"
    runs = {
        "1,000,000 predictions": [saved(census, 1_000_000, "csv")],
        "1,000,000 sentences": [str(workload("short", 1_000_000)), "--metric=rouge_l", "--metric=chrf"],
        "100 sentences": [str(workload("short", 100)), "--metric=rouge_l", "--metric=chrf"],
    }
    print("\nA stored run's report: the whole command, and opening it until its rows show")
    for name, arguments in runs.items():
        timed(SCORELOOP, "run", *arguments, f"--home={home}")
        written = fastest([timed(SCORELOOP, "report", f"--out={page}", f"--home={home}") for _ in range(2)])
        opened = timed(str(WORK.parent / ".venv/bin/python"), "-c", _OPEN, page.as_uri()).json()
        figures = f"{written.wall:5.2f} s {written.mebibytes:4.0f} MiB, {page.stat().st_size / 1e6:.1f} MB"
        print(f"  {name:<24}{figures}, opens in {opened:.2f} s", against("2 s", opened < 2))
        shutil.rmtree(home)
