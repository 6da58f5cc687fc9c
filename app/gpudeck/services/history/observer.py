"""Turns a host's samples into the moments that history is made of."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpudeck.model.sample import Gpu, GpuUse, NvmlState
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.status import HostStatus, Node
from gpudeck.model.usage import Activity, GpuOccupancy, Moment, holders, is_working
from gpudeck.rules.availability import judge_state
from gpudeck.rules.desktops import without_desktop

# If a sample is later than this, the time before it counts as not observed.
LATE_S = 2.0
# A job that waits this long for data or a checkpoint is still at work.
PAUSE_S = 60.0
MAX_UNWRITTEN = 600
# Judging every GPU in every sample would be most of the cost of recording.
JUDGE_INTERVAL_S = 5.0


class Vacancies(NamedTuple):
    """A host's GPUs that list no process. `unowned` are the indexes of those in use anyway."""

    free: int = 0
    broken: int = 0
    unreadable: int = 0
    unowned: tuple[int, ...] = ()


def judge_vacancies(node: Node, vacant: Sequence[Gpu], stored_count: int) -> Vacancies:
    """Judge the GPUs without a process, and those that the host should have and does not show."""
    nvml = node.sample.nvml
    if nvml is not NvmlState.OK:
        cards = sum(card.driver == "nvidia" for card in node.vitals.own_cards)
        count = max(
            len(node.sample.gpus), stored_count or (0 if node.vitals.in_container else cards)
        )
        is_awaited = nvml in (NvmlState.PENDING, NvmlState.SLOW)
        return Vacancies(unreadable=count) if is_awaited else Vacancies(broken=count)
    # A GPU that this login may not open, as under Slurm, can be at work for someone else.
    uses = [GpuUse.UNKNOWN if g.error == "forbidden" else judge_state(node, g).use for g in vacant]
    given_away = len(node.vitals.pci_gpus) - len(node.vitals.own_cards)
    absent = max(0, stored_count - len(node.sample.gpus))
    missing = max(0, absent - given_away)
    return Vacancies(
        uses.count(GpuUse.FREE),
        uses.count(GpuUse.FAULTY) + missing,
        uses.count(GpuUse.UNKNOWN) + absent - missing,
        tuple(gpu.index for gpu, use in zip(vacant, uses, strict=True) if use is GpuUse.BUSY),
    )


class UsageObserver:
    """Turns one host's samples into moments. Time without samples is left out."""

    def __init__(self, node_of: Callable[[HostStatus], Node | None] = Node.of) -> None:
        self.unwritten: deque[Moment] = deque(maxlen=MAX_UNWRITTEN)
        self._node_of = node_of
        self._last = -math.inf
        self._known: dict[int, tuple[object, GpuOccupancy]] = {}
        self._worked_at: dict[str, float] = {}
        self._vacancies = Vacancies()
        self._judged: object = None

    def look(
        self,
        status: HostStatus,
        row: Sequence[float],
        settings: Settings = DEFAULTS,
        stored_count: int = 0,
    ) -> None:
        """Add a moment. `stored_count` is how many GPUs the host had when it last had them all."""
        sample = status.sample
        now = status.sampled_at
        if not status.online or sample is None or now is None or now == self._last:
            return
        step_s = now - self._last
        self._last = now
        programs = settings.desktop_programs
        gpus = sample.gpus if sample.nvml is NvmlState.OK else ()
        used = []
        vacant = []
        for gpu in gpus:
            tenants = self._tenants(gpu, programs)
            if tenants.users:
                used.append(self._occupancy(gpu, tenants, now, settings))
            else:
                vacant.append(gpu)
        situation = (
            now // JUDGE_INTERVAL_S,
            sample.nvml,
            len(gpus),
            [(gpu.index, gpu.error) for gpu in vacant],
        )
        if situation != self._judged:
            node = self._node_of(status)
            self._judged = situation
            self._vacancies = judge_vacancies(node, vacant, stored_count) if node else Vacancies()
        free, broken, unreadable, unowned = self._vacancies
        for gpu in vacant:
            if gpu.index in unowned:
                used.append(self._occupancy(gpu, self._tenants(gpu, programs), now, settings))
        self.unwritten.append(
            Moment(
                now,
                step_s if 0 < step_s <= settings.poll_interval_s + LATE_S else 1.0,
                row,
                len(used) + free + broken,
                tuple(used),
                broken,
                unreadable,
            )
        )

    def _tenants(self, gpu: Gpu, desktop_programs: tuple[str, ...]) -> GpuOccupancy:
        """Return who is on a GPU, as if at work. It is kept until the processes change."""
        basis = gpu.uuid, gpu.processes, gpu.graphics, desktop_programs
        known = self._known.get(gpu.index)
        if known is None or known[0] != basis:
            own = without_desktop(gpu, desktop_programs)
            occupancy = GpuOccupancy(
                gpu.uuid or "", tuple(own.owners), holders(own), Activity.WORKING
            )
            known = self._known[gpu.index] = basis, occupancy
        return known[1]

    def _occupancy(
        self, gpu: Gpu, tenants: GpuOccupancy, now: float, settings: Settings
    ) -> GpuOccupancy:
        """Add what the GPU is doing to who is on it."""
        if is_working(gpu, settings):
            self._worked_at[tenants.uuid] = now
            return tenants
        if gpu.utilization_pct is None:
            return tenants._replace(activity=Activity.UNKNOWN)
        is_pausing = now - self._worked_at.get(tenants.uuid, -math.inf) <= PAUSE_S
        return tenants if is_pausing else tenants._replace(activity=Activity.IDLE)
