"""All hosts and their health at one moment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gpudeck.checks.health import check_health, node_of
from gpudeck.checks.holding import holds_on
from gpudeck.model.finding import Cause, Finding
from gpudeck.model.health import HealthHistory, TrackedFinding
from gpudeck.model.sample import Gpu, GpuUse
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.status import HostState, HostStatus, Node
from gpudeck.model.usage import Hold
from gpudeck.rules.availability import OFFLINE, Availability, judge_gpus
from gpudeck.rules.desktops import without_desktop


@dataclass(frozen=True)
class HostHealth:
    """One host with its findings, worst first, and the state of each GPU.

    `holds` are by GPU index, and `availability` and `uses` follow the order of its GPUs. They are
    judged from `node`. Without one, the host's history and the settings are not considered.
    """

    status: HostStatus
    findings: tuple[Finding, ...] = ()
    holds: Mapping[int, Hold] = field(default_factory=dict)
    muted: tuple[Finding, ...] = ()
    node: Node | None = None
    availability: tuple[Availability, ...] = field(init=False)
    uses: tuple[GpuUse, ...] = field(init=False)

    def __post_init__(self) -> None:
        """Judge the GPUs now, so that the window's thread does not have to."""
        node = self.node or Node.of(self.status)
        judged = judge_gpus(node) if node else (OFFLINE,) * self.status.gpu_count
        object.__setattr__(self, "availability", judged)
        object.__setattr__(self, "uses", tuple(each.use for each in judged))

    def brought_up_to(
        self, status: HostStatus, findings: tuple[Finding, ...], muted: tuple[Finding, ...]
    ) -> "HostHealth":
        """Return it with a later status, for which its GPUs' states still hold."""
        later = object.__new__(HostHealth)
        vars(later).update(vars(self), status=status, findings=findings, muted=muted)
        return later

    def without_desktop(self, gpu: Gpu) -> Gpu:
        """Return one of its GPUs with only the processes that take it."""
        return without_desktop(gpu, self.node.desktop_programs if self.node else ())

    @property
    def takes_a_job(self) -> bool:
        """Whether it has a free GPU or a free MIG slice."""
        return GpuUse.FREE in self.uses or any(each.free_slices for each in self.availability)

    @property
    def judged_gpus(self) -> list[tuple[Gpu, Availability]]:
        return list(zip(self.status.gpus, self.availability, strict=True))

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]


@dataclass(frozen=True)
class Fleet:
    """Every host with its health. Muted findings are only among the `tracked_findings`.

    `open_keys` are the keys of all findings that have not cleared, also of those that are hidden
    because their host or its GPUs cannot be read.
    """

    hosts: Mapping[str, HostHealth] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    tracked_findings: tuple[TrackedFinding, ...] = ()
    open_keys: frozenset[str] = frozenset()

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_problem]

    @property
    def slurm_hosts(self) -> list[str]:
        """The hosts that have Slurm, with those that have no GPUs of their own first."""
        found = [each.status for each in self.hosts.values() if each.status.has_slurm]
        return [status.name for status in sorted(found, key=lambda status: bool(status.gpu_count))]

    @property
    def nodes(self) -> list[Node]:
        return [node for each in self.hosts.values() if (node := Node.of(each.status))]


def live_findings(
    statuses: Iterable[HostStatus], history: HealthHistory | None, settings: Settings = DEFAULTS
) -> list[Finding]:
    """Check the hosts for a live view, leaving out those still connecting or opening NVML."""
    return without_opening_nvml(check_health(live_hosts(statuses), history, settings))


def live_hosts(statuses: Iterable[HostStatus]) -> list[HostStatus]:
    """Leave out the hosts that are in maintenance, or still connecting."""
    return [s for s in statuses if s.state is not HostState.CONNECTING and not s.host.maintenance]


def without_opening_nvml(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.code != "nvml-pending" or each.evidence["waited_s"]]


def judge_host(
    status: HostStatus, node: Node | None, history: HealthHistory, settings: Settings
) -> HostHealth:
    """Return a host with the state of each GPU, and without findings."""
    holds = holds_on(node, history, settings) if node and history.holds else {}
    return HostHealth(status, holds=holds, node=node)


def gather(
    statuses: Iterable[HostStatus],
    tracked_findings: Sequence[TrackedFinding],
    history: HealthHistory | None,
    settings: Settings = DEFAULTS,
    open_keys: frozenset[str] = frozenset(),
    judged: Mapping[str, HostHealth] | None = None,
) -> Fleet:
    """Put statuses and findings together as a `Fleet`. `judged` hosts are not judged again."""
    unmuted = [each for each in tracked_findings if not each.mute]
    silenced = [each.finding for each in tracked_findings if each.mute]
    own: dict[str, list[Finding]] = {}
    for each in unmuted:
        if not (each.clearing and each.finding.cause is Cause.HOST_OFFLINE):  # It is back.
            for name in each.finding.hosts:
                own.setdefault(name, []).append(each.finding)
    hosts = {}
    history = history or HealthHistory()
    for status in statuses:
        name = status.name
        health = judged.get(name) if judged else None
        health = health or judge_host(status, node_of(status, history, settings), history, settings)
        muted = tuple(each for each in silenced if name in each.hosts) if silenced else ()
        hosts[name] = health.brought_up_to(status, tuple(own.get(name, ())), muted)
    return Fleet(hosts, tuple(each.finding for each in unmuted), tuple(tracked_findings), open_keys)
