"""Runs commands, and finds and signals processes by id.

Lab hosts share one process table, so nothing here selects a process by name alone.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_S = 30
SBIN = "/usr/sbin:/sbin"


class LabError(RuntimeError):
    """The lab could not do what a test asked of it."""


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str


def find_program(name: str) -> str:
    """The program's full path. Looks in sbin too, which an ordinary user's PATH leaves out."""
    path = shutil.which(name) or shutil.which(name, path=SBIN)
    if path is None:
        raise LabError(f"{name} is not installed. packaging/test installs what the lab needs.")
    return path


def run(*argv: object, stdin: str = "") -> str:
    """Return the command's output. Raise LabError, with its complaint, if it fails."""
    words = [str(word) for word in argv]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=TIMEOUT_S)
    if done.returncode != 0:
        raise LabError(f"{shlex.join(words)} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = TIMEOUT_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout_s} s for {what}.")
        time.sleep(0.005)


def live_processes() -> list[Process]:
    """Every process on the machine but the zombies."""
    found = (_read_process(int(entry)) for entry in os.listdir("/proc") if entry.isdigit())
    return [process for process in found if process]


def is_alive(pid: int) -> bool:
    return _read_process(pid) is not None


def has_variable(pid: int, name: str, value: str) -> bool:
    try:
        environment = Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False
    return f"{name}={value}".encode() in environment.split(b"\0")


def with_descendants(pids: Iterable[int], processes: list[Process]) -> list[Process]:
    family = set(pids)
    while children := {process.pid for process in processes if process.parent in family} - family:
        family |= children
    return [process for process in processes if process.pid in family]


def send(pids: Iterable[int], signum: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signum)


def kill(pids: list[int]) -> None:
    """Return once all of them are dead."""
    send(pids, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, pids)), f"processes {pids} to die")


def _read_process(pid: int) -> Process | None:
    try:
        stat = Path(f"/proc/{pid}/stat").read_text(errors="replace")
    except OSError:
        return None
    head, _, tail = stat.rpartition(") ")
    state, parent, *_ = tail.split()
    return None if state in "ZX" else Process(pid, int(parent), head.partition("(")[2])
