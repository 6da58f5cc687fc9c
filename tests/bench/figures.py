"""What a benchmark reports, and what the kernel says that processes cost."""

import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# A child's peak starts at its parent's size, so a small process has to stand between.
WEIGHED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    most: float | None = None

    def __str__(self):
        target = "" if self.most is None else f"  at most {self.most:g}"
        verdict = "  missed" * (self.most is not None and self.value > self.most)
        return f"{self.name:52}{self.value:10.3f} {self.unit:4}{target}{verdict}"


def cpu_s(*pids):
    """To the nanosecond, and with the threads that have ended."""
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def cpu_pct(pid, seconds):
    before = cpu_s(pid)
    time.sleep(seconds)
    return 100 * (cpu_s(pid) - before) / seconds


def memory_mb(*pids, kind="Rss"):
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(rf"{kind}: +(\d+)", text)[1]) for text in texts) * 1024 / 1e6


def run_gpudeck(*arguments, stdout):
    """Return the command's seconds, its peak memory in MB, and its output."""
    argv = [sys.executable, "-Sc", WEIGHED, sys.executable, "-m", "gpudeck", *arguments]
    began = time.monotonic()
    done = subprocess.run(argv, stdout=stdout, stderr=subprocess.PIPE, check=True)
    return time.monotonic() - began, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout
