"""How soon the app starts, notices a stall and quits, and what history takes."""

import compileall
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpudeck
from gpudeck.model.usage import Activity, GpuOccupancy, Moment
from gpudeck.store.history import DAY_S, HALF_HOUR_S, KEPT_S, MINUTE_S
from tests.bench.crowd import busy_scenario
from tests.bench.figures import Figure
from tests.bench.stage import stage
from tests.faults.faults import DROP_ALL, FAULTS
from tests.faults.scene import scene as watched
from tests.lab import Lab

UNTIL_PAINTED = """
import os, time
from gpudeck import cli

painted = []

def finish(bridge):
    print(painted[0] and time.time(), flush=True)
    os._exit(0)

def on_import(name, *rest, real=__import__, **more):
    module = real(name, *rest, **more)
    if name == "gpudeck.gui.application":
        module.MainWindow.paintEvent = lambda *_: painted.append(True)
        module.ErrorReporter = finish
    return module

__builtins__.__import__ = on_import
cli.run([])
"""


def start():
    """With 200 hosts in the inventory, which refuse the connection."""
    compileall.compile_dir(Path(gpudeck.__file__).parent, quiet=1)  # As installing it would.
    with stage() as scene:
        scene.lab.add_loopback_host("off").stop()
        home = type(scene.home)(scene.lab.folder / "many")
        home.hosts(**{f"gpu{n}": {"address": "off"} for n in range(200)})
        places = {"GPUDECK_HOME": str(home.path), "GPUDECK_SSH_CONFIG": str(scene.lab.ssh_config)}

        def seconds(*argv):
            began = time.time()
            done = subprocess.run(
                [sys.executable, *argv], env=os.environ | places, capture_output=True
            )
            return (float(done.stdout) if argv[0] == "-c" else time.time()) - began

        for name, argv, most in (
            ("Start to the first painted window", ("-c", UNTIL_PAINTED), 1),
            ("gpudeck --help", ("-m", "gpudeck", "--help"), 0.3),
        ):
            yield Figure(name, statistics.median(seconds(*argv) for _ in range(7)), "s", most)


def stall():
    """The host is stopped in silence, or cut off, for a time that falls anywhere in the retries."""
    stale_s, back_s = [], []
    with stage(namespaces=True) as scene:
        host = scene.lab.add_namespace_host("ws01")
        scene.home.hosts("ws01")

        def until_online(is_online):
            items, began = lambda: scene.window.fleet.cards.items, time.time()
            return scene.wait(lambda: items() and items()[0].status.online is is_online) - began

        until_online(True)
        for outage_s in (2, 12, 27, 44):
            for begin, end in (
                (lambda: host.pause(listener=True), host.resume),
                (lambda: host.firewall(DROP_ALL), lambda: host.firewall("")),
            ):
                begin()
                stale_s.append(until_online(False))
                over = time.time() + outage_s
                scene.wait(lambda over=over: time.time() > over)
                end()
                back_s.append(until_online(True))
    yield Figure("A silent host is shown as stale, worst of 8", max(stale_s), "s", 5)
    yield Figure("It is back after it recovers, worst of 8", max(back_s), "s", 10)


def quitting():
    """From SIGTERM until the process has ended, while each fault of the tests lasts."""
    took_s = {}
    for name, plant in FAULTS.items():
        with (
            tempfile.TemporaryDirectory(prefix="gpudeck-bench-") as folder,
            Lab(Path(folder)) as lab,
            lab.desktop(),
            watched(lab, lab.folder / "gpudeck", small_disk=name == "disk-full") as scene,
        ):
            _repair = plant(scene)  # Holding it keeps the fault in place.
            took_s[name] = scene.app.quit()
    slowest = max(took_s, key=took_s.get)
    yield Figure(
        f"Quitting in {len(took_s)} faults, median", statistics.median(took_s.values()), "s"
    )
    yield Figure(f"The slowest, {slowest}", took_s[slowest], "s", 2)


def history():
    """One host's 90 days go through the recorder's store, and are copied to 199 more."""
    rng, now = random.Random(0), time.time() // HALF_HOUR_S * HALF_HOUR_S
    tenancies = tuple(
        GpuOccupancy(str(n), (f"user{n}",), frozenset(), Activity.WORKING) for n in range(4)
    )
    recent = now - KEPT_S[MINUTE_S]
    times = [
        *((t, HALF_HOUR_S) for t in range(int(now - 90 * DAY_S), int(recent), HALF_HOUR_S)),
        *((t, MINUTE_S) for t in range(int(recent), int(now), MINUTE_S)),
    ]
    moments = [
        Moment(t + s, s, [100 * rng.random() for _ in range(36)], 8, tenancies) for t, s in times
    ]
    with stage() as scene:
        recorder = scene.deck.recorder
        recorder.store.add({"ws01": moments}, now)
        with scene.deck.jobs.store.database.transaction() as db:
            db.execute("CREATE TEMP TABLE names (name)")
            db.executemany("INSERT INTO names VALUES (?)", [(f"gpu{n}",) for n in range(199)])
            for table, columns in (
                ("readings", "name, step, time, seconds, means"),
                ("watched", "step, time, name, seconds, gpu_s, checked_s, broken_s, 0, 0, 0"),
                ("gpu_counts", "name, since AS time, gpus"),
                ("usage", "step, time, name, user, working_s, idle_s, unknown_s"),
            ):
                db.execute(
                    f"INSERT INTO {table} SELECT {columns} FROM {table}, names ORDER BY time"
                )
        size = scene.deck.jobs.store.database.query(
            "SELECT * FROM pragma_page_count, pragma_page_size"
        )[0]
        yield Figure("History on disk, 200 hosts for 90 days", size[0] * size[1] / 1e9, "GB", 2)
        yield Figure("Slowest range, from the click to the plot", _slowest_plot(scene), "s", 0.3)
        scene.window.navigation.go_to(page := scene.window.usage)
        scene.wait(lambda: page.usage)
        began = time.time()
        page.span.button(3).click()
        took_s = scene.wait(lambda: page.usage.until - page.usage.since > 80 * DAY_S) - began
        yield Figure("The Usage page's 90 days, likewise", took_s, "s", 0.3)
        began = time.time()
        scene.deck.reports.as_html(scene.deck.reports.compile(90 * DAY_S))
        yield Figure("The report on 90 days", time.time() - began, "s", 3)


def _slowest_plot(scene):
    scene.lab.add_loopback_host("ws01", busy_scenario(random.Random(0)))
    scene.home.hosts("ws01")
    fleet = scene.window.fleet
    scene.wait(lambda: fleet.cards.items and fleet.cards.items[0].status.gpus)
    fleet.select("ws01")
    view, took = fleet.detail.history, []
    scene.wait(lambda: view.charts[0].plot.curves)
    for index, days in ((2, 1), (3, 7), (4, 90)):
        scene.wait(lambda: True)
        began = time.time()
        view.span.button(index).click()

        def is_drawn(chart, since=began - 0.9 * days * DAY_S):
            xs = chart.plot.curves[0].getData()[0] if chart.plot.curves else ()
            return len(xs) > 100 and xs[0] < since

        took.append(scene.wait(lambda: all(map(is_drawn, view.charts))) - began)
    return max(took)
