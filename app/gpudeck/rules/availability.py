"""The one rule for whether a GPU is free. Every page, command and launch asks it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpudeck.model.sample import Gpu, GpuProcess, GpuUse, MigSlice, NvmlState, Xid
from gpudeck.model.status import Node
from gpudeck.model.usage import DAY_S
from gpudeck.model.version import parse_version
from gpudeck.model.wording import counted, listed
from gpudeck.rules.desktops import workloads
from gpudeck.rules.sharing import withheld
from gpudeck.rules.xids import Blame, meaning_of


class Availability(NamedTuple):
    """A GPU's state. `reason` completes "GPU 0 is", and `label` is its short form for a cell.

    `workloads` are the processes that take it. A GPU in MIG mode is busy once any slice is, and
    still takes jobs on its `free_slices`, of which the one with the most free memory comes first.
    One that would take a job, but is drained or reserved for someone else, counts as busy, and
    `withheld` says which of the two it is.
    """

    use: GpuUse
    reason: str
    label: str
    workloads: tuple[GpuProcess, ...] = ()
    free_slices: tuple[MigSlice, ...] = ()
    withheld: str = ""

    @property
    def is_free(self) -> bool:
        return self.use is GpuUse.FREE

    @property
    def takes_a_job(self) -> bool:
        return self.is_free or bool(self.free_slices)

    @property
    def needs_explaining(self) -> bool:
        """Whether its reason says more than its state and its processes do."""
        return self.reason != self.use and not self.reason.startswith(IN_USE)


class IdleLimits(NamedTuple):
    """What an idle GPU may show that none of its listed processes accounts for."""

    memory_mib: int
    load_pct: int


# Recorded idle GPUs have up to 116 MiB that no process accounts for, and 244 MiB with a desktop.
NO_DESKTOP = IdleLimits(memory_mib=256, load_pct=10)
LISTED_DESKTOP = IdleLimits(memory_mib=1024, load_pct=60)
UNLISTED_DESKTOP = IdleLimits(memory_mib=2048, load_pct=40)
SMALLEST_CONTEXT_MIB = 16
# An X server holds a few MiB also on each GPU that it draws nothing on.
SMALLEST_DESKTOP_MIB = 32

IN_USE = "in use by "
FREE = Availability(GpuUse.FREE, "free", "free")
FREE_BY_READINGS = Availability(
    GpuUse.FREE, "free, judged by its memory and load, since the driver lists no processes", "free"
)
SCRUBBING = Availability(
    GpuUse.FREE, "free: its load takes no memory, as when the driver has just started it", "free"
)
CLAIMED = Availability(GpuUse.BUSY, "claimed by a GPU Deck run", "claimed")
OFFLINE = Availability(GpuUse.UNKNOWN, "unknown while its host is not online", "unknown")
STARTING = Availability(GpuUse.UNKNOWN, "unknown while its driver is starting", "starting")
SLOW = Availability(GpuUse.UNKNOWN, "unknown while it is slow to answer", "slow")
UNREADABLE = Availability(GpuUse.UNKNOWN, "not readable", "unknown")
_ERRORS = {
    "lost": "it fell off the bus",
    "reset-required": "it needs a reset",
    "hung": "it does not answer",
    "no-driver": "its driver does not work",
    "forbidden": "this login may not open it",
}
_SLICE_UUID = re.compile(r"MIG-[\w/-]+")


def judge_gpus(node: Node) -> tuple[Availability, ...]:
    """Judge each of a host's GPUs, in their order."""
    if _leaves_it_to_the_gpus(node):
        return tuple([judge_gpu(gpu, node.desktop_programs) for gpu in node.sample.gpus])
    return tuple(judge_on_node(node, gpu) for gpu in node.sample.gpus)


def judge_on_node(node: Node, gpu: Gpu) -> Availability:
    """Judge whether a GPU is free for our own login: by its state, then drains and reservations."""
    judged = judge_state(node, gpu)
    if judged.takes_a_job and (kept := withheld(node, gpu.index)):
        return Availability(GpuUse.BUSY, kept.reason, kept.label, judged.workloads, (), kept.kind)
    return judged


