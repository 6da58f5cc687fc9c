"""Whether a job's environment activates, and its programs, frameworks and files are there."""

import re
from functools import partial
from pathlib import PurePosixPath

from gpudeck.model.command import Command
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.inspection import Framework, ImportState, Inspection
from gpudeck.model.profile import Job

_LAUNCH_PROGRAMS = ("torchrun", "torch.distributed.run", "torch.distributed.launch", "mpirun")
_UNEXPANDED = re.compile(r"(?:\S*=)?(~|\$\w+|\$\{\w+\})/")
_missing = partial(Finding, cause=Cause.MISSING_MODULE_OR_FILE, severity=Severity.ERROR)


def check_environment(host: str, inspection: Inspection) -> list[Finding]:
    if inspection.activation_error:
        return [
            _missing(
                code="activation-failed",
                hosts=(host,),
                title="Does not activate",
                message=f"{host} cannot activate the environment. {inspection.activation_error}",
                fix=f"Correct the environment, or give it an override for {host}.",
            )
        ]
    programs = [
        _missing(
            code="program-missing",
            hosts=(host,),
            title=f"No {program}",
            message=f"{program} is not on the job's PATH on {host}, or is not executable.",
            fix="Choose an environment that has it, or give its full path. Jobs do not get what "
            "an interactive shell's start-up files add.",
        )
        for program in inspection.missing_programs
    ]
    programs += (
        _missing(
            code="program-not-runnable",
            hosts=(host,),
            title=f"{program} cannot run",
            message=f"{program} cannot be run on {host}: {fault}.",
            fix="Mend its first line, or put its interpreter in front of it in the command.",
        )
        for program, fault in inspection.broken_programs.items()
    )
    broken = [f for f in inspection.frameworks if f.required and f.state is not ImportState.OK]
    return programs + [_import_failure(host, framework) for framework in broken]


def _import_failure(host: str, framework: Framework) -> Finding:
    error = framework.error or ""
    cause = Cause.BINARY_INCOMPATIBLE
    if "No module named" in error:
        cause = Cause.MISSING_MODULE_OR_FILE
    elif "cannot open shared object file" in error:
        cause = Cause.MISSING_LIBRARY
    slow = framework.state is ImportState.TIMEOUT
    absent = framework.state is ImportState.ABSENT
    return Finding(
        code=f"import-{framework.state}",
        cause=Cause.UNKNOWN if slow else cause,
        severity=Severity.UNKNOWN if slow else Severity.ERROR,
        hosts=(host,),
        title=f"No {framework.title}" if absent else f"{framework.title} does not import",
        message=f"`import {framework.name}` does not work on {host}: {error}",
        evidence={"error": error},
        fix=f"{'Install' if absent else 'Repair'} {framework.title} in the job's environment on "
        f"{host}, or choose another environment.",
    )


def check_files(host: str, inspection: Inspection, command: Command) -> list[Finding]:
    if not inspection.workdir_exists:
        return [
            _missing(
                code="workdir-missing",
                hosts=(host,),
                title="Folder missing",
                message=f"The working folder {inspection.workdir} does not exist on {host}.",
                fix=f"Copy it there, or give {host} its own working folder.",
            )
        ]
    findings, target = [], command.script or command.module
    if inspection.script_exists is False:
        findings.append(
            _missing(
                code="script-missing",
                hosts=(host,),
                title=f"{target} missing",
                message=f"{target} is not found from {inspection.workdir} on {host}.",
                fix="Copy it there, or correct the command or the working folder.",
            )
        )
    if found := next(filter(None, map(_UNEXPANDED.match, command.argv)), None):
        word, mark = found.string, found[1]
        findings.append(
            _missing(
                code="tilde-in-command",
                severity=Severity.WARNING,
                hosts=(host,),
                title=f"{mark} is not expanded",
                message=f"The command runs without a shell, so the {mark} in {word} stays text.",
                fix="Write the full path, or one that is relative to the working folder.",
            )
        )
    return findings


def check_single_launch(job: Job) -> list[Finding]:
    command = job.command
    inner = command.module or PurePosixPath(command.argv[0]).name
    if job.profile.launcher == "command" or inner not in _LAUNCH_PROGRAMS:
        return []
    return [
        Finding(
            code="launcher-in-command",
            cause=Cause.MISSING_LAUNCH_ENV,
            severity=Severity.ERROR,
            hosts=job.host_names,
            title="Launched twice",
            message=f"The command starts with {inner}, so every worker would start more workers.",
            fix="Give the command of one process, such as `python train.py`.",
        )
    ]


def summarise_environment(inspection: Inspection) -> str:
    titles = [each.title for each in inspection.frameworks if each.state is ImportState.OK]
    return ", ".join(titles) or (f"Python {inspection.python}" if inspection.python else "Ready")
