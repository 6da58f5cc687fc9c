"""The texts that the Launch tab shows for a profile, its plan and its errors."""

from collections.abc import Mapping
from dataclasses import replace

from gpudeck.gui.profiles.preview_view import Block
from gpudeck.gui.profiles.values_view import ValueRequest
from gpudeck.gui.widgets.side_list import SideListRow
from gpudeck.launchers import LAUNCHERS
from gpudeck.launchers.launcher import without_wrapper
from gpudeck.launchers.shell import shell_lines
from gpudeck.launchers.steps import without_steps
from gpudeck.model.finding import Finding, errors_in
from gpudeck.model.masking import mask_value
from gpudeck.model.parameters import NO_DEFAULT, OUTPUT_VARIABLE
from gpudeck.model.plan import HostPlan, Plan, Process, Role
from gpudeck.model.preflight import Report, Topic
from gpudeck.model.profile import Profile, fewest_gpus
from gpudeck.model.slurm_plan import SlurmPlan
from gpudeck.model.validation import FieldError
from gpudeck.model.wording import counted, listed, ranks

FIELD_OF_TOPIC = {
    Topic.HOST: "hosts",
    Topic.GPUS: "gpus",
    Topic.INTERFACE: "interface",
    Topic.PORT: "port",
    Topic.FILES: "workdir",
    Topic.ENVIRONMENT: "environment",
}

FIELD_OF_CODE = {
    "slurm-partition-unknown": ("slurm", "partition"),
    "slurm-partition-closed": ("slurm", "partition"),
    "slurm-time-over-limit": ("slurm", "time"),
    "slurm-nodes-over-limit": ("slurm", "nodes"),
    "slurm-gpu-type-unknown": ("slurm", "gpu_type"),
    "slurm-option-reserved": ("slurm", "options"),
    "slurm-option-secret": ("slurm", "options"),
    "slurm-too-few-nodes": (),
    "slurm-several-hosts": ("hosts",),
    "slurm-launcher-unsupported": ("launcher",),
}


def describe(name: str, profile: Profile) -> SideListRow:
    gpus = profile.gpus
    if gpus == 0:
        share = "CPU"
    elif isinstance(gpus, str):
        share = "free GPUs"
    else:
        share = counted(gpus if isinstance(gpus, int) else len(gpus), "GPU")
    if profile.is_for_slurm:
        hosts = f"Slurm · {counted(profile.slurm.nodes, 'node')}"
        share = counted(fewest_gpus(gpus), "GPU") if gpus else share
        return SideListRow(name, name, f"{hosts} × {share} · {profile.launcher}", playable=True)
    has_group = any(each.startswith("@") for each in profile.hosts)
    hosts = ", ".join(profile.hosts) if has_group else counted(len(profile.hosts), "host")
    hosts = f"any {profile.any_hosts} of {hosts}" if profile.any_hosts else hosts
    return SideListRow(name, name, f"{hosts} × {share} · {profile.launcher}", playable=True)


def value_requests(profile: Profile, typed: Mapping[str, str]) -> list[ValueRequest]:
    """Describe the field of each parameter."""
    return [
        ValueRequest(name, "", problem="" if name in typed else "It needs a value.")
        if default == NO_DEFAULT
        else ValueRequest(name, mask_value(name, default))
        for name, default in profile.values.items()
    ]


def why_no_plan(report: Report) -> str:
    if any(each.findings for each in report.verdicts if each.topic is Topic.HOST):
        return "The plan needs every host online."
    if report.job.profile.is_for_slurm:
        if errors_in(report.findings):
            return "Mend the errors to see the script."
        return "The script depends on the environment on the login node. Check reads that."
    if any(each.code == "launcher-not-in-containers" for each in report.findings):
        return "This launcher cannot start a job in an image."
    if LAUNCHERS[report.job.profile.launcher].needs_inspection(report.job.profile):
        return "The plan depends on the engine's version or config on each host. Check reads those."
    return "The plan depends on the first host's MPI. Check finds out which it has."


def blocks_of(report: Report, plan: Plan) -> list[Block]:
    if isinstance(plan, SlurmPlan):
        return [Block("sbatch", counted(plan.nodes, "node"), plan.script.rstrip())]
    blocks = []
    for host in plan.hosts:
        own = host.placement.ranks
        workers = [p for p in host.processes if p.role is Role.WORKER]
        each = iter([own[n : n + 1] for n in range(len(own))] if len(workers) == len(own) else ())
        for process in host.processes:
            has_ranks = process.role is Role.WORKER or not workers
            title = ranks(next(each, own)) if has_ranks else process.role.value
            masked = process.masked()
            text = "\n".join(shell_lines(masked))
            plain = _plain_text(masked)
            faults = _words_at_fault(report, host)
            blocks.append(Block(host.host, title, text, faults, "" if plain == text else plain))
    return blocks


def _plain_text(process: Process) -> str:
    """Leave out our own shells, and those of our own variables that nothing shown refers to."""
    steps, argv = without_steps(process.argv)
    argv = without_wrapper(argv)
    used = " ".join((*argv, *steps.values(), *(value for _, value in process.assignments)))
    assignments = tuple(
        each
        for each in process.assignments
        if not each.name.startswith("GPUDECK_") or each.name == OUTPUT_VARIABLE or each.name in used
    )
    *lines, start = shell_lines(replace(process, argv=argv, assignments=assignments))
    if "before" in steps:
        lines += ["# Run first:", steps["before"], "# The job:"]
    lines.append(start)
    if "after" in steps:
        lines += ["# After it succeeds:", steps["after"]]
    return "\n".join(lines)


def _words_at_fault(report: Report, host: HostPlan) -> tuple[str, ...]:
    own = [each for each in errors_in(report.findings) if host.host in each.hosts]
    interface = endpoint.interface if (endpoint := host.placement.endpoint) else None
    words = {
        **dict.fromkeys(("interface-absent", "interface-down", "interface-no-address"), interface),
        "script-missing": report.job.command.script,
        "workdir-missing": host.processes[0].workdir,
    }
    return tuple(filter(None, (words.get(each.code) for each in own)))


def field_notes(report: Report) -> list[FieldError]:
    """Return a short note of each error, for the form field that would fix it."""
    hosts: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for verdict in report.verdicts:
        for error in errors_in(verdict.findings):
            if key := _key_at_fault(error, verdict.topic):
                hosts.setdefault((key, error.title), []).append(verdict.host)
    return [FieldError(key, f"{listed(names)}: {title}") for (key, title), names in hosts.items()]


def _key_at_fault(error: Finding, topic: Topic) -> tuple[str, ...]:
    """Return the key of the field to blame. A variable that the remedy removes comes first."""
    for key, value in error.remedy.changes.items() if error.remedy else ():
        if "variables" in key[:-1] and value is None:
            return key
    if error.code == "copy-script-conflict":
        return ()
    if error.code in FIELD_OF_CODE:
        return FIELD_OF_CODE[error.code]
    return (FIELD_OF_TOPIC[topic],) if topic in FIELD_OF_TOPIC else ()