def judge_state(node: Node, gpu: Gpu) -> Availability:
    """Judge a GPU by its host's driver and kernel log, and then by its own readings."""
    if driver_differs(node):
        return _faulty("its driver was upgraded without a reboot")
    for xid in (*node.sample.xids, *node.vitals.xids):
        if xid.bus == gpu.bus and needs_reset(node, xid) and not gpu.error:
            return _faulty(f"it reported Xid {xid.code}, and needs a reset")
    if node.sample.nvml is NvmlState.PENDING:
        return STARTING
    if node.sample.nvml is NvmlState.SLOW:
        return SLOW
    return judge_gpu(gpu, node.desktop_programs)


def judge_gpu(gpu: Gpu, desktop_programs: tuple[str, ...] = ()) -> Availability:
    """Judge a GPU by its own readings."""
    if fault := _own_fault(gpu):
        return _faulty(fault)
    if gpu.mig:
        return _judge_mig(gpu, desktop_programs)
    if taken := _taken(gpu, desktop_programs):
        return taken
    if gpu.processes is None and (gpu.memory_used_mib is None or gpu.unified_memory):
        return UNREADABLE if gpu.waited_s is None else SLOW
    # A process that both computes and draws is in both lists.
    processes = {each.pid: each for each in (*gpu.graphics, *(gpu.processes or ()))}.values()
    limits = _idle_limits(gpu, processes)
    hidden_mib = 0 if gpu.unified_memory else _unexplained_mib(gpu, processes)
    if hidden_mib > limits.memory_mib:
        return _in_hidden_use(gpu, f"{hidden_mib / 1024:.1f} GB of used memory")
    if (gpu.utilization_pct or 0) >= limits.load_pct:
        load = f"{gpu.utilization_pct}% load"
        if limits is LISTED_DESKTOP:
            return Availability(
                GpuUse.BUSY, f"busy, with {load}, more than a desktop takes", "busy"
            )
        return SCRUBBING if _is_scrubbing(gpu) else _in_hidden_use(gpu, load)
    return FREE_BY_READINGS if gpu.processes is None else FREE


def judge_slice(gpu: Gpu, part: MigSlice, desktop_programs: tuple[str, ...] = ()) -> Availability:
    """Judge one MIG slice of a GPU that is not faulty. Slices report no load."""
    if taken := _taken(part, desktop_programs):
        return taken
    # Its UUID goes into variables and shell commands.
    if not _SLICE_UUID.fullmatch(part.uuid or ""):
        return UNREADABLE
    if part.processes is None and part.memory_used_mib is None:
        return UNREADABLE
    sharing = (each for each in gpu.slices if each.gpu_instance == part.gpu_instance)
    hidden_mib = _unexplained_mib(part, (p for each in sharing for p in each.processes or ()))
    if hidden_mib > NO_DESKTOP.memory_mib:
        return _in_hidden_use(part, f"{hidden_mib / 1024:.1f} GB of used memory")
    return FREE_BY_READINGS if part.processes is None else FREE


def count_usable(gpus: Sequence[Availability]) -> int:
    """Count the GPUs that one job could have. A job can use whole GPUs, or else one MIG slice."""
    whole = sum(each.is_free and not each.free_slices for each in gpus)
    return whole or int(any(each.free_slices for each in gpus))


def driver_differs(node: Node) -> bool:
    """Whether the kernel module and the driver's library have different versions.

    The files are compared too, since an NVML that was open before an upgrade keeps working.
    """
    module = node.facts.driver_module
    library = node.facts.driver_library
    if module and library and module != library:
        return parse_version(module) != parse_version(library)
    return node.sample.nvml is NvmlState.VERSION_MISMATCH


def needs_reset(node: Node, xid: Xid) -> bool:
    """Whether an Xid still keeps its GPU from use. After a day it may well have been reset."""
    return meaning_of(xid).blame is Blame.HARDWARE and node.sample.time - xid.time < DAY_S


