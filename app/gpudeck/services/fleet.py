"""All hosts and their health at one moment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gpudeck.checks.health import check_health
from gpudeck.model.finding import Finding
from gpudeck.model.status import HostState, HostStatus


@dataclass(frozen=True)
class HostHealth:
    """`findings` are those that name this host, worst first."""

    status: HostStatus
    findings: tuple[Finding, ...] = ()

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]


@dataclass(frozen=True)
class Fleet:
    hosts: Mapping[str, HostHealth] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]


def survey(statuses: Iterable[HostStatus]) -> Fleet:
    """For a live view, where a host that is connecting, or opening NVML, is not yet a problem."""
    by_name = {status.name: status for status in statuses}
    findings = check_health(s for s in by_name.values() if s.state is not HostState.CONNECTING)
    findings = tuple(each for each in findings if each.code != "nvml-pending")
    own: dict[str, list[Finding]] = {name: [] for name in by_name}
    for finding in findings:
        for name in finding.hosts:
            own[name].append(finding)
    return Fleet({n: HostHealth(s, tuple(own[n])) for n, s in by_name.items()}, findings)
