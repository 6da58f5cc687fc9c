"""Turns a host's samples into the moments that history is made of."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from operator import attrgetter, is_
from typing import NamedTuple

from gpudeck.model.sample import Gpu, GpuUse, NvmlState, Sample
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.split_sample import LOAD, LOAD_AND_MEMORY, SplitSample
from gpudeck.model.status import HostStatus, Node
from gpudeck.model.usage import Activity, GpuOccupancy, Moment, holders
from gpudeck.rules.availability import judge_state
from gpudeck.rules.desktops import without_desktop

# If a sample is later than this, the time before it counts as not observed.
LATE_S = 2.0
# A job that waits this long for data or a checkpoint is still at work.
PAUSE_S = 60.0
MAX_UNWRITTEN = 600
# Judging every GPU in every sample would be most of the cost of recording.
JUDGE_INTERVAL_S = 5.0
_PROCESS_TRAITS = attrgetter("pid", "started", "user", "command", "container", "memory_mib")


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
        self._last = self._judged_at = -math.inf
        # What the last look saw, and what the tenants and the vacancies were worked out from.
        self._seen: tuple[object, ...] = (None,)
        self._tenants_key: object = None
        self._vacancies_key: object = None
        self._tenants: list[GpuOccupancy] = []  # One for each GPU, as if it were at work.
        self._worked_at: dict[str, float] = {}
        self._vacancies = Vacancies()
        self._used: list[int] = []

    def look(
        self,
        status: HostStatus,
        row: Sequence[float],
        settings: Settings = DEFAULTS,
        stored_count: int = 0,
    ) -> None:
        """Add a moment. `stored_count` is how many GPUs the host had when it last had them all."""
        sample = status.split
        now = status.sampled_at
        if not status.online or sample is None or now is None or now == self._last:
            return
        step_s = now - self._last
        self._last = now
        has_changed = self._follow_tenants(sample.rest, settings)
        if has_changed or not 0 <= now - self._judged_at < JUDGE_INTERVAL_S:
            self._judged_at = now
            self._judge(status, sample, stored_count)
        used = self._occupancies(sample, now, settings)
        free, broken, unreadable, _ = self._vacancies
        seconds = step_s if 0 < step_s <= settings.poll_interval_s + LATE_S else 1.0
        self.unwritten.append(
            Moment(now, seconds, row, len(used) + free + broken, used, broken, unreadable)
        )

    def _follow_tenants(self, sample: Sample, settings: Settings) -> bool:
        """Note who is on each GPU, and return whether that may have changed."""
        gpus = sample.gpus if sample.nvml is NvmlState.OK else ()
        seen = sample.nvml, settings, gpus
        if all(map(is_, seen, self._seen)):
            return False
        self._seen = seen
        tenants_key = sample.nvml, settings.desktop_programs, list(map(_who_is_on, gpus))
        if tenants_key == self._tenants_key:
            return False
        self._tenants_key = tenants_key
        owned = (without_desktop(gpu, settings.desktop_programs) for gpu in gpus)
        self._tenants = [
            GpuOccupancy(gpu.uuid or "", tuple(gpu.owners), holders(gpu), Activity.WORKING)
            for gpu in owned
        ]
        return True

    def _judge(self, status: HostStatus, sample: SplitSample, stored_count: int) -> None:
        """Judge the GPUs that list no process, and note the places of all that are in use."""
        tenants = self._tenants
        places = [n for n, each in enumerate(tenants) if not each.users]
        node = self._node_of(status.without_fresh_gauges())
        readings = [(sample.rest.gpus[n], sample.gauges[n][LOAD_AND_MEMORY]) for n in places]
        # Facts are new every 45 s, which takes care of what changes with time alone.
        host = node and (node.facts, node.vitals, node.sample.xids, len(node.sample.gpus))
        vacancies_key = self._tenants_key, readings, host, stored_count
        if vacancies_key == self._vacancies_key:
            return
        self._vacancies_key = vacancies_key
        vacant = {n: sample.gpu_at(n) for n in places}
        self._vacancies = (
            judge_vacancies(node, list(vacant.values()), stored_count) if node else Vacancies()
        )
        unowned = self._vacancies.unowned
        self._used = [
            n for n, each in enumerate(tenants) if each.users or vacant[n].index in unowned
        ]

    def _occupancies(
        self, sample: SplitSample, now: float, settings: Settings
    ) -> tuple[GpuOccupancy, ...]:
        found = []
        working_pct = settings.idle_below_pct
        for place in self._used:
            occupancy = self._tenants[place]
            load_pct = sample.gauges[place][LOAD]
            if load_pct is None:
                occupancy = occupancy._replace(activity=Activity.UNKNOWN)
            elif load_pct >= working_pct:
                self._worked_at[occupancy.uuid] = now
            elif now - self._worked_at.get(occupancy.uuid, -math.inf) > PAUSE_S:
                occupancy = occupancy._replace(activity=Activity.IDLE)
            found.append(occupancy)
        return tuple(found)


def _who_is_on(gpu: Gpu) -> object:
    """What decides a GPU's tenants. A process's CPU use changes often, and is left out."""
    listed = gpu.processes and list(map(_PROCESS_TRAITS, gpu.processes))
    return gpu.uuid, gpu.error, listed, gpu.graphics and list(map(_PROCESS_TRAITS, gpu.graphics))
