"""The runs as this process knows them: what is stored, and what it has heard from the hosts."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from gpudeck.executors.interface import ExecutorFactory
from gpudeck.model.host import Host, UnknownName
from gpudeck.model.run import STOP_MARGIN_S, Part, Run
from gpudeck.model.status import HostStatus
from gpudeck.services.catalog import Catalog
from gpudeck.services.fleet.monitor import Monitor
from gpudeck.services.runs.conclusion import conclude
from gpudeck.services.runs.contact import RunContact, absence_in
from gpudeck.services.runs.discovery import remove_deleted_runs, store_unknown_runs
from gpudeck.services.runs.figures import FigureReader, Figures
from gpudeck.services.runs.part_reader import PartReader
from gpudeck.services.runs.sockets import read_sockets
from gpudeck.services.runs.watchdog import RunWatchdog
from gpudeck.store.database import LazyDatabase
from gpudeck.store.runs import RunStore
from gpudeck.transport.parallel import for_each
from gpudeck.transport.session import CallError

FOLLOW_INTERVAL_S = 0.25
# A cluster's shared disk serves many people. These are for a job that runs, and one that waits.
SLURM_INTERVALS_S = (1.0, 2.0)
ALERT_INTERVAL_S = 2.0
VISIT_WAIT_S = 10.0
READERS_KEPT = 32


class RunTracker:
    """Looks runs up, and brings them up to date on the caller's thread.

    Every `timeout_s` is the wait for hosts that are still connecting.
    """

    def __init__(
        self,
        catalog: Catalog,
        monitor: Monitor,
        database: LazyDatabase,
        new_executor: ExecutorFactory,
    ) -> None:
        self.monitor = monitor
        self.database = database
        self.new_executor = new_executor
        self.executor = new_executor(monitor)
        self.contact = RunContact(self._is_online)
        self.closing = threading.Event()
        self._catalog = catalog
        self._read_to_end: set[tuple[str, str]] = set()
        self._figure_reader = lru_cache(READERS_KEPT)(self._new_figure_reader)

    @property
    def store(self) -> RunStore:
        return RunStore(self.database.open())

    def all(self) -> list[Run]:
        return [self.contact.applied_to(run) for run in self.store.all()]

    def get(self, reference: str) -> Run:
        if reference.isprintable() and (run := self.store.get(reference)):
            return self.contact.applied_to(run)
        return run_named(reference, self.all())

    def find(self, reference: str, timeout_s: float) -> Run:
        with suppress(UnknownName):
            run = self.get(reference)
            if not run.settings.is_adopted or (run.is_over and not run.unseen_hosts):
                return run
        self.search_hosts(timeout_s)
        return self.get(reference)

    def figures(self, run: Run, series: Collection[str] = ()) -> Figures:
        places = tuple(part.folder for part in run.parts) + run.machines
        reader = self._figure_reader(self.store, run.id, places)
        return reader.read(run.settings.metric_scope, series)

    def search_hosts(self, timeout_s: float) -> None:
        hosts = [status.host for status in self.connect_all(timeout_s) if status.online]
        for_each(hosts, self.sync_host)
        if any(run.unseen_hosts for run in self.all()):  # Their other parts may have ended.
            for_each(hosts, self.sync_host)

    def sync_host(self, host: Host, stored: Sequence[Run] | None = None) -> None:
        """Adopt a host's unknown runs, and remove the folders of deleted ones."""
        store_unknown_runs(self.executor, self.store, host, stored)
        remove_deleted_runs(self.executor, self.store, host.name)

    def catch_up(self, runs: Iterable[Run], timeout_s: float, max_s: float) -> None:
        runs = list(runs)
        for run in (each for each in runs if each.is_undecided):
            conclude(self.store, run)  # Whoever read its end may have quit before deciding.
        waiting = [(run, part) for run in runs for part in run.parts if not part.finished]
        self.connect_parts([part for _, part in waiting], timeout_s)
        deadline = time.monotonic() + max_s

        def read_to_end(pair: tuple[Run, Part]) -> None:
            while self.step(*pair) and time.monotonic() < deadline:
                pass

        for_each(waiting, read_to_end)

    def follow(self, run_id: str, timeout_s: float) -> Iterator[Run]:
        while True:
            self.catch_up([self.get(run_id)], timeout_s, FOLLOW_INTERVAL_S * 4)
            run = self.get(run_id)
            yield run
            has_more = any(part.in_contact and part.unread_bytes for part in run.parts)
            if run.finished or self.closing.wait(0 if has_more else follow_interval_s(run)):
                return

    def watch(self, run_id: str, timeout_s: float) -> Iterator[Run]:
        watchdog = RunWatchdog(self.monitor, self.store)
        due = time.monotonic() + ALERT_INTERVAL_S
        for run in self.follow(run_id, timeout_s):
            if time.monotonic() > due:
                self.update_alerts(run, watchdog)
                due = time.monotonic() + ALERT_INTERVAL_S
            yield run

    def fetch_log(self, run_id: str, timeout_s: float) -> Iterator[Run]:
        unread = set(self.get(run_id).hosts)
        self._read_to_end -= {(run_id, host) for host in unread}
        for run in self.follow(run_id, timeout_s):
            yield run
            for part in run.parts:
                if part.finished or not part.in_contact or (run.id, part.host) in self._read_to_end:
                    unread.discard(part.host)
            if not unread:
                return

    def step(self, run: Run, part: Part) -> bool:
        """Read one part once. Return whether more output is waiting."""
        status = self.monitor.status(part.host)
        heard = partial(self.contact.hear, run.id)
        try:
            if status and status.host.maintenance and run.must_stop:
                self._stop_in_maintenance(run, status.host)
                return False
            more = PartReader(self.executor, self.monitor, self.store, heard).step(run, part)
        except CallError as error:
            self.contact.lose(run.id, part.host, absence_in(error))
            return False
        self.contact.note_stored(run.id, part.host)
        if more:
            self._read_to_end.discard((run.id, part.host))
        else:
            self._read_to_end.add((run.id, part.host))
        return more

    def record_utilization(self, run: Run, part: Part) -> None:
        PartReader(self.executor, self.monitor, self.store).record_utilization(run, part)

    def update_alerts(self, run: Run, watchdog: RunWatchdog | None = None) -> None:
        """A run is judged only while all its logs are current: a host out of sight is no stall."""
        is_current = all(
            part.in_contact and (part.finished or (run.id, part.host) in self._read_to_end)
            for part in run.parts
        )
        if run.parts and is_current and not (run.must_stop or run.is_over or run.waits_in_slurm):
            watchdog = watchdog or RunWatchdog(self.monitor, self.store)
            with suppress(CallError):
                watchdog.sockets = read_sockets(self.executor, run, watchdog.sockets)
                watchdog.look(run, self.figures(run), time.time())

    def connect(self, names: Sequence[str], timeout_s: float) -> None:
        hosts = [host for host in self._catalog.contents.inventory.hosts if host.name in names]
        self.monitor.settle(hosts, timeout_s)

    def connect_all(self, timeout_s: float) -> list[HostStatus]:
        return self.monitor.settle(self._catalog.contents.inventory.hosts, timeout_s)

    def connect_parts(self, parts: Sequence[Part], timeout_s: float) -> None:
        """Wait for the parts' hosts. If one is no longer its part's machine, try all the others."""
        self.connect([part.host for part in parts], timeout_s)
        if any(map(self._has_moved, parts)):
            self.connect_all(timeout_s)

    def _has_moved(self, part: Part) -> bool:
        if not part.machine or self.executor.host_of(part):
            return False
        status = self.monitor.status(part.host)
        return status is None or status.online

    def _is_online(self, part: Part) -> bool:
        status = self.executor.host_of(part) or self.monitor.status(part.host)
        return status is not None and status.online

    def _stop_in_maintenance(self, run: Run, host: Host) -> None:
        with self.monitor.visit(host, VISIT_WAIT_S) as visitor:
            reader = PartReader(self.new_executor(visitor), visitor, self.store)
            deadline = time.monotonic() + run.grace_s + STOP_MARGIN_S
            while time.monotonic() < deadline and not self.closing.wait(FOLLOW_INTERVAL_S):
                part = self.get(run.id).part_on(host.name)
                if part is None or part.finished:
                    return
                with suppress(CallError):
                    reader.step(run, part)

    def _new_figure_reader(
        self, store: RunStore, run_id: str, places: tuple[str, ...]
    ) -> FigureReader:
        """`places` are part of the cache's key: they change with each attempt or adopted host."""
        return FigureReader(store, self.get(run_id), is_bounded=True)


def follow_interval_s(run: Run) -> float:
    return SLURM_INTERVALS_S[run.waits_in_slurm] if run.slurm else FOLLOW_INTERVAL_S


def run_named(reference: str, runs: Sequence[Run]) -> Run:
    """`reference` is a run's id, or its profile and number, as in `resnet#3`."""
    for run in runs:
        if reference.replace(" ", "") in (run.id, run.title.replace(" ", "")):
            return run
    raise UnknownName("run", reference, [run.id for run in runs])
