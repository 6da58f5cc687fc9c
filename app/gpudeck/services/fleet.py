"""All hosts and their health at one moment."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gpudeck.checks.health import check_health
from gpudeck.checks.holding import holds_on
from gpudeck.model.finding import Cause, Finding
from gpudeck.model.health import Recall, Standing
from gpudeck.model.sample import GpuUse
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.status import HostState, HostStatus, Node
from gpudeck.model.usage import Hold


@dataclass(frozen=True)
class HostHealth:
    """`findings` are those that name this host, worst first. `holds` go by GPU index."""

    status: HostStatus
    findings: tuple[Finding, ...] = ()
    holds: Mapping[int, Hold] = field(default_factory=dict)
    muted: tuple[Finding, ...] = ()
    uses: tuple[GpuUse, ...] = field(init=False)

    def __post_init__(self) -> None:
        """Here, so that the window's thread need not go through every GPU."""
        object.__setattr__(self, "uses", tuple(map(self.status.use_of, self.status.gpus)))

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]


@dataclass(frozen=True)
class Fleet:
    """Muted findings are only among the `standings`."""

    hosts: Mapping[str, HostHealth] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    standings: tuple[Standing, ...] = ()

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]

    @property
    def nodes(self) -> list[Node]:
        return [node for each in self.hosts.values() if (node := Node.of(each.status))]


def live_findings(
    statuses: Iterable[HostStatus], recall: Recall | None, settings: Settings = DEFAULTS
) -> list[Finding]:
    """For a live view, where a host that is connecting, or opening NVML, is not yet a problem."""
    findings = check_health(
        (s for s in statuses if s.state is not HostState.CONNECTING), recall, settings
    )
    return [each for each in findings if each.code != "nvml-pending"]


def survey(statuses: Iterable[HostStatus]) -> Fleet:
    """Judge these statuses alone, knowing nothing of the past."""
    hosts, now = list(statuses), time.time()
    return gather(hosts, [Standing(each, now) for each in live_findings(hosts, None)], None)


def gather(
    statuses: Iterable[HostStatus],
    standings: Sequence[Standing],
    recall: Recall | None,
    settings: Settings = DEFAULTS,
) -> Fleet:
    heard = [each for each in standings if not each.mute]
    silenced = [each.finding for each in standings if each.mute]
    own: dict[str, list[Finding]] = {}
    for each in heard:
        if not (each.clearing and each.finding.cause is Cause.HOST_OFFLINE):  # It is back.
            for name in each.finding.hosts:
                own.setdefault(name, []).append(each.finding)
    hosts = {}
    for status in statuses:
        node = Node.of(status)
        holds = holds_on(node, recall, settings) if node and recall and recall.holds else {}
        muted = tuple(finding for finding in silenced if status.name in finding.hosts)
        hosts[status.name] = HostHealth(status, tuple(own.get(status.name, ())), holds, muted)
    return Fleet(hosts, tuple(each.finding for each in heard), tuple(standings))
