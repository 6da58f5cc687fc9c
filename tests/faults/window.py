"""The real app, with a metronome. It obeys each line of input, and answers with what it shows."""

import json
import os
import select
import sys
import threading
import time
from typing import ClassVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from gpudeck import cli
from gpudeck.gui import application
from gpudeck.model.host import Host

BEAT_S = 0.05


class Requests:
    threads_grace_s = 0

    def __init__(self, window):
        self._window, self._deck = window, window.bridge.deck

    def look(self):
        pass

    def count_online(self):
        return sum(each.status.online for each in self._window.bridge.fleet.hosts.values())

    def forget_lateness(self):
        Metronome.late_s.clear()

    def wait_for_threads_at_exit(self):
        Requests.threads_grace_s = 15

    def arrange(self, look):
        self._window.fleet.look.button(look == "Grid").click()

    def divide(self, grouping):
        self._window.fleet.arrange("Grid", "", grouping)

    def open(self, page):
        self._window.navigation.open(page)

    def select(self, host):
        self._window.fleet.select(host)

    def minimise(self):
        self._window.showMinimized()

    def draw(self, path):
        self._window.grab().save(path)

    def reconnect(self, host):
        self._deck.monitor.reconnect(host)

    def add(self, name):
        self._window.bridge.run(lambda: self._deck.catalog.save_host(Host(name=name)))

    def launch(self, profile):
        deck = self._deck
        self._window.bridge.run(
            lambda: deck.jobs.start(deck.preflight.run(deck.catalog.job(profile), 10))
        )

    def set_clock(self, ahead_s):
        """The machine's own clock is not ours to set."""
        time.time = lambda: time.clock_gettime(time.CLOCK_REALTIME) + ahead_s

    def stumble(self, where):
        def fail():
            raise RuntimeError("it fell over with HF_TOKEN=hunter2")

        if where == "window":
            QTimer.singleShot(0, fail)
        elif where == "task":
            self._window.bridge.run(fail)
        else:
            threading.Thread(target=fail).start()


class Metronome:
    late_s: ClassVar[list[float]] = []

    def __init__(self, window):
        self._window, self._due = window, time.perf_counter() + BEAT_S
        self._ever_out = set()
        window.bridge.fleet_changed.connect(self._note_outages)
        self._timer = QTimer(window, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start(round(BEAT_S * 1000))

    def _beat(self):
        """What a request takes counts as lateness too, since a click would take as long."""
        if select.select([sys.stdin], [], [], 0)[0]:
            request, *arguments = json.loads(sys.stdin.readline() or "null") or os._exit(1)
            answer = getattr(Requests(self._window), request)(*arguments)
            self.late_s.append(max(0.0, time.perf_counter() - self._due))
            print(json.dumps(self._shown() if answer is None else answer), flush=True)
        else:
            self.late_s.append(max(0.0, time.perf_counter() - self._due))
        self._due = time.perf_counter() + BEAT_S
        self._timer.start(round(BEAT_S * 1000))

    def _note_outages(self, fleet):
        statuses = (each.status for each in fleet.hosts.values())
        self._ever_out.update(s.name for s in statuses if s.state not in ("connecting", "online"))

    def _shown(self):
        bridge, late_s = self._window.bridge, sorted(self.late_s)
        return {
            "hosts": {name: _of_host(each.status) for name, each in bridge.fleet.hosts.items()},
            "findings": {each.code: each.message for each in bridge.fleet.findings},
            "runs": {run.id: run.state(time.time()) for run in bridge.deck.jobs.known},
            "ever_out": sorted(self._ever_out),
            "banner": self._window.banner.text(),
            "p99_s": late_s[len(late_s) * 99 // 100],
            "worst_s": late_s[-1],
            "has_plots": "history" in vars(vars(self._window.fleet).get("detail", self)),
            "threads": sorted(_thread_names()),
        }


def _thread_names():
    return [each.name.rstrip("-0123456789") for each in threading.enumerate()]


def _of_host(status):
    sample = status.sample
    return {
        "state": status.state,
        "detail": status.detail,
        "age_s": status.age_s,
        "is_examined": status.examined,
        "nvml": sample and sample.nvml,
        "sampled": sample and sample.monotonic,
    }


def main():
    show = application.MainWindow.show

    def show_and_measure(window):
        window.resize(1440, 900)
        show(window)
        QApplication.processEvents()
        window.metronome = Metronome(window)

    application.MainWindow.show = show_and_measure
    status = cli.run([])
    deadline = time.monotonic() + Requests.threads_grace_s
    while threading.active_count() > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    print(json.dumps([each.name for each in threading.enumerate()]), flush=True)
    sys.exit(status)


if __name__ == "__main__":
    main()
