"""What a node reports every second."""

from enum import StrEnum
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

from gpudeck.model.base import NodeText, Reported
from gpudeck.model.variables import mask_arguments
from gpudeck.model.version import VersionText


class NvmlState(StrEnum):
    OK = "ok"
    PENDING = "pending"
    NO_LIBRARY = "no-library"
    DRIVER_NOT_LOADED = "driver-not-loaded"
    VERSION_MISMATCH = "version-mismatch"
    HUNG = "hung"
    CRASHED = "crashed"
    FAILED = "failed"


class GpuUse(StrEnum):
    FREE = "free"
    BUSY = "busy"
    FAULTY = "faulty"
    UNKNOWN = "unknown"


@lru_cache(maxsize=4096)
def _mask_command(command: str) -> str:
    return " ".join(mask_arguments(command.split(" ")))


class GpuProcess(Reported):
    pid: int
    user: NodeText | None = None
    command: Annotated[NodeText, AfterValidator(_mask_command)] | None = None
    memory_mib: int | None = None


class Gpu(Reported):
    index: int
    uuid: NodeText | None = None
    name: NodeText | None = None
    capability: tuple[int, int] | None = None
    utilization_pct: int | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    temperature_c: int | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    fan_pct: int | None = None
    error: NodeText | None = None
    claimed: bool = False
    processes: tuple[GpuProcess, ...] | None = None

    @property
    def use(self) -> GpuUse:
        if self.error:
            return GpuUse.FAULTY
        if self.processes or self.claimed:
            return GpuUse.BUSY
        return GpuUse.UNKNOWN if self.processes is None else GpuUse.FREE

    @property
    def owners(self) -> list[str]:
        return list(dict.fromkeys(process.user or "unknown" for process in self.processes or ()))


class Disk(Reported):
    mount: NodeText
    total_gib: float
    free_gib: float


class Traffic(Reported):
    interface: NodeText
    received_bytes_per_s: int
    sent_bytes_per_s: int


class Sample(Reported):
    """`time` and `monotonic` are the node's clocks. `cuda` is the newest that the driver runs."""

    time: float
    monotonic: float
    nvml: NvmlState
    nvml_detail: NodeText | None = None
    driver: VersionText = None
    cuda: VersionText = None
    gpus: tuple[Gpu, ...] = Field(default=(), max_length=64)
    cpu_pct: float | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    disks: tuple[Disk, ...] = ()
    traffic: tuple[Traffic, ...] = ()
