"""Runs one host's part of a job, detached from the probe and from the desktop.

It reads two lines from standard input. After the first, the order, it takes its claims and says
"ready". After the second, the list of peers, it starts the processes. If the input ends before
that, the start was called off, and it leaves nothing behind.
"""

import contextlib
import ctypes
import functools
import os
import select
import selectors
import shutil
import signal
import subprocess
import sys
import time
from typing import Any, Dict, List, Optional, Tuple

from . import run_folder
from .claims import claim
from .limits import LIMITS_VARIABLE, apply_limits
from .peers import PeerLink
from .processes import TAG_VARIABLE, Process, end_job, identify
from .recorder import Recorder
from .wire import FrameWriter, Json, Refusal, decode

PR_SET_CHILD_SUBREAPER = 36
COMMIT_WAIT_S = 180.0
Ending = Tuple[str, str]  # The final state, and the reason in words.


class Supervisor:
    def __init__(self, folder: str, order: Json) -> None:
        self._folder = folder
        self._order = order
        self._tag = "{run}/{host}".format(**order)
        self._claims = [claim(kind, name) for kind, name in order["claims"]]
        self._link: Optional[PeerLink] = None
        if order["address"]:
            self._link = PeerLink(order["host"], order["address"], order["secret"])
        self._outputs = selectors.DefaultSelector()
        self._children: Dict[int, Tuple[int, subprocess.Popen[bytes]]] = {}
        self._stop_asked = False
        self._ending: Optional[Ending] = None
        self._state: Json = {
            "state": "starting",
            "reason": "",
            "tag": self._tag,
            "boot": run_folder.boot_id(),
            "supervisor": [identify(os.getpid())],
            "members": [],
            "exits": [None] * len(order["processes"]),
            "grace_s": order["grace_s"],
            "ended": None,
        }
        signal.signal(signal.SIGTERM, self._on_term)
        # Orphans become our children, so even one that clears its variables stays findable.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
        run_folder.write_state(folder, self._state)

    @property
    def port(self) -> Optional[int]:
        return self._link.port if self._link else None

    def start(self, peers: List[Json]) -> Optional[str]:
        """Start the processes. Return the reason if one could not start; `watch` cleans up."""
        error = None
        try:
            for index, process in enumerate(self._order["processes"]):
                self._spawn(index, process)
        except OSError as failure:
            error = str(failure)
            self._ending = "failed", error
        if self._link:
            self._link.start(peers)
        members = [identify(pid) for pid in self._children]
        self._update(state="running", members=[member for member in members if member])
        return error

    def watch(self) -> None:
        while self._ending is None:
            self._pump(0.1)
            self._ending = self._judge()
        outcome, reason = self._ending
        self._update(state="stopping", outcome=outcome, reason=reason, ended=time.time())
        word = "done" if outcome == "succeeded" else "stop"
        messengers = self._link.say_last(word) if self._link else []
        roots: List[Process] = self._state["supervisor"]
        roles = [process["role"] for process in self._order["processes"]]
        launchers = [
            pid for pid, (index, _) in self._children.items() if roles[index] == "launcher"
        ]
        survivors = end_job(self._tag, roots, self._order["grace_s"], self._pump_for, launchers)
        self._pump_for(0.05)
        for key in self._outputs.get_map().values():
            key.data.flush()
        self._update(state=outcome, members=survivors)
        for messenger in messengers:
            messenger.join()

    def _spawn(self, index: int, process: Json) -> None:
        variables = {**process["variables"], TAG_VARIABLE: self._tag}
        limits = variables.pop(LIMITS_VARIABLE, "")
        child = subprocess.Popen(
            process["argv"],
            env=variables,
            cwd=variables["PWD"],
            preexec_fn=functools.partial(apply_limits, limits),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert child.stdout is not None
        self._children[child.pid] = index, child
        log = run_folder.open_private(run_folder.log_path(self._folder, index))
        recorder = Recorder(functools.partial(_append, log))
        self._outputs.register(child.stdout, selectors.EVENT_READ, recorder)

    def _judge(self) -> Optional[Ending]:
        exits = self._state["exits"]
        roles = [process["role"] for process in self._order["processes"]]
        workers = [status for status, role in zip(exits, roles) if role in ("worker", "launcher")]
        if workers and all(status == 0 for status in workers):
            return "succeeded", ""
        if self._stop_asked:
            return "stopped", ""
        for status, role in zip(exits, roles):
            if status:
                return "failed", f"the {role} {_describe_exit(status)}"
        return self._judge_peers(self._link) if self._link else None

    def _judge_peers(self, link: PeerLink) -> Optional[Ending]:
        limit_s = self._order["silence_s"]
        stopped, silent = link.stopped_peer(), link.silent_peer(limit_s)
        if stopped:
            return "stopped", f"the run ended on {stopped}"
        return ("failed", f"{silent} was silent for {limit_s} s") if silent else None

    def _pump_for(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._pump(until - time.monotonic())

    def _pump(self, wait_s: float) -> None:
        """Record the output that is waiting, and the exits."""
        for key, _ in self._outputs.select(wait_s):
            chunk = os.read(key.fd, 1 << 16)
            key.data.feed(chunk)
            if not chunk:
                key.data.flush()
                self._outputs.unregister(key.fileobj)
        for key in self._outputs.get_map().values():
            key.data.settle()
        with contextlib.suppress(ChildProcessError):
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                if pid in self._children:
                    index, child = self._children.pop(pid)
                    signalled = os.WIFSIGNALED(status)
                    child.returncode = -os.WTERMSIG(status) if signalled else os.WEXITSTATUS(status)
                    self._state["exits"][index] = child.returncode

    def _update(self, **changes: Any) -> None:
        self._state.update(changes)
        with contextlib.suppress(OSError):  # A full disk must not keep us from ending the job.
            run_folder.write_state(self._folder, self._state)

    def _on_term(self, number: int, frame: Any) -> None:
        self._stop_asked = True


def _append(log: int, records: bytes) -> None:
    with contextlib.suppress(OSError):  # On a full disk the job goes on without its log.
        os.write(log, records)


def _describe_exit(status: int) -> str:
    return f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"


def _remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):  # Other hosts may share this home.
        os.rmdir(os.path.dirname(folder))


def main(folder: str) -> None:
    if os.fork():  # The probe waits for this half; the other belongs to nobody.
        os._exit(0)
    probe = FrameWriter(sys.stdout.buffer)
    try:
        supervisor = Supervisor(folder, decode(sys.stdin.buffer.readline()))
        probe.send({"port": supervisor.port})
        if not select.select([sys.stdin], [], [], COMMIT_WAIT_S)[0]:
            raise Refusal("The start was never confirmed.")
        peers = decode(sys.stdin.buffer.readline())["peers"]
    except (Refusal, OSError, ValueError) as error:
        _remove(folder)
        with contextlib.suppress(OSError):
            probe.send({"error": str(error)})
        return
    failure = supervisor.start(peers)
    with contextlib.suppress(OSError):
        probe.send({"error": failure})
    supervisor.watch()


if __name__ == "__main__":
    main(sys.argv[1])
