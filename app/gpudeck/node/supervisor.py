"""Runs one host's part of a job, detached from the probe and from the desktop.

It reads two lines from standard input. After the first, the order, it takes its claims and says
"ready". After the second, the list of peers, it starts the processes. If the input ends before
that, the start was called off, and it leaves nothing behind.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from typing import Any, Dict, List, Optional, Tuple

from . import run_folder
from .claims import claim
from .outputs import Outputs
from .peers import PeerLink
from .processes import TAG_VARIABLE, Process, end_job, find_job, identify
from .ranks import Ranks
from .spawn import spawn
from .wire import FrameWriter, Json, Refusal, decode

PR_SET_CHILD_SUBREAPER = 36
COMMIT_WAIT_S = 180.0
MPIRUN_EXIT_S = 2.5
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
        self._said: Dict[str, List[threading.Thread]] = {}
        processes = order["processes"]
        for process in processes:
            process["variables"][TAG_VARIABLE] = self._tag
        self._roles = [process["role"] for process in processes]
        self._outputs = Outputs(folder, len(processes))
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
        self._ranks: Optional[Ranks] = None
        if any(process["mpi_rank"] is not None for process in processes):
            self._ranks = Ranks(folder, processes, self._state["exits"])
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
        except (OSError, subprocess.SubprocessError) as failure:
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
        self._say("done" if outcome == "succeeded" else "stop")
        survivors = self._end_processes()
        self._pump_for(0.05)
        self._outputs.finish()
        if self._ranks:
            self._ranks.close()
        self._update(state=outcome, members=survivors)
        for messengers in self._said.values():
            for messenger in messengers:
                messenger.join()

    def _spawn(self, index: int, process: Json) -> None:
        if process["log_files"]:
            self._outputs.add_files(index, process["log_files"])
        if self._ranks and index in self._ranks.outputs:
            self._outputs.add_pipe(index, self._ranks.outputs[index])
        else:
            child = spawn(process, {}, stdout=subprocess.PIPE, start_new_session=True)
            assert child.stdout is not None
            self._children[child.pid] = index, child
            self._outputs.add_pipe(index, os.dup(child.stdout.fileno()))
            child.stdout.close()

    def _end_processes(self) -> List[Process]:
        grace_s, roots = self._order["grace_s"], self._state["supervisor"]
        launchers = [pid for pid, (n, _) in self._children.items() if self._roles[n] == "launcher"]
        if self._ranks is None:
            return end_job(self._tag, roots, grace_s, self._pump_for, launchers)
        # The ranks come first: told to stop, mpirun would kill them within a second.
        # It then ends by itself. A signal in the middle of that makes Open MPI's crash.
        until = time.monotonic() + (grace_s if self._ranks.running else 0) + MPIRUN_EXIT_S
        end_job("", self._ranks.running.values(), grace_s, self._pump_for)
        while time.monotonic() < until and self._is_mpi_busy(self._ranks):
            self._pump_for(0.1)
        return end_job(self._tag, roots, min(grace_s, 1), self._pump_for)

    def _is_mpi_busy(self, ranks: Ranks) -> bool:
        return bool(self._children or (ranks.has_daemon and find_job(self._tag, [])))

    def _judge(self) -> Optional[Ending]:
        ranks_are_whole = self._ranks.catch_up() if self._ranks else True
        exits = list(zip(self._state["exits"], self._roles))
        if all(status == 0 for status, role in exits if role in ("worker", "launcher")):
            self._say("done")
            if self._stop_asked or not self._is_needed_by_peers():
                return "succeeded", ""
        elif self._stop_asked:
            return "stopped", ""
        # A rank's own exit says more than mpirun's.
        for status, role in sorted(exits, key=lambda each: each[1] == "launcher"):
            if status:
                return "failed", f"the {role} {_describe_exit(status)}"
        if not ranks_are_whole and "launcher" not in self._roles:
            return "stopped", "mpirun ended its ranks"
        return self._judge_peers(self._link) if self._link else None

    def _is_needed_by_peers(self) -> bool:
        """Other hosts' workers may still be using this host's servers, or mpirun its daemon."""
        serves = self._children or (self._ranks and self._ranks.has_daemon)
        return bool(serves and self._link and self._link.has_working_peer())

    def _say(self, word: str) -> None:
        if self._link and word not in self._said:
            self._said[word] = self._link.say_last(word)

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
        self._outputs.pump(wait_s)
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
