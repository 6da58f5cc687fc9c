"""A real all-reduce of a few seconds, launched exactly as the job would be."""

import re
import shlex
import threading
import time
from dataclasses import replace
from functools import partial
from importlib.resources import files

from gpudeck.launchers.launcher import python_of
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.plan import RUN_FOLDER
from gpudeck.model.preflight import Report
from gpudeck.model.profile import Job
from gpudeck.model.wording import byte_rate, counted
from gpudeck.services.explaining import explain
from gpudeck.services.jobs import Jobs
from gpudeck.services.preflight import Preflight

LIMIT_S = 120.0
SCRIPT = "rehearsal.py"
_FRAMEWORKS = {
    **dict.fromkeys(("torchrun", "env", "deepspeed", "accelerate"), "torch"),
    "mxnet": "mxnet",
    "tensorflow": "tensorflow",
    "mpi": "mpi4py",
    "horovod": "horovod",
}
_MPI_USERS = re.compile("mpi4py|horovod")
_RESULT = re.compile(r"all-reduce over (\d+) ranks: (\d+) bytes a second")


def can_rehearse(job: Job) -> bool:
    return job.profile.launcher in _FRAMEWORKS


def rehearse(
    preflight: Preflight, jobs: Jobs, checked: Report, cancelled: threading.Event
) -> Finding:
    """It is kept as a run of its own, so that its log can be read."""
    job = checked.job
    outcome = partial(Finding, cause=Cause.UNKNOWN, hosts=job.host_names)
    not_run = partial(
        outcome, code="rehearsal-not-run", severity=Severity.UNKNOWN, title="Not rehearsed"
    )
    if not can_rehearse(job):
        message = f"There is no rehearsal for the launcher {job.profile.launcher}."
        return not_run(message=message, fix="Launch a short run in its place.")
    if job.profile.launcher == "mpi" and not any(map(_MPI_USERS.match, checked.frameworks)):
        message = "Under MPI, a rehearsal needs a job that imports mpi4py or Horovod."
        return not_run(message=message, fix="Launch a short run in its place.")
    started = jobs.start(preflight.plan(_stand_in(checked)))
    if started.run is None:
        return next(
            iter(started.failures), not_run(message="There is no plan.", fix="Mend the errors.")
        )
    deadline = time.monotonic() + LIMIT_S
    try:
        for _ in jobs.follow(started.run, 0):
            if time.monotonic() > deadline or cancelled.is_set():
                break
    finally:
        run = jobs.stop(started.run, 0)
    results = (_RESULT.search(line.text) for _, line in jobs.store.lines(run.id))
    if (result := next(filter(None, results), None)) and int(result[1]) == run.world_size:
        rate, ranks = int(result[2]), counted(run.world_size, "rank")
        return outcome(
            code="rehearsal-passed",
            severity=Severity.INFO,
            title=f"Rehearsed at {byte_rate(rate)}",
            message=f"An all-reduce over {ranks} gave the right sum, at {byte_rate(rate)}.",
            evidence={"ranks": run.world_size, "bytes_per_s": rate, "run": run.id},
            fix="Nothing to do.",
        )
    if causes := explain(jobs.store, run):
        return replace(causes[0], severity=Severity.ERROR, title=f"Rehearsal: {causes[0].title}")
    return outcome(
        code="rehearsal-failed",
        cause=Cause.COLLECTIVE_TIMEOUT,
        severity=Severity.ERROR,
        title="The rehearsal did not finish",
        message=f"The all-reduce did not finish on every rank within {LIMIT_S:.0f} s.",
        fix=f"Read the log of {run.title}.",
    )


def _stand_in(checked: Report) -> Job:
    job = checked.job
    own = [name for name in checked.frameworks if name.startswith("horovod.")]
    framework = own[0] if own else _FRAMEWORKS[job.profile.launcher]
    command = shlex.join((python_of(job.command), f"{RUN_FOLDER}/{SCRIPT}", framework))
    script = (files("gpudeck_resources") / "examples" / SCRIPT).read_text("utf-8")
    profile = job.profile.model_copy(update={"command": command, "stop_grace_s": 2})
    return Job(f"{job.name}-rehearsal", profile, job.hosts, ((SCRIPT, script),))
