"""The same rules hold after every fault. How long quitting takes is the benchmark `quitting`."""

import math
import os
import signal
import subprocess
import sys
import time

import pytest

from gpudeck.services.deck import Deck
from tests.drivers import WAIT, wait_until_idle
from tests.faults.app import App
from tests.faults.faults import FAULTS
from tests.faults.scene import scene

DIES_SAVING = """
import os, signal, sys
from gpudeck import cli

def die_at(event, arguments):
    if event == "os.rename":
        os.truncate(arguments[0], 9)
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die_at)
cli.run(["hosts", "add", "ws02"])
"""
DIES_IN_A_TRANSACTION = """
import os, signal
from gpudeck.services.deck import Deck

with Deck.open().jobs.store.database.transaction() as db:
    db.execute("DELETE FROM changes")
    db.execute("CREATE TABLE spill AS SELECT zeroblob(9000000)")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def watched(namespace_lab, home):
    with scene(namespace_lab, home.path) as made:
        yield made


@pytest.mark.parametrize("name", FAULTS)
def test_the_window_tells_the_truth_and_recovers_whole(namespace_lab, home, name):
    began = time.monotonic()
    with scene(namespace_lab, home.path, small_disk=name == "disk-full") as watched:
        app, calm = watched.app, watched.calm
        threads, files = watched.threads_and_files()
        saved, probe = watched.saved(), calm.pids()
        first = app.shown.hosts["calm"].sampled
        app.ask("launch", "p")
        runs = app.wait(lambda shown: [*shown.runs.values()] == ["succeeded"]).runs
        repair = FAULTS[name](watched)
        watched.see_calm_go_on()
        repair()
        shown = watched.wait_until_well()
        assert "Unexpected" not in shown.banner
        assert "calm" not in shown.ever_out or name == "asleep"
        assert (calm.pids(), watched.saved()) == (probe, saved)
        app.wait(lambda shown: shown.runs == ({} if name == "database-corrupt" else runs))
        watched.see_no_leak(threads, files)
        watched.see_clean_quit()
    if name not in ("asleep", "disk-full", "database-corrupt"):  # Then it slept, or is elsewhere.
        with Deck.open() as deck:
            recorded_s = deck.recorder.store.usage(0, math.inf).watched["calm"].hours * 3600
        assert (shown.hosts["calm"].sampled - first) * 0.7 < recorded_s < time.monotonic() - began


def test_a_save_that_is_killed_halfway_loses_nothing(watched, gpudeck):
    saved = watched.saved()
    with Deck.open() as deck:
        deck.health.log(["ws01"], "left a note")
    for script in (DIES_SAVING, DIES_IN_A_TRANSACTION):
        assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert watched.saved() == saved
    with Deck.open() as deck:
        assert any("left a note" in each.text for each in deck.health.store.changes("ws01"))
    gpudeck.json("hosts", "add", "ws02", "--maintenance")
    watched.app.wait_for_host("ws02", state="maintenance")
    assert not list(watched.home.path.glob(".*.saving"))
    watched.see_clean_quit()


def test_two_windows_and_a_command_share_one_home(watched, home, gpudeck):
    began, first = time.time(), watched.app
    home.profile("p", hosts=["ws01", "calm"], command=f'python3 -c "{WAIT}"')
    with App() as second:
        run = gpudeck.start("p", ready_lines=2)
        for number in range(4):
            first.ask("add", f"127.0.0.1{number}")
            second.ask("add", f"127.0.0.2{number}")
            gpudeck.json("hosts", "add", f"127.0.0.3{number}")
        for app in (first, second):
            app.wait(lambda shown: len(shown.hosts) == 14 and shown.runs == {run: "running"})
        os.kill(second.pid, signal.SIGKILL)
    assert gpudeck.json("stop", run)["run"]["state"] == "stopped"
    assert first.wait(lambda shown: shown.runs == {run: "stopped"}).banner == ""
    watched.see_clean_quit()
    assert gpudeck.log(run) == ["ready", "ready"]
    with Deck.open() as deck:
        assert 0 < deck.recorder.usage(3600).watched["calm"].hours * 3600 < time.time() - began + 9


@pytest.mark.parametrize("where", ["window", "task", "thread"])
def test_an_unexpected_exception_is_shown_and_logged_and_the_app_goes_on(lab, home, where):
    host = lab.add_loopback_host("ws01")
    home.hosts("ws01")
    with App() as app:
        app.ask("stumble", where)
        banner = app.wait(lambda shown: "it fell over" in shown.banner).banner
        app.wait_for_host("ws01", state="online")
        app.quit_cleanly()
    log = home.read("gpudeck.log")
    assert "Traceback" in log and "gpudeck.log" in banner and "hunter2" not in log + banner
    wait_until_idle(host)
