"""What the desktop knows about a host at one moment."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from gpudeck.model.clock import steady_time
from gpudeck.model.facts import NodeFacts
from gpudeck.model.host import Host
from gpudeck.model.masking import mask_text
from gpudeck.model.sample import Gpu, GpuUse, NvmlState, Sample
from gpudeck.model.split_sample import SplitSample
from gpudeck.model.vitals import Vitals


class HostState(StrEnum):
    ONLINE = "online"
    CONNECTING = "connecting"
    STALE = "stale"
    UNREACHABLE = "unreachable"
    NEEDS_LOGIN = "needs-login"
    HOST_KEY_REFUSED = "host-key-refused"
    MAINTENANCE = "maintenance"


_FAILED = (HostState.UNREACHABLE, HostState.NEEDS_LOGIN, HostState.HOST_KEY_REFUSED)
SYSTEM_SSH_OFFER = (
    "If plain ssh gets in, let the host use that: `gpudeck hosts edit {} --system-ssh`."
)


class Step(StrEnum):
    """The steps of connecting to a host and reading its GPUs, in order."""

    NAME = "name lookup"
    JUMP = "jump host"
    TCP = "TCP"
    HOST_KEY = "host key"
    LOGIN = "login"
    SHELL = "shell"
    PYTHON = "Python"
    DRIVER = "driver"

    @property
    def label(self) -> str:
        return self[0].upper() + self[1:]


@dataclass(frozen=True)
class KeyOffer:
    """A host key that known_hosts does not have yet."""

    name: str
    key_type: str
    key_base64: str
    fingerprint: str
    known_hosts: str
    hashed: bool


@dataclass(frozen=True)
class ConnectionProblem:
    """Why a host is not connected, and the next step.

    `obstacle` names a cause that other hosts may share: a jump host, or a locked key.
    """

    detail: str = ""
    fix: str = ""
    key_offer: KeyOffer | None = None
    obstacle: str | None = None
    try_system_ssh: bool = False

    def __post_init__(self) -> None:
        """Mask secrets: both texts may quote ssh, a proxy command or a login shell."""
        object.__setattr__(self, "detail", mask_text(self.detail))
        object.__setattr__(self, "fix", mask_text(self.fix))


class _WholeSample:
    """The field `sample` of a status, which is kept as its `split`."""

    def __get__(self, status: "HostStatus | None", owner: type) -> Sample | None:
        return status.split.whole if status and status.split else None

    def __set__(self, status: "HostStatus", sample: Sample | None) -> None:
        object.__setattr__(status, "split", sample and SplitSample.of(sample))


@dataclass(frozen=True)
class HostStatus:
    """A host's connection state, with its latest readings.

    `sample` and `facts` are the last ones seen: they describe the present only while online.
    `steps` are those that the latest attempt reached. It is at the last one, or failed there.
    `stored_gpus` stand in while there is no sample. They have names, and no readings.
    `runs` are the titles of our own runs that are on it, where runs are being followed.
    Code that runs for every host every second reads `split`, which is cheaper than `sample`.
    """

    host: Host
    state: HostState = HostState.CONNECTING
    problem: ConnectionProblem = ConnectionProblem()
    steps: tuple[Step, ...] = ()
    sample: Sample | None = _WholeSample()  # type: ignore[assignment]
    facts: NodeFacts | None = None
    sampled_at: float | None = None
    vitals: Vitals | None = None
    sampled_steady: float | None = None
    stored_gpus: tuple[Gpu, ...] = ()
    runs: tuple[str, ...] = ()
    split: ClassVar[SplitSample | None]  # Each status has its own, but it is not a field.

    def with_changes(self, changes: dict[str, object]) -> "HostStatus":
        """Like `dataclasses.replace`, in a fifth of the time. A new sample is given as `split`."""
        copy = object.__new__(HostStatus)
        object.__setattr__(copy, "__dict__", self.__dict__ | changes)
        return copy

    def without_fresh_gauges(self) -> "HostStatus":
        """Return a status whose `sample` costs nothing, since its gauges may be out of date."""
        return self.with_changes({"split": self.split and self.split.without_fresh_gauges()})

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def failed(self) -> bool:
        return self.state in _FAILED

    @property
    def failed_step(self) -> Step | None:
        """The step at which connecting failed. None for a connection made and then lost."""
        return self.steps[-1] if self.failed and self.steps else None

    @property
    def detail(self) -> str:
        step = self.failed_step
        return f"{step.label}: {self.problem.detail}" if step else self.problem.detail

    @property
    def fix(self) -> str:
        offer = SYSTEM_SSH_OFFER.format(self.name) if self.problem.try_system_ssh else ""
        return f"{self.problem.fix} {offer}".strip()

    @property
    def key_offer(self) -> KeyOffer | None:
        return self.problem.key_offer

    @property
    def online(self) -> bool:
        return self.state is HostState.ONLINE

    @property
    def settled(self) -> bool:
        """Whether the host has given its first full answer, good or bad."""
        if self.state is HostState.ONLINE:
            return self.split is not None and self.split.rest.nvml is not NvmlState.PENDING
        return self.state is not HostState.CONNECTING

    @property
    def examined(self) -> bool:
        """Whether every check of health has had what it needs."""
        return self.vitals is not None and self.state is HostState.ONLINE and self.settled

    @property
    def age_s(self) -> float | None:
        if self.sampled_steady is not None:
            return steady_time() - self.sampled_steady
        return None if self.sampled_at is None else max(0.0, time.time() - self.sampled_at)

    @property
    def clock_offset_s(self) -> float:
        """What to add to a time on the node's clock to get the time on this computer's."""
        return self.sampled_at - self.split.rest.time if self.split and self.sampled_at else 0.0

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        return self.sample.gpus if self.sample else self.stored_gpus

    @property
    def gpu_count(self) -> int:
        return len(self.split.gauges if self.split else self.stored_gpus)

    @property
    def has_slurm(self) -> bool:
        return self.facts is not None and self.facts.has_slurm

    @property
    def is_login_node(self) -> bool:
        """Whether it has Slurm, runs none of its jobs, and shows no sign of a GPU."""
        facts = self.facts
        if facts is None or not facts.has_slurm or facts.is_slurm_node:
            return False
        return not (self.gpu_count or facts.driver_module or (self.vitals and self.vitals.pci_gpus))

    @property
    def driver(self) -> str | None:
        """The version of the loaded kernel module, which decides what can run."""
        from_nvml = self.split.rest.driver if self.split else None
        return from_nvml or (self.facts.driver_module if self.facts else None)

    def use_of(self, gpu: Gpu) -> GpuUse:
        from gpudeck.rules.availability import judge_on_node

        node = Node.of(self)
        return judge_on_node(node, gpu).use if node else GpuUse.UNKNOWN


@dataclass(frozen=True)
class Node:
    """An online host: the input of checks and launchers.

    `desktop_programs` are those that the settings add to the known ones.
    """

    host: Host
    facts: NodeFacts
    sample: Sample
    vitals: Vitals = field(default_factory=Vitals)
    clock_offset_s: float = 0.0
    desktop_programs: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()

    @classmethod
    def of(cls, status: HostStatus) -> "Node | None":
        if status.online and status.facts and status.sample:
            vitals = status.vitals or Vitals()
            offset_s = status.clock_offset_s
            return cls(status.host, status.facts, status.sample, vitals, offset_s, runs=status.runs)
        return None

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def driver(self) -> str | None:
        return self.sample.driver or self.facts.driver_module
