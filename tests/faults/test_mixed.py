"""Use and trouble in a seeded random order. The benchmark `sequences` plays many more seeds."""

import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.drivers import runs_of
from tests.faults.faults import DROP_ALL
from tests.faults.scene import scene
from tests.faults.sequence import play_in_namespaces
from tests.lab import processes, tools

COUNTS = "import time\nfor n in range(3000): print(n); time.sleep(0.05)"
STEPS = 12
ENDED = {"stopped", "failed"}


class Mischief:
    """`ws01` and `ws02` run the jobs, and a window watches."""

    def __init__(self, watched, gpudeck, seed):
        self._rng, self._gpudeck, self._app = random.Random(seed), gpudeck, watched.app
        self.hosts = [watched.host, watched.lab.add_namespace_host("ws02")]
        self.harmed = set()
        watched.home.hosts("ws01", "calm", "ws02")
        for name, hosts in (("a", ["ws01"]), ("b", ["ws02"]), ("both", ["ws01", "ws02"])):
            watched.home.profile(name, hosts=hosts, command=f"python3 -c '{COUNTS}'", gpus=1)

    def step(self):
        deeds = [self.launch] * 3 + [self.stop, self.kill, self.kill, self.cut, self.heal]
        self._rng.choice(deeds)(self._rng.choice(self.hosts), self._rng.random())

    def launch(self, host, chance):
        """Some launches are themselves killed, at any point."""
        profile = "both" if chance < 0.6 else "ab"[self.hosts.index(host)]
        argv = [sys.executable, "-m", "gpudeck", "run", profile, "--timeout", "2"]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(argv, capture_output=True, timeout=self._rng.choice((1.8, 2.2, 9, 9)))

    def stop(self, host, chance):
        if runs := list(self._app.ask().runs):
            self.harmed.add(run := runs[int(chance * len(runs))])
            assert self._gpudeck("stop", run, "--timeout", 2).status in (0, 1)

    def kill(self, host, chance):
        """A probe, its NVML child, a supervisor or a worker."""
        if pids := host.pids():
            self.harmed.update(each.name for each in runs_of(host).glob("*"))
            processes.send([pids[int(chance * len(pids))]], signal.SIGKILL)

    def cut(self, host, chance):
        host.firewall(DROP_ALL)

    def heal(self, host, chance):
        host.firewall("")


def workers(host):
    """The runs that have a worker on the host, by the kernel's account."""
    found = []
    for pid in host.pids():
        with suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(f"{COUNTS}\0".encode()):
                found.append(os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()))
    return found


@pytest.mark.timeout(240)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_rules_hold_after_any_mixture(namespace_lab, home, gpudeck, seed):
    with scene(namespace_lab, home.path) as watched:
        app, probe = watched.app, watched.calm.pids()
        threads, files = watched.threads_and_files()
        mischief = Mischief(watched, gpudeck, seed)
        gpudeck.json("run", "a")  # Each later launch may be killed, on a busy machine above all.
        for _ in range(STEPS):
            mischief.step()
        watched.see_calm_go_on()
        for host in mischief.hosts:
            host.firewall("")

        def is_true(shown):
            alive = "".join(text for host in mischief.hosts for text in workers(host))
            return all(
                state == "running" if run in alive else state in ENDED
                for run, state in shown.runs.items()
            )

        app.wait(lambda shown: all(host.is_examined for host in shown.hosts.values()))
        runs = app.wait(is_true, 90).runs
        assert runs and all(runs[run] != "stopped" for run in runs.keys() - mischief.harmed)
        for run in runs:
            assert gpudeck.json("stop", run)["run"]["state"] in ENDED
            for host in ("ws01", "ws02"):
                counted = [int(line) for line in gpudeck.log(run, host) if line.isdigit()]
                assert counted == list(range(len(counted))), "Lines were lost or doubled."
        assert "calm" not in app.shown.ever_out
        home.hosts("ws01", "calm")
        watched.see_no_leak(threads, files)
        assert (watched.calm.pids(), app.shown.banner) == (probe, "")
        app.wait(lambda shown: not mischief.hosts[1].pids(), 60)
        watched.see_clean_quit()


@pytest.mark.timeout(240)
@pytest.mark.parametrize("seed", [7, 27])
def test_no_byte_is_lost_no_end_is_false_and_nothing_outlives_a_stop(seed):
    tools.require_lab()
    tools.require(os.geteuid() == 0, "namespace hosts need root")
    (played,) = play_in_namespaces([seed])
    assert not played["broken"], played["broken"]
    assert played["done"]["run"] and played["done"]["queued run"] and played["done"]["kill"]
