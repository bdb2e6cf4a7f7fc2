"""Runs a command and adds a line of what it used. Its peak memory starts from its parent's, so that must be small."""

import os
import sys
import time

start = time.perf_counter()
_, ending, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
kibibytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
print(f"\n{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {kibibytes / 1024}", end="")
sys.exit(os.waitstatus_to_exitcode(ending))
