"""Closing with runs waiting, the service's button, and being told of free GPUs."""

import os

import pytest

from gpudeck.gui.fleet.free_watch_view import FreeWatchView
from tests.lab import Gpu, GpuProcess, Scenario
from tests.service_manager import StandInSystemctl

CLOSING = "Runs are still to be started"


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    stand_in = StandInSystemctl(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{stand_in.folder}:{os.environ['PATH']}")
    return stand_in


@pytest.fixture
def waiting_run(lab, home, gpudeck):
    lab.add_loopback_host("ws01")
    home.hosts("ws01")
    home.profile("p", hosts=["ws01"], command="true", gpus=0)
    run = gpudeck.json("run", "p", "--queue", "--after", "12h")["run"]["id"]
    yield run
    gpudeck("stop", run)  # A recorder in the background then ends by itself.


def open_with_the_run(open_window, **options):
    user = open_window(**options)
    user.wait(lambda: user.deck.jobs.known)
    return user


def test_closing_offers_to_go_on_in_the_background(waiting_run, open_window, gpudeck):
    def cancel(dialog):
        assert "1 run is waiting. Nothing is started while no GPU Deck" in user.text(dialog)
        user.click("Cancel", dialog)

    user = open_with_the_run(open_window)
    background = user.window.bridge.background
    user.expect(CLOSING, cancel)
    assert not user.window.close()
    user.expect(CLOSING, "Quit anyway")
    assert user.window.close() and not background.is_recording()

    user = open_with_the_run(open_window)
    user.expect(CLOSING, "Go on in the background")
    user.window.close()
    user.wait(lambda: not user.window.isVisible())
    assert background.is_recording()

    user = open_with_the_run(open_window)
    assert user.window.close()
    gpudeck.json("stop", waiting_run)
    user.wait(lambda: not background.is_recording())


def test_a_simulated_lab_gets_no_recorder_and_no_service(waiting_run, systemctl, open_window):
    def look(dialog):
        user.see("only while this window is open", dialog)
        assert not user.buttons("Install service", dialog)
        user.click("Cancel", dialog)

    user = open_with_the_run(open_window, badge="Simulated lab")
    user.expect("Settings", look)
    user.click("Settings")
    assert user.window.close()


def test_settings_has_the_queues_limits_and_the_services_button(home, systemctl, open_window):
    def install_and_remove(dialog):
        systemctl.fail("enable", "Access denied")
        user.click("Install service", dialog)
        user.see("Access denied", dialog)
        (systemctl.folder / "fail-enable").unlink()
        user.click("Install service", dialog)
        user.see("The background service is running", dialog)
        assert len(systemctl.unit_files()) == 1 and "Access denied" not in user.text(dialog)
        user.click("Remove service", dialog)
        user.see("start only while GPU Deck is running", dialog)
        user.click("Save", dialog)

    user = open_window()
    limits = {"queue_settle_s": "60", "queue_max_gpus": "8", "queue_cpu_runs": "2"}
    user.expect("Settings", install_and_remove, **limits)
    user.click("Settings")
    assert systemctl.unit_files() == []
    assert home.read("settings.toml").splitlines() == [f"{k} = {v}" for k, v in limits.items()]


def test_cancelling_the_settings_puts_the_service_back(systemctl, open_window):
    user = open_window()
    user.expect("Settings", ["Install service", "Cancel"])  # Cancel overtakes the installation.
    user.click("Settings")
    user.wait(lambda: "disable" in systemctl.verbs())
    user.wait(lambda: not systemctl.unit_files())

    def remove_and_cancel(dialog):
        user.click("Remove service", dialog)
        user.see("start only while GPU Deck is running", dialog)
        user.click("Cancel", dialog)

    background = user.window.bridge.background
    background.install()
    user.expect("Settings", remove_and_cancel)
    user.click("Settings")
    user.wait(lambda: background.status().is_installed)


def test_a_minimised_window_tells_once_of_free_gpus(
    lab, home, holder, open_window, qtbot, tmp_path, monkeypatch
):
    def wish(dialog):
        assert not user.buttons("Tell me when free", dialog)[0].isEnabled()
        user.fill(dialog.form, count="2")
        user.click("Tell me when free", dialog)
        user.click("Stop watching", dialog)
        assert "Watching for" not in user.text(view)
        user.click("Tell me when free", dialog)
        user.click("Close", dialog)

    told = tmp_path / "told"
    (tmp_path / "notify-send").write_text(f'#!/bin/sh\necho "$3: $4" >> {told}\n')
    (tmp_path / "notify-send").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    busy = Gpu(processes=(GpuProcess(holder.pid, 900),))
    host = lab.add_loopback_host("ws01", Scenario(gpus=(busy, Gpu())))
    home.hosts("ws01")
    home.write("settings.toml", "queue_settle_s = 1\nnotify_errors = false\n")
    user = open_window()
    user.wait_for_host("ws01")
    view = FreeWatchView(user.window.bridge)
    qtbot.addWidget(view)
    view.show()
    user.expect("Find free GPUs", wish, count="3")
    user.click("Tell me when GPUs are free…", view)
    user.see("Watching for 2 GPUs", view)

    user.window.showMinimized()
    assert not user.window.bridge.is_watched
    host.set_scenario(Scenario(gpus=(Gpu(), Gpu())))
    user.wait(lambda: told.exists() and told.read_text())
    assert told.read_text() == "2 GPUs came free: On ws01. Nothing is reserved.\n"
    assert user.window.bridge.free_watch is None and "Watching for" not in user.text(view)
    user.window.showNormal()
    user.see("2 GPUs came free at")
    user.click("Show host")
    assert "came free" not in user.text()
