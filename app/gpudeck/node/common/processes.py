"""Finding and ending a job's processes, by identity and never by name."""

import contextlib
import functools
import os
import re
import signal
import time
from typing import Callable, Container, Dict, Iterable, List, NamedTuple, Optional, Set, Tuple

TAG_VARIABLE = "GPUDECK_RUN_TAG"
KILL_WAIT_S = 5.0


class ProcessId(NamedTuple):
    """A pid with its start time. A pid alone can be reused; the pair names one process."""

    pid: int
    started: int


def identify(pid: int) -> Optional[ProcessId]:
    """Return the live process with this pid. A zombie is not alive."""
    found = _stat(pid)
    return found[0] if found else None


def is_alive(process: ProcessId) -> bool:
    return identify(process.pid) == process


def parent_of(pid: int) -> int:
    found = _stat(pid)
    return found[1] if found else 0


@functools.lru_cache(maxsize=1024)
def run_of(process: ProcessId) -> Optional[str]:
    """Return the id of the run that a process of this login belongs to."""
    tag = re.search(
        rb"(?:^|\0)%s=([^/\0]+)" % TAG_VARIABLE.encode(), read_proc(process.pid, "environ")
    )
    return os.fsdecode(tag.group(1)) if tag else None


def send(process: ProcessId, number: int) -> None:
    if is_alive(process):
        with contextlib.suppress(OSError):
            os.kill(process.pid, number)


def describe_exit(status: int) -> str:
    return f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"


def find_job(tag: str, roots: Iterable[ProcessId]) -> List[ProcessId]:
    """Find the processes that carry `tag` or are among `roots`, and all their descendants."""
    entry = os.fsencode(f"{TAG_VARIABLE}={tag}")
    known = set(roots)
    children: Dict[int, List[ProcessId]] = {}
    waiting = []
    for found in (_stat(int(name)) for name in os.listdir("/proc") if name.isdigit()):
        if found:
            process, parent = found
            children.setdefault(parent, []).append(process)
            if process in known or entry in read_proc(process.pid, "environ").split(b"\0"):
                waiting.append(process)
    members: Set[ProcessId] = set()
    while waiting:
        process = waiting.pop()
        if process not in members:
            members.add(process)
            waiting.extend(children.get(process.pid, ()))
    return sorted(process for process in members if process.pid != os.getpid())


def find_supervisors(folder: str) -> List[ProcessId]:
    """Find a run's supervisor by the folder on its command line, for when no state names it."""
    ending = b"\0-m\0gpudeck_run.supervisor\0" + os.fsencode(folder) + b"\0"
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    found = (identify(pid) for pid in pids if read_proc(pid, "cmdline").endswith(ending))
    return [process for process in found if process]


def end_job(
    tag: str,
    roots: Iterable[ProcessId],
    grace_s: float,
    pause: Callable[[float], None] = time.sleep,
    launchers: Container[int] = (),
) -> List[ProcessId]:
    """Send TERM, wait out the grace period, then KILL. Return what survives even that.

    `launchers` pass TERM on to their workers, whose handlers must not run twice.
    """
    known = set(roots)
    kill_at = time.monotonic() + grace_s
    signalled: Set[ProcessId] = set()
    while True:
        members = find_job(tag, known)
        known.update(members)  # Remember them, so that orphans are still found.
        now = time.monotonic()
        if not members or now > kill_at + KILL_WAIT_S:
            return members
        # Send TERM once only: a process that starts later may be the job's own clean-up.
        if not signalled:
            signalled.update(members)
            forwarded_to = _groups_of_workers(members, launchers)
            for process in members:
                if _group(process) not in forwarded_to:
                    send(process, signal.SIGTERM)
                send(process, signal.SIGCONT)
        elif now >= kill_at:
            for process in members:
                send(process, signal.SIGKILL)
        pause(0.1)


def _groups_of_workers(members: List[ProcessId], launchers: Container[int]) -> Set[Optional[int]]:
    """Return the process groups that launchers signal themselves. Each worker leads one."""
    found = filter(None, (_stat(process.pid) for process in members))
    return {process.pid for process, parent in found if parent in launchers}


def _group(process: ProcessId) -> Optional[int]:
    with contextlib.suppress(OSError):
        return os.getpgid(process.pid)
    return None


def _stat(pid: int) -> Optional[Tuple[ProcessId, int]]:
    """Return a live process and its parent's pid."""
    # The command name, in brackets, can hold anything; the fields after it cannot.
    fields = read_proc(pid, "stat").rpartition(b")")[2].split()
    if len(fields) < 20:
        return None
    # A process whose first thread has exited shows as a zombie while its other threads run on.
    if fields[0] in (b"Z", b"X") and int(fields[17]) <= 1:
        return None
    return ProcessId(pid, int(fields[19])), int(fields[1])


def read_proc(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
