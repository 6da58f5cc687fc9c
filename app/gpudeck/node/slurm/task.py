"""Runs one task of a Slurm job, keeps its logs, and ends what it leaves behind."""

import contextlib
import os
import signal
import sys
import threading
import time
from typing import Any, Dict

from ..common import run_folder
from ..common.processes import describe_exit, read_proc
from ..common.run_logs import RunLogs
from ..common.wire import Json
from ..loader import CodeBundle, release_memory
from ..probe.nvml_watch import NvmlWatch
from ..supervisor.job_processes import JobProcesses
from . import job_folder
from .visible_gpus import visible_gpus

SAMPLE_INTERVAL_S = 2.0
MAX_UTILIZATION_BYTES = 50 * 10**6
# Slurm's KILL would end this process too, and then nothing would end the job's strays.
BEFORE_KILL_S = 2.0
LEFTOVERS_GRACE_S = 3.0
# Under mpirun, SLURM_PROCID is the number of its daemon.
MPI_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK")
# Meant for the job, as with --signal. Slurm sends them to this program and its NVML reader too.
JOB_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGINT, signal.SIGHUP)


class Task:
    """Slurm sends its signals to the job's processes itself, so none is passed on."""

    def __init__(self, bundle: CodeBundle, order: Json, variables: Dict[str, str]) -> None:
        names = MPI_RANKS if order["is_mpi"] else ("SLURM_PROCID",)
        number = next(int(variables[name]) for name in names if name in variables)
        self._bundle = bundle
        self._order = order
        self._folder = os.path.join(variables["GPUDECK_START_FOLDER"], f"task-{number}")
        self._reads_gpus = order["gpus"] and number % order["tasks"] == 0
        self._is_told_to_end = False
        self._has_ended = threading.Event()
        os.mkdir(self._folder, 0o700)
        process = dict(
            order["process"],
            argv=sys.argv[2:],
            variables=dict(variables, GPUDECK_RUN_FOLDER=self._folder, PWD="/"),
        )
        own = dict(order, host=f"task-{number}", processes=[process], is_slurm_task=True)
        if number:  # On a shared disk, all would read the same files.
            own.update(log_file=None, metrics_files=[], find_metrics_files=False)
        self._job = JobProcesses(self._folder, own)

    def run(self) -> int:
        """Return the exit status for srun."""
        job = self._job
        signal.signal(signal.SIGTERM, self._on_term)
        for number in JOB_SIGNALS:
            signal.signal(number, lambda number, frame: None)
        job.start()
        sampler = threading.Thread(target=self._record_utilization, daemon=True)
        sampler.start()
        while job.exits[0] is None:
            job.pump(0.1)
        status = job.exits[0]
        if status and not self._is_told_to_end:
            self._note_failure(f"the {job.roles[0]} {describe_exit(status)}")
        self._has_ended.set()
        sampler.join(1.0)
        if self._is_told_to_end:  # A wrapper may have died, while its child still saves.
            until = time.monotonic() + self._order["grace_s"] - BEFORE_KILL_S
            while job.find() and time.monotonic() < until:
                job.pump(0.1)
        job.end("TERM", 0.0 if self._is_told_to_end else LEFTOVERS_GRACE_S)
        return status if status >= 0 else 128 - status

    def _note_failure(self, reason: str) -> None:
        """The first failure is kept, since srun exits with the highest status of all its tasks."""
        self._job.pump(0)
        self._job.outputs.add_note(reason)
        path = os.path.join(os.path.dirname(self._folder), "failure")
        with contextlib.suppress(OSError), open(path, "x", opener=_open_private) as file:
            file.write(reason + "\n")

    def _on_term(self, number: int, frame: Any) -> None:
        self._is_told_to_end = True

    def _record_utilization(self) -> None:
        """Log the mean utilisation of the node's GPUs that are this job's."""
        if not self._reads_gpus:
            return
        signal.pthread_sigmask(signal.SIG_BLOCK, JOB_SIGNALS)  # The reader inherits this.
        folder = os.path.join(self._folder, job_folder.UTILIZATION)
        os.mkdir(folder, 0o700)
        logs = RunLogs(folder, 1, MAX_UTILIZATION_BYTES)
        with contextlib.closing(NvmlWatch(self._bundle, self._bundle.machine())) as nvml:
            while not self._has_ended.is_set():
                gpus = visible_gpus(nvml.read(0.9).values.get("gpus", ()))
                readings = [
                    g["utilization_pct"] for g in gpus if g.get("utilization_pct") is not None
                ]
                if readings:
                    logs.append(0, b"%.3f n %.1f\n" % (time.time(), sum(readings) / len(readings)))
                self._has_ended.wait(SAMPLE_INTERVAL_S)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def main(bundle: CodeBundle) -> None:
    # os.environ may have an LC_CTYPE that Python itself added.
    entries = (os.fsdecode(each) for each in read_proc(os.getpid(), "environ").split(b"\0") if each)
    variables = dict(entry.partition("=")[::2] for entry in entries)
    order = run_folder.read_json(variables["GPUDECK_JOB_FOLDER"], job_folder.ORDER)
    task = Task(bundle, order, variables)
    release_memory()
    os._exit(task.run())
