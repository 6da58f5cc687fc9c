"""Reading and stopping a run through its folder, whichever probe started it."""

import os
import signal
from typing import List

from . import run_folder
from .processes import Process, end_job, find_job, is_alive, send
from .wire import Json

READ_LIMIT = 256 << 10
UNFINISHED = ("starting", "running", "stopping")


def read_run(folder: str, tag: str, offsets: List[int]) -> Json:
    """Report the state, and the log records from `offsets` on.

    `left` is the proof of an end: the pids that a fresh search finds once the supervisor is done.
    """
    state = _settled_state(folder)
    if "tag" not in state and find_job(tag, []):  # Losing its folder is no reason to end a job.
        state = {"state": "running"}
    report = {
        "state": state["state"],
        "outcome": state.get("outcome"),
        "reason": state.get("reason", ""),
        "ended": state.get("ended"),
        "left": None,
    }
    if state["state"] not in UNFINISHED:
        report["left"] = [process.pid for process in find_job(tag, _recorded(state, "members"))]
    # After the state, so that the last lines of an ended run are never missed.
    report["logs"] = [_read_log(folder, index, offset) for index, offset in enumerate(offsets)]
    return report


def stop_run(folder: str, tag: str, grace_s: float) -> Json:
    """Ask the supervisor to stop the job. Without one, do its work before answering."""
    state = _settled_state(folder)
    if state["state"] in UNFINISHED:
        for supervisor in _recorded(state, "supervisor"):
            send(supervisor, signal.SIGTERM)
            send(supervisor, signal.SIGCONT)
    else:
        end_job(tag, _recorded(state, "members"), grace_s)
    return {}


def _settled_state(folder: str) -> Json:
    """Read the state file, and make it agree with whether its supervisor is alive."""
    state = run_folder.read_state(folder)
    if state and any(map(is_alive, _recorded(state, "supervisor"))):
        return state if state["state"] in UNFINISHED else dict(state, state="stopping")
    state = run_folder.read_state(folder)  # The supervisor may have finished since.
    if state is None:
        return {"state": "failed", "outcome": "failed", "reason": "the run's folder is gone"}
    if "outcome" not in state:
        rebooted = state["boot"] != run_folder.boot_id()
        reason = "the host was restarted" if rebooted else "the supervisor was killed"
        state.update(outcome="failed", reason=reason)
    return dict(state, state=state["outcome"])


def _recorded(state: Json, key: str) -> List[Process]:
    """Start times count from boot, so a record from before a reboot names nothing."""
    this_boot = state.get("boot") == run_folder.boot_id()
    return [Process(*pair) for pair in state[key]] if this_boot else []


def _read_log(folder: str, index: int, offset: int) -> Json:
    try:
        with open(run_folder.log_path(folder, index), "rb") as file:
            file.seek(offset)
            data = file.read(READ_LIMIT)
    except FileNotFoundError:
        data = b""
    whole = data[: data.rfind(b"\n") + 1]
    return {"text": os.fsdecode(whole), "end": offset + len(whole), "more": len(data) == READ_LIMIT}
