"""Keeps a large benchmark from taking the machine down."""

import os
import re
import signal
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

LOOK_INTERVAL_S = 0.2


def _in_use():
    """Return the machine's used memory in GB, and its number of processes and threads."""
    text = Path("/proc/meminfo").read_text()
    total, available = (int(re.search(rf"Mem{k}: +(\d+)", text)[1]) for k in ("Total", "Available"))
    tasks = Path("/proc/loadavg").read_text().split()[3].partition("/")[2]
    return (total - available) * 1024 / 1e9, int(tasks)


@contextmanager
def capped(memory_gb, tasks):
    """Interrupt the benchmark, as Ctrl+C would, once it adds more than this. Yield its peaks."""
    memory_before, tasks_before = _in_use()
    peak = SimpleNamespace(memory_gb=0.0, tasks=0)
    over = threading.Event()

    def watch():
        while not over.wait(LOOK_INTERVAL_S):
            memory_now, tasks_now = _in_use()
            peak.memory_gb = max(peak.memory_gb, memory_now - memory_before)
            peak.tasks = max(peak.tasks, tasks_now - tasks_before)
            if peak.memory_gb > memory_gb or peak.tasks > tasks:
                print(f"Over the cap of {memory_gb} GB and {tasks} tasks: {peak}", file=sys.stderr)
                os.kill(os.getpid(), signal.SIGINT)
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        over.set()
        watcher.join()