def _leaves_it_to_the_gpus(node: Node) -> bool:
    """Whether `judge_on_node` would add nothing to the GPUs' own readings, as on most hosts."""
    is_kept = node.host.drained or node.host.reservations
    has_xids = node.sample.xids or node.vitals.xids
    return node.sample.nvml is NvmlState.OK and not (is_kept or has_xids or driver_differs(node))


def _faulty(why: str) -> Availability:
    return Availability(GpuUse.FAULTY, f"faulty: {why}", "faulty")


def _own_fault(gpu: Gpu) -> str | None:
    if gpu.error:
        return _ERRORS.get(gpu.error, gpu.error)
    if gpu.ecc_uncorrected or gpu.remap_failed:
        return "it has memory errors"
    return "its compute mode is Prohibited" if gpu.prohibited else None


def _taken(device: Gpu | MigSlice, desktop_programs: tuple[str, ...]) -> Availability | None:
    if found := workloads(device, desktop_programs):
        reason, label = _in_use_by(tuple([process.label for process in found]))
        return Availability(GpuUse.BUSY, reason, label, found)
    return CLAIMED if device.claimed else None


@lru_cache(maxsize=1024)
def _in_use_by(labels: tuple[str, ...]) -> tuple[str, str]:
    owners = dict.fromkeys(labels)
    return IN_USE + listed(owners), ", ".join(owners)


def _judge_mig(gpu: Gpu, desktop_programs: tuple[str, ...]) -> Availability:
    if not gpu.slices:
        return Availability(GpuUse.FAULTY, "in MIG mode, and has no slices", "no slices")
    if gpu.claimed:
        return CLAIMED
    judged = [(part, judge_slice(gpu, part, desktop_programs)) for part in gpu.slices]
    free = sorted((part for part, each in judged if each.is_free), key=_free_mib, reverse=True)
    found = tuple(process for _, each in judged for process in each.workloads)
    if all(each.use is GpuUse.UNKNOWN for _, each in judged):
        return UNREADABLE
    reason = f"in MIG mode, with {len(free)} of {counted(len(judged), 'slice')} free"
    use = GpuUse.FREE if len(free) == len(judged) else GpuUse.BUSY
    return Availability(use, reason, f"{len(free)}/{len(judged)} free", found, tuple(free))


def _free_mib(part: MigSlice) -> int:
    return (part.memory_total_mib or 0) - (part.memory_used_mib or 0)


def _idle_limits(gpu: Gpu, processes: Iterable[GpuProcess]) -> IdleLimits:
    """Choose how much unexplained memory and load a GPU may show and still be free.

    The less the driver tells of a desktop's memory, the more of it goes unexplained.
    """
    is_sized = gpu.processes is not None and all(p.memory_mib is not None for p in processes)
    drawing_mib = sum(each.memory_mib or 0 for each in gpu.graphics)
    if is_sized and gpu.graphics and (gpu.display_active or drawing_mib >= SMALLEST_DESKTOP_MIB):
        return LISTED_DESKTOP
    return NO_DESKTOP if is_sized and not gpu.display_active else UNLISTED_DESKTOP


def _unexplained_mib(device: Gpu | MigSlice, processes: Iterable[GpuProcess]) -> int:
    return (device.memory_used_mib or 0) - sum(each.memory_mib or 0 for each in processes)


def _is_scrubbing(gpu: Gpu) -> bool:
    """Whether a GPU's load comes from the driver itself.

    A driver that starts clears ECC memory, which shows as load. A program would use some memory.
    """
    if gpu.persistence_mode is False and gpu.memory_used_mib is not None:
        return gpu.memory_used_mib < SMALLEST_CONTEXT_MIB
    return gpu.memory_used_mib == 0


def _in_hidden_use(device: Gpu | MigSlice, sign: str) -> Availability:
    if device.processes is None:
        reason = f"busy, judged by {sign}, since the driver lists no processes"
    else:
        reason = f"busy, with {sign} that no listed process explains, as from another container"
    return Availability(GpuUse.BUSY, reason, "busy")
