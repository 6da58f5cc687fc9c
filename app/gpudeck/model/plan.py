"""Exactly what runs where. The preview, the preflight and the start all use one `Plan`."""

from dataclasses import dataclass, replace
from enum import StrEnum
from ipaddress import IPv4Interface

from gpudeck.model.environment import Activation
from gpudeck.model.sample import Gpu
from gpudeck.model.variables import Assignment, mask_arguments, mask_text, mask_value


class Role(StrEnum):
    WORKER = "worker"
    SERVER = "server"
    SCHEDULER = "scheduler"
    LAUNCHER = "launcher"


@dataclass(frozen=True)
class Process:
    """Assignments apply in order, after the activation, so a later one may build on an earlier."""

    role: Role
    argv: tuple[str, ...]
    workdir: str
    activation: Activation
    assignments: tuple[Assignment, ...]

    def masked(self) -> "Process":
        """Return a copy that is fit to show, and unfit to run."""
        setup = self.activation.setup and mask_text(self.activation.setup)
        return replace(
            self,
            argv=mask_arguments(self.argv),
            activation=self.activation.model_copy(update={"setup": setup}),
            assignments=tuple(Assignment(n, mask_value(n, v)) for n, v in self.assignments),
        )


@dataclass(frozen=True)
class Endpoint:
    """Where a host meets its peers. The address is None if the interface has none, or is absent."""

    interface: str
    address: IPv4Interface | None

    @property
    def ip(self) -> str | None:
        return str(self.address.ip) if self.address else None


@dataclass(frozen=True)
class Placement:
    """What one host gives to the job."""

    host: str
    gpus: tuple[Gpu, ...]
    ranks: range
    endpoint: Endpoint | None


@dataclass(frozen=True)
class HostPlan:
    """Every host gets a supervisor, even one whose ranks another host's launcher starts."""

    placement: Placement
    processes: tuple[Process, ...]

    @property
    def host(self) -> str:
        return self.placement.host


@dataclass(frozen=True)
class Plan:
    hosts: tuple[HostPlan, ...]
    port: int
