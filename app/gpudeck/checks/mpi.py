"""Whether the hosts have one MPI between them, and the first can log in to the others."""

from collections.abc import Mapping
from functools import partial

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.inspection import Inspection
from gpudeck.model.mpi import Mpi, MpiReport, recognise
from gpudeck.model.version import parse_version

_setup = partial(Finding, cause=Cause.MPI_SETUP, severity=Severity.ERROR)


def check_mpi(host: str, inspection: Inspection, leader: str, first: Mpi | None) -> list[Finding]:
    """`first` is the MPI of the host that leads."""
    if inspection.mpi is None:
        return []
    own = recognise(inspection.mpi.text)
    if own is None:
        return [_unusable(host, inspection.mpi)]
    findings = []
    if first and not _agree(own, first):
        findings.append(
            _setup(
                code="mpi-versions-differ",
                cause=Cause.VERSION_SKEW if own.kind is first.kind else Cause.MPI_SETUP,
                hosts=(host,),
                title=f"{own}, not {first}",
                message=f"{host} has {own} and {leader} has {first}. They cannot form one job.",
                evidence={leader: str(first), host: str(own)},
                fix=f"Put {first} on the job's PATH on {host}.",
            )
        )
    for framework in inspection.frameworks:
        linked = recognise(framework.mpi or "")
        if framework.required and linked and linked.kind is not own.kind:
            findings.append(
                _setup(
                    code="mpi-library-differs",
                    hosts=(host,),
                    title=f"{framework.label} uses {linked.kind}",
                    message=f"On {host}, mpirun is {own} and {framework.label} loads {linked}. "
                    "Each rank would run alone, as rank 0 of 1.",
                    fix=f"Put {linked.kind}'s mpirun first on PATH, or rebuild {framework.label}.",
                )
            )
    return findings


def check_hop(host: str, leader: str, inspections: Mapping[str, Inspection]) -> list[Finding]:
    error = inspections[leader].hop_errors.get(host) if leader in inspections else None
    if error is None:
        return []
    return [
        _setup(
            code="host-to-host-ssh",
            hosts=(host,),
            title=f"No ssh from {leader}",
            message=f"mpirun on {leader} has to log in to {host}, and cannot: {error}",
            evidence={"from": leader, "error": error},
            fix=f"On {leader}, run `ssh-copy-id {host}` with a key that has no passphrase. "
            "Your own agent is not forwarded, since the job must outlive your connection.",
        )
    ]


def _unusable(host: str, report: MpiReport) -> Finding:
    said = f"`{report.program} --version` says: {report.text or 'nothing'}"
    return _setup(
        code="mpi-unknown" if report.program else "mpi-missing",
        hosts=(host,),
        title="Unknown MPI" if report.program else "No mpirun",
        message=f"The MPI on {host} is neither Open MPI nor MPICH. {said}"
        if report.program
        else f"Neither mpirun nor mpiexec is on the job's PATH on {host}.",
        fix="Put Open MPI or MPICH on the job's PATH, for one with `module load` as a setup line.",
    )


def _agree(one: Mpi, other: Mpi) -> bool:
    return (
        one.kind is other.kind
        and parse_version(one.version)[:2] == parse_version(other.version)[:2]
    )
