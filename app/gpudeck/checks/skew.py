"""Versions that differ between hosts: information, unless the difference breaks a job."""

from collections.abc import Mapping, Sequence

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.inspection import FRAMEWORK_TITLES, Inspection
from gpudeck.model.status import Node
from gpudeck.model.version import parse_version
from gpudeck.model.wording import listed

Versions = Mapping[str, str | None]


def check_driver_skew(nodes: Sequence[Node]) -> list[Finding]:
    return _skew("driver", "Driver", {node.name: node.driver for node in nodes})


def check_toolkit_skew(nodes: Sequence[Node]) -> list[Finding]:
    versions = {n.name: t.version for n in nodes for t in n.facts.toolkits if t.default}
    return _skew("toolkit", "Default CUDA toolkit", versions)


def check_framework_skew(inspections: Mapping[str, Inspection], on_gpus: bool) -> list[Finding]:
    """For the hosts of a job whose ranks talk to each other."""
    findings = []
    for name, title in FRAMEWORK_TITLES.items():
        builds = {
            host: framework
            for host, inspection in inspections.items()
            for framework in inspection.frameworks
            if framework.name == name and framework.required
        }
        versions = {host: build.version for host, build in builds.items()}
        risk = "Different releases may not understand each other's rendezvous and messages."
        findings += _skew("framework", title, versions, (Severity.WARNING, risk))
        if on_gpus:
            risk = "NCCL needs the same release on every rank."
            nccl = {host: build.nccl for host, build in builds.items()}
            findings += _skew("nccl", "NCCL", nccl, (Severity.ERROR, risk))
    return findings


def _skew(
    code: str, what: str, versions: Versions, across_releases: tuple[Severity, str] | None = None
) -> list[Finding]:
    """`across_releases` applies if major.minor differs. The hosts at fault are the minority."""
    hosts_with: dict[str, list[str]] = {}
    for host, version in versions.items():
        if version:
            hosts_with.setdefault(version, []).append(host)
    if len(hosts_with) < 2:
        return []
    usual = max(hosts_with, key=lambda version: len(hosts_with[version]))
    severity, risk, fix = Severity.INFO, "That alone breaks nothing.", "Nothing to do."
    if across_releases and len({parse_version(version)[:2] for version in hosts_with}) > 1:
        (severity, risk), fix = across_releases, f"Use a build with {what} {usual} on every host."
    spread = "; ".join(f"{version} on {listed(hosts)}" for version, hosts in hosts_with.items())
    return [
        Finding(
            code=f"{code}-versions-differ",
            cause=Cause.VERSION_SKEW,
            severity=severity,
            hosts=tuple(host for host, version in versions.items() if version not in (None, usual)),
            title=f"{what} versions differ",
            message=f"{what} versions differ: {spread}. {risk}",
            evidence=hosts_with,
            fix=fix,
        )
    ]
