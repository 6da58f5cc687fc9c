"""Starting, following and stopping runs."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpudeck.model.host import Host, UnknownName
from gpudeck.model.preflight import Report
from gpudeck.model.run import STOP_MARGIN_S, Part, Run
from gpudeck.services.catalog import Catalog
from gpudeck.services.follower import Follower
from gpudeck.services.monitor import Monitor
from gpudeck.services.starter import Start, Started
from gpudeck.services.threads import Listeners, for_each, join_all, start_thread
from gpudeck.store.database import LazyDatabase
from gpudeck.store.problems import BadFile, Problem
from gpudeck.store.runs import RunStore
from gpudeck.transport.session import CallError

FOLLOW_INTERVAL_S = 0.25
MOST_CATCH_UP_S = 30.0
VISIT_WAIT_S = 10.0

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, catalog: Catalog, monitor: Monitor, database: LazyDatabase) -> None:
        self.changed = Listeners()
        self.known: tuple[Run, ...] = ()
        self.trouble = ""
        self._catalog, self._monitor = catalog, monitor
        self._in_contact: set[tuple[str, str]] = set()
        self._threads: dict[object, threading.Thread] = {}
        self._closing = threading.Event()
        self._database = database

    @property
    def store(self) -> RunStore:
        return RunStore(self._database.open())

    def start(self, report: Report) -> Started:
        """Start what a preflight planned, whatever it found."""
        if report.plan is None:
            return Started(None)
        problems = [finding for finding in report.findings if finding.is_problem]
        started = Start(self._monitor, self.store, report.job, report.plan, problems).run()
        if started.run:
            self._in_contact.update((started.run, host) for host in report.job.host_names)
        return started

    def all(self) -> list[Run]:
        return [self._with_contact(run) for run in self.store.all()]

    def get(self, reference: str) -> Run:
        """`reference` is a run's id, or its profile and number, as in `resnet#3`."""
        if run := self.store.get(reference):
            return self._with_contact(run)
        runs = self.all()
        for run in runs:
            if reference.replace(" ", "") == run.title.replace(" ", ""):
                return run
        raise UnknownName("run", reference, [run.id for run in runs])

    def catch_up(self, runs: Iterable[Run], timeout_s: float) -> None:
        """Read all that the nodes have. `timeout_s` is the wait for hosts that are connecting."""
        waiting = [(run, part) for run in runs for part in run.parts if not part.finished]
        names = {part.host for _, part in waiting}
        hosts = [host for host in self._catalog.contents.inventory.hosts if host.name in names]
        self._monitor.settle(hosts, timeout_s)
        deadline = time.monotonic() + MOST_CATCH_UP_S

        def read_to_end(pair: tuple[Run, Part]) -> None:
            while self._step(*pair) and time.monotonic() < deadline:
                pass

        for_each(waiting, read_to_end)

    def follow(self, run_id: str, timeout_s: float) -> Iterator[Run]:
        """Yield the run each time it has been brought up to date, until it has finished."""
        while True:
            self.catch_up([self.get(run_id)], timeout_s)
            yield (run := self.get(run_id))
            if run.finished or self._closing.wait(FOLLOW_INTERVAL_S):
                return

    def request_stop(self, run_id: str) -> None:
        """Record the wish. Whichever GPU Deck is next in contact with a host carries it out."""
        self.store.request_stop(run_id, time.time())

    def stop(self, run_id: str, timeout_s: float) -> Run:
        """Stop a run, and wait for proof from every host that can be reached."""
        self.request_stop(run_id)
        deadline = None
        for run in self.follow(run_id, timeout_s):
            deadline = deadline or time.monotonic() + run.grace_s + STOP_MARGIN_S
            reachable = any(part.in_contact and not part.finished for part in run.parts)
            if not reachable or time.monotonic() > deadline:
                break
        return self.get(run_id)

    def export_log(self, run_id: str, path: Path) -> None:
        try:
            with path.open("w", encoding="utf-8") as file:
                file.writelines(f"{line.as_text()}\n" for _, line in self.store.lines(run_id))
        except OSError as error:
            raise BadFile(Problem(path, f"It cannot be written: {error.strerror}.")) from None

    def follow_all(self) -> None:
        """Keep `known` current in the background, with runs that other processes start too."""
        self._threads[None] = start_thread("jobs", self._manage)

    def close(self) -> None:
        self._closing.set()
        join_all(list(self._threads.values()))

    def _manage(self) -> None:
        while not self._closing.is_set():
            known, trouble = self.known, ""
            try:
                known = tuple(self.all())
            except BadFile as error:
                trouble = str(error)
            for run in known:
                for part in run.parts:
                    if not part.finished and (key := (run.id, part.host)) not in self._threads:
                        self._threads[key] = start_thread("follow", partial(self._keep_up, *key))
            if (known, trouble) != (self.known, self.trouble):
                self.known, self.trouble = known, trouble
                self.changed.notify()
            self._closing.wait(FOLLOW_INTERVAL_S)

    def _keep_up(self, run_id: str, host: str) -> None:
        more = True
        while not self._closing.wait(0 if more else FOLLOW_INTERVAL_S):
            try:
                run = self.get(run_id)
                part = run.parts[run.hosts.index(host)]
                if part.finished:
                    return
                more = self._step(run, part)
                Follower(self._monitor, self.store).record_utilization(run, part)
            except BadFile as error:
                log.warning("%s", error)
                self._in_contact.discard((run_id, host))
                self._closing.wait(5.0)

    def _step(self, run: Run, part: Part) -> bool:
        status = self._monitor.status(part.host)
        try:
            if status and status.host.maintenance and run.must_stop:
                self._stop_in_maintenance(run, status.host)
                return False
            more = Follower(self._monitor, self.store).step(run, part)
        except CallError:
            self._in_contact.discard((run.id, part.host))
            return False
        self._in_contact.add((run.id, part.host))
        return more

    def _stop_in_maintenance(self, run: Run, host: Host) -> None:
        with self._monitor.visit(host, VISIT_WAIT_S) as visitor:
            deadline = time.monotonic() + run.grace_s + STOP_MARGIN_S
            while time.monotonic() < deadline and not self._closing.wait(FOLLOW_INTERVAL_S):
                part = self.get(run.id).parts[run.hosts.index(host.name)]
                if part.finished:
                    return
                with suppress(CallError):
                    Follower(visitor, self.store).step(run, part)

    def _with_contact(self, run: Run) -> Run:
        def is_heard(host: str) -> bool:
            status = self._monitor.status(host)
            return (run.id, host) in self._in_contact and status is not None and status.online

        if run.finished:
            return run
        return replace(run, parts=tuple(replace(p, in_contact=is_heard(p.host)) for p in run.parts))
