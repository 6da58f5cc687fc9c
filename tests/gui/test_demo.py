"""The simulated lab, in the window."""

from gpudeck.demo.lab import simulated_lab
from gpudeck.demo.sweep import queued_sweep
from tests.lab.processes import live_processes


def test_planted_faults_are_found_and_a_job_is_mended_plotted_and_stopped(open_window):
    user = open_window(simulated_lab, badge="Simulated lab")
    user.see("Simulated lab")
    planted = {
        ("driver-library-mismatch", "ws05"),
        ("gpu-error", "ws06"),
        ("toolkit-needs-newer-driver", "ws07"),
        ("jump-host-failed", "annex1", "annex2", "ws09"),
        ("hostname-is-loopback", "ws04"),
        ("throttled-thermal", "ws01"),
        ("next-kernel-lacks-module", "ws04"),
        ("automatic-driver-upgrades", "ws05"),
        ("link-slow", "ws06"),
        ("gpu-held-idle", "ws07"),
        ("reservation-ignored", "ws07"),
        ("default-interface-unreachable", "ws07"),
        ("disk-low", "storage"),
        ("mtu-differs", "storage"),
    }
    user.wait(lambda: {(f.code, *f.hosts) for f in user.window.bridge.fleet.problems} == planted)

    user.click("Profiles")
    user.pick(user.window.profiles.launch.view.list, "wrong-interface")
    preview = user.window.profiles.launch.preview
    user.wait(lambda: [each.faults for each in preview.blocks] == [("eth0",), (), ()])
    user.click("Use enp5s0 on ws02")
    user.see("Checked")
    user.click("Launch")
    jobs = user.window.jobs
    user.wait(lambda: len(jobs.view.figures.rates) > 1 and jobs.view.figures.utilization["ws02"])
    assert len(jobs.view.curves.utilization.curves) == 3

    jobs.view.log.host.setCurrentText("ws03")
    jobs.view.log.host.activated.emit(2)
    user.wait(lambda: {line.host for line in jobs.view.log.lines} == {"ws03"})

    tag = f"GPUDECK_RUN_TAG={jobs.run.id}".encode()
    assert len(processes_with(tag)) == 3
    user.expect("Stop wrong-interface #1?", "Stop the job")
    user.click("Stop")
    user.wait(lambda: jobs.state.text() == "Stopped")
    assert processes_with(tag) == []


def test_the_example_passes_over_a_pytorch_that_does_not_import(open_window):
    user = open_window(simulated_lab)
    user.wait(lambda: len(user.window.bridge.fleet.nodes) == 9)
    user.choose_in_bar("Run an example job")
    user.see("plain-example #1")


def test_the_jobs_page_opens_on_a_sweep_with_waiting_runs(open_window):
    user = open_window(simulated_lab)
    with queued_sweep(user.deck):
        user.click("Jobs")
        rows = user.window.jobs.list
        user.wait(lambda: [row.section for row in rows.items] == ["Active"] * 2 + ["Waiting"] * 2)
        user.wait(lambda: user.window.jobs.view.figures.losses)

        def runs_on_gpus():
            gpus = (gpu for status in user.deck.monitor.statuses() for gpu in status.gpus)
            return {each.run for gpu in gpus for each in gpu.processes or () if each.run}

        user.wait(lambda: len(runs_on_gpus()) == 2)


def processes_with(variable):
    def has_it(pid):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                return variable in file.read()
        except OSError:
            return False

    return [each.pid for each in live_processes() if has_it(each.pid)]
