"""What the desktop costs with many hosts of eight GPUs each, while it records their history."""

import os
import random
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.bench.cap import capped
from tests.bench.crowd import crowd, crowds
from tests.bench.figures import Figure, cpu_pct, cpu_s, memory_mb
from tests.bench.released import COMMIT, released
from tests.faults.app import App
from tests.lab.processes import run, wait_until

HOSTS = 200
MEASURED_S = 45
SETTLING_S = 10
SOAK_S = 20 * 60
STARTS = 5


@contextmanager
def window(lab, count):
    """Yield the app once every host is online."""
    with App(lab.environment) as app:
        wait_until(lambda: time.sleep(0.2) or app.count_online() == count, "hosts", 60 + count)
        yield app


@contextmanager
def recorder(lab, count):
    """Yield `gpudeck record` once every host is connected."""
    with lab.running("-m", "gpudeck", "record", stdout=subprocess.DEVNULL) as child:
        wait_until(lambda: time.sleep(1) or len(lab.host.pids()) >= count, "hosts", 60 + count)
        yield child


def desktop():
    """The release runs at the same time, with hosts of its own, so both meet the same noise."""
    with (
        released() as release,
        crowd(HOSTS) as lab,
        crowd(HOSTS, version=release) as old_lab,
    ):
        with recorder(lab, HOSTS) as ours, recorder(old_lab, HOSTS) as theirs:
            time.sleep(SETTLING_S)
            yield from _cpu_beside("no window", ours, theirs)
            yield Figure("Memory, no window", memory_mb(ours.pid), "MB")
        with window(lab, HOSTS) as ours, window(old_lab, HOSTS) as theirs:
            time.sleep(SETTLING_S)
            for name, request in (
                ("grid", ("arrange", "Grid")),
                ("cards", ("arrange", "Cards")),
                ("cards and a host's panel", ("select", "gpu000")),
                ("minimised", ("minimise",)),
            ):
                ours.ask(*request)
                theirs.ask(*request)
                time.sleep(2)
                yield from _cpu_beside(name, ours, theirs)
            yield Figure("Memory, window open", memory_mb(ours.pid), "MB", 350)
            yield Figure(f"  {COMMIT}", memory_mb(theirs.pid), "MB")
            yield Figure("Hosts that are not shown as online", HOSTS - ours.count_online(), "")
            yield Figure("Quitting", ours.quit(), "s", 2)


def _cpu_beside(name, ours, theirs):
    before = cpu_s(ours.pid), cpu_s(theirs.pid)
    time.sleep(MEASURED_S)
    our_pct = 100 * (cpu_s(ours.pid) - before[0]) / MEASURED_S
    their_pct = 100 * (cpu_s(theirs.pid) - before[1]) / MEASURED_S
    yield Figure(f"CPU, {name}", our_pct, "%")
    yield Figure(f"  {COMMIT}", their_pct, "%")
    yield Figure("  ratio", our_pct / their_pct, "×", 0.6)


def connecting():
    """The two versions start in turn. The sshd's own work on the logins is a floor for both."""
    for title, is_slow in (("quick logins", False), ("slow logins", True)):
        with (
            released() as release,
            crowds(HOSTS, [None, release], has_slow_logins=is_slow) as (lab, old_lab),
        ):
            login_s = statistics.median(_login_s(lab) for _ in range(STARTS))
            starts = [(_connect(lab), _connect(old_lab)) for _ in range(STARTS)]
        ours, theirs = (
            {key: statistics.median(start[key] for start in version) for key in version[0]}
            for version in zip(*starts, strict=True)
        )
        yield Figure(f"Until all are online, {title}", ours["online_s"], "s")
        yield Figure(f"  {COMMIT}", theirs["online_s"], "s")
        yield Figure("  ratio", ours["online_s"] / theirs["online_s"], "×", 0.5)
        yield Figure("  One login and command, by itself", login_s, "s")
        yield Figure("  CPU time of the app meanwhile", ours["app_s"], "s")
        yield Figure(f"  CPU time of {COMMIT}", theirs["app_s"], "s")
        yield Figure("  CPU time of the simulated hosts, on one core", ours["hosts_s"], "s")


def _login_s(lab):
    """By ssh, with the key exchange that paramiko uses."""
    ssh, *arguments = lab.host.command("true")
    began = time.monotonic()
    run(ssh, "-oKexAlgorithms=curve25519-sha256", *arguments)
    return time.monotonic() - began


def _connect(lab):
    began = time.monotonic()
    hosts_before_s = _hosts_cpu_s(lab)
    with window(lab, HOSTS) as app:
        figures = {
            "online_s": time.monotonic() - began,
            "app_s": cpu_s(app.pid) + _children_cpu_s(app.pid),
        }
        app.quit()
    wait_until(lambda: not lab.host.server.pids(listener=False), "the connections to end")
    return figures | {"hosts_s": _hosts_cpu_s(lab) - hosts_before_s}


def _hosts_cpu_s(lab):
    (listener,) = lab.host.server.pids()
    return cpu_s(listener) + _children_cpu_s(listener)


def _children_cpu_s(pid):
    """Only children that have ended count."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def lateness():
    """From the first painted window, through connecting, to 45 s later. Worst of the starts."""
    answers = []
    with crowd(HOSTS) as lab:
        for _ in range(STARTS):
            with window(lab, HOSTS) as app:
                time.sleep(MEASURED_S)
                answers.append(app.ask())
    yield from _lateness(*answers)


def five_hundred():
    count = 500
    with capped(memory_gb=5, tasks=4000) as peak, crowd(count) as lab:
        began = time.monotonic()
        with window(lab, count) as app:
            yield Figure("From the start until all are online", time.monotonic() - began, "s")
            time.sleep(SETTLING_S)
            yield Figure("CPU, grid", cpu_pct(app.pid, MEASURED_S), "%")
            yield Figure("Memory", memory_mb(app.pid), "MB")
            shown = app.ask()
            yield Figure("Hosts that were ever shown as stale or offline", len(shown.ever_out), "")
            yield from (figure._replace(most=None) for figure in _lateness(shown))
            yield Figure("Quitting", app.quit(), "s", 2)
    yield Figure("Peak memory of the app and the hosts", peak.memory_gb, "GB")
    yield Figure("Peak number of their processes and threads", peak.tasks, "")


def soak():
    """Every five seconds, five connections are cut."""
    rng, readings = random.Random(0), []
    with crowd(HOSTS) as lab, window(lab, HOSTS) as app:
        app.ask("select", "gpu000")
        began = time.monotonic()
        while time.monotonic() - began < SOAK_S:
            lab.drop_connections(rng, 5)
            time.sleep(5)
            counts = (len(os.listdir(f"/proc/{app.pid}/{kind}")) for kind in ("task", "fd"))
            readings.append((memory_mb(app.pid), *counts))
        early, late = readings[len(readings) // 10], readings[-1]
        yield Figure("Memory, highest", max(readings)[0], "MB", 350)
        for name, before, after in zip(("MB", "threads", "files"), early, late, strict=True):
            yield Figure(f"Growth from the second minute on, in {name}", after - before, "")


def _lateness(*answers):
    yield Figure("Event-loop lateness, p99", 1000 * max(each.p99_s for each in answers), "ms", 50)
    worst_s = max(each.worst_s for each in answers)
    yield Figure("Event-loop lateness, worst", 1000 * worst_s, "ms", 250)
