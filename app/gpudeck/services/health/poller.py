"""Evaluates the fleet's health again and again, off the window's thread."""

import logging
import threading
import time

from gpudeck.services.fleet.monitor import Monitor
from gpudeck.services.fleet.state import Fleet
from gpudeck.services.health.evaluation import Health
from gpudeck.services.threads import Listeners, join_all, start_thread

SHORTEST_REST_S = 0.2
LONGEST_REST_S = 0.9
REST_A_HOST_S = 0.0045  # Leaves the window time to paint each host.
BUSY_SHARE = 0.02
UNWATCHED_SHARE = 0.005

log = logging.getLogger(__name__)


class HealthPoller:
    """The thread that keeps `fleet` current: after each change, and else about once a second.

    It rests longer between evaluations in a large fleet, and while no window `is_watched`.
    """

    def __init__(self, health: Health, monitor: Monitor) -> None:
        self.changed = Listeners()
        self.fleet = Fleet()
        self.is_watched = False
        self._health = health
        self._is_out_of_date = threading.Event()
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        for source in (monitor.changed, health.changed):
            source.add(self._note_change)

    def start(self) -> None:
        self._threads = [start_thread("health", self._run)]

    def close(self) -> None:
        self._closing.set()
        self._is_out_of_date.set()
        join_all(self._threads)

    def _note_change(self) -> None:
        if not self._is_out_of_date.is_set():  # This is called for every sample.
            self._is_out_of_date.set()

    def _run(self) -> None:
        while not self._closing.is_set():
            began = time.thread_time()
            self._is_out_of_date.clear()
            try:
                self.fleet = self._health.evaluate()
            except Exception:
                log.exception("The evaluation of the fleet's health failed")
            self.changed.notify()
            took_s = time.thread_time() - began
            wanted_s = max(took_s / BUSY_SHARE, REST_A_HOST_S * len(self.fleet.hosts))
            rest_s = max(min(wanted_s, LONGEST_REST_S), SHORTEST_REST_S, 4 * took_s)
            pause_s = rest_s if self.is_watched else max(1.0, took_s / UNWATCHED_SHARE)
            self._health.incident_recorder.expect_pause(pause_s)
            self._closing.wait(pause_s)
            self._is_out_of_date.wait(max(0.0, 1 - rest_s))
