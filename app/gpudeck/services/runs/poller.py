"""The threads that keep every run current while a window or a recorder is open."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gpudeck.model.host import UnknownName
from gpudeck.model.run import Run
from gpudeck.services.runs.conclusion import conclude
from gpudeck.services.runs.tracker import (
    ALERT_INTERVAL_S,
    FOLLOW_INTERVAL_S,
    RunTracker,
    follow_interval_s,
)
from gpudeck.services.runs.watchdog import RunWatchdog
from gpudeck.services.threads import Listeners, join_all, start_thread
from gpudeck.store.problems import DatabaseError

SYNC_INTERVAL_S = 30.0
RETRY_S = 5.0

log = logging.getLogger(__name__)


class RunPoller:
    """Follows all runs. Each unfinished part has a thread, so that a slow host delays only itself.

    `runs` is the latest list, and `problem` says why the database cannot be read. `changed` is
    notified when either changes.
    """

    def __init__(self, tracker: RunTracker) -> None:
        self.changed = Listeners()
        self.runs: tuple[Run, ...] = ()
        self.problem = ""
        self._tracker = tracker
        self._closing = tracker.closing
        self._is_started = False
        self._own: list[threading.Thread] = []
        self._workers: dict[object, threading.Thread] = {}

    def start(self) -> None:
        if not self._is_started:
            self._is_started = True
            self._own = [start_thread("runs", self._manage), start_thread("sync", self._sync_hosts)]

    def join(self) -> None:
        join_all([*self._own, *self._workers.copy().values()])

    def _manage(self) -> None:
        while not self._closing.is_set():
            runs = self.runs
            problem = ""
            try:
                runs = tuple(self._tracker.all())
            except DatabaseError as error:
                problem = str(error)
            self._workers = {key: each for key, each in self._workers.items() if each.is_alive()}
            for run in (each for each in runs if each.parts and not each.finished):
                self._start_workers(run)
            if (runs, problem) != (self.runs, self.problem):
                self.runs = runs
                self.problem = problem
                self.changed.notify()
            self._closing.wait(FOLLOW_INTERVAL_S)

    def _start_workers(self, run: Run) -> None:
        wanted: dict[object, Callable[[], None]] = {run.id: partial(self._watch_alerts, run.id)}
        for part in (each for each in run.parts if not each.finished):
            wanted[run.id, part.host] = partial(self._follow_part, run.id, part.host)
        for key in wanted.keys() - self._workers.keys():
            self._workers[key] = start_thread("follow", partial(self._guarded, wanted[key]))

    def _guarded(self, work: Callable[[], None]) -> None:
        """Log a worker's error and let it end. `_manage` starts it again if it is still needed."""
        try:
            with suppress(UnknownName):  # The run has been deleted.
                work()
        except DatabaseError as error:
            log.warning("%s", error)
            self._closing.wait(RETRY_S)
        except Exception:
            log.exception("Unexpected error while following a run")
            self._closing.wait(RETRY_S)

    def _watch_alerts(self, run_id: str) -> None:
        watchdog = RunWatchdog(self._tracker.monitor, self._tracker.store)
        while not self._closing.wait(ALERT_INTERVAL_S):
            run = self._tracker.get(run_id)
            if run.finished or not run.parts:
                return
            conclude(self._tracker.store, run)  # Whoever read its end may have quit since.
            self._tracker.update_alerts(run, watchdog)

    def _follow_part(self, run_id: str, host: str) -> None:
        """While output floods in, rest as long as the last read took, so the window stays live."""
        rest_s = 0.0
        while not self._closing.wait(rest_s):
            began = time.thread_time()
            run = self._tracker.get(run_id)
            part = run.part_on(host)
            if part is None or part.finished:
                return
            more = self._tracker.step(run, part)
            self._tracker.record_utilization(run, part)
            rest_s = time.thread_time() - began if more else follow_interval_s(run)

    def _sync_hosts(self) -> None:
        due: dict[str, float] = {}
        while not self._closing.wait(1.0):
            for status in self._tracker.monitor.statuses():
                if not status.online:
                    due.pop(status.name, None)
                elif time.monotonic() >= due.get(status.name, 0.0) and not self._closing.is_set():
                    due[status.name] = time.monotonic() + SYNC_INTERVAL_S
                    with suppress(DatabaseError):  # `_manage` reports it.
                        self._tracker.sync_host(status.host, self.runs)
