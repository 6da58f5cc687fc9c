"""The table of all GPU processes in the lab, and the exemptions from being reported as idle."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from gpudeck.model.facts import NodeFacts
from gpudeck.model.health import Mute
from gpudeck.model.ordering import natural_key
from gpudeck.model.sample import GpuProcess
from gpudeck.model.status import HostState
from gpudeck.model.usage import Activity
from gpudeck.model.wording import UNKNOWN, duration, reading

ProcessKey = tuple[str, int, int, int | None]
"""A host, a GPU's index, a pid and its start."""


class ProcessRow(NamedTuple):
    """One process on one GPU. Its figures are `age_s` old, which matters unless it is online.

    `activity` is its GPU's. `idle_s` is how long that has been idle under it whenever it was
    observed, and `observed_s` how much of that time was. Both need a recorded history.
    """

    host: str
    state: HostState
    age_s: float | None
    gpu: int
    process: GpuProcess
    command: str | None
    command_is_cut: bool
    running_s: float | None
    activity: Activity
    idle_s: float | None
    observed_s: float | None
    is_held: bool
    is_desktop: bool
    exemption: Mute | None

    @property
    def key(self) -> ProcessKey:
        return self.host, self.gpu, self.process.pid, self.process.started

    @property
    def is_stale(self) -> bool:
        return self.state is not HostState.ONLINE


class ProcessTable(NamedTuple):
    """`unlisted` says for each host why its processes may be missing from the `rows`.

    `problem` is why idle times and exemptions could not be read.
    """

    rows: list[ProcessRow]
    unlisted: dict[str, str]
    problem: str = ""


class ProcessColumn(StrEnum):
    USER = "user"
    HOST = "host"
    GPU = "gpu"
    PID = "pid"
    COMMAND = "command"
    RUNNING = "running"
    MEMORY = "memory"
    CPU = "cpu"
    RAM = "ram"
    IDLE = "idle"

    @property
    def is_amount(self) -> bool:
        """Whether it is sorted with the largest first, unless the user turns that round."""
        return self in ("running", "memory", "cpu", "ram", "idle")


_VALUES: dict[ProcessColumn, Callable[[ProcessRow], Any]] = {
    ProcessColumn.USER: lambda row: row.process.label.casefold(),
    ProcessColumn.HOST: lambda row: natural_key(row.host),
    ProcessColumn.GPU: lambda row: row.gpu,
    ProcessColumn.PID: lambda row: row.process.pid,
    ProcessColumn.COMMAND: lambda row: row.command,
    ProcessColumn.RUNNING: lambda row: row.running_s,
    ProcessColumn.MEMORY: lambda row: row.process.memory_mib,
    ProcessColumn.CPU: lambda row: row.process.cpu_pct,
    ProcessColumn.RAM: lambda row: row.process.ram_mib,
    # A job's short pauses are not recorded, and must not move its row.
    ProcessColumn.IDLE: lambda row: None if row.activity is Activity.UNKNOWN else row.idle_s or 0,
}


class ProcessQuery(NamedTuple):
    """Which rows to show, and in what order. A row must have every word of `search`."""

    search: str = ""
    column: ProcessColumn = ProcessColumn.HOST
    is_reversed: bool = False

    @property
    def is_descending(self) -> bool:
        return self.column.is_amount != self.is_reversed

    def apply(self, rows: Iterable[ProcessRow]) -> list[ProcessRow]:
        """Unknown values come last in either direction, and equal ones keep their order."""
        words = self.search.casefold().split()
        found = [row for row in rows if not words or _has_words(row, words)]
        value = _VALUES[self.column]
        known = [row for row in found if value(row) is not None]
        known.sort(key=value, reverse=self.is_descending)
        return known + [row for row in found if value(row) is None]


def _has_words(row: ProcessRow, words: Iterable[str]) -> bool:
    process = row.process
    text = f"{process.label} {process.user or ''} {row.host} {process.pid} {row.command or ''}"
    if row.exemption:
        text += " exempt"
    text = text.casefold()
    return all(word in text for word in words)


def column_text(row: ProcessRow, column: ProcessColumn) -> str:
    process = row.process
    match column:
        case ProcessColumn.USER:
            return process.label
        case ProcessColumn.HOST:
            return row.host
        case ProcessColumn.GPU:
            return str(row.gpu)
        case ProcessColumn.PID:
            return str(process.pid)
        case ProcessColumn.COMMAND:
            return f"{row.command}…" if row.command_is_cut else row.command or UNKNOWN
        case ProcessColumn.RUNNING:
            return UNKNOWN if row.running_s is None else duration(row.running_s)
        case ProcessColumn.MEMORY:
            return memory_text(process.memory_mib)
        case ProcessColumn.CPU:
            return reading(process.cpu_pct, "%")
        case ProcessColumn.RAM:
            return memory_text(process.ram_mib)
        case ProcessColumn.IDLE:
            if row.idle_s is not None:
                return duration(row.idle_s)
            return {Activity.WORKING: "working", Activity.IDLE: "idle"}.get(row.activity, UNKNOWN)


def memory_text(mib: int | None) -> str:
    if mib is None:
        return UNKNOWN
    return f"{mib} MB" if mib < 1000 else f"{mib / 1024:.1f} GB"


def exemption_key(host: str, facts: NodeFacts | None, process: GpuProcess) -> str:
    """An exemption is stored as a mute with this key, which no later process can have."""
    return f"exempt {host} {facts and facts.boot_id} {process.pid}@{process.started}"


def exemption_of(
    host: str, facts: NodeFacts | None, process: GpuProcess, mutes: Mapping[str, Mute], now: float
) -> Mute | None:
    mute = mutes.get(exemption_key(host, facts, process))
    return mute if mute and now < mute.until else None
