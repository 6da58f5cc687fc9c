"""Many hosts on two cores: each has its own SSH connection, to one sshd that replays samples."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gpudeck.transport.session import MARKER
from tests.drivers import HomeFolder
from tests.lab import Gpu, GpuProcess, Host, Lab, Scenario, processes
from tests.lab.host import BASE_PYTHON
from tests.lab.processes import wait_until
from tests.lab.ssh import USER

RECORDED_SAMPLES = 15  # A whole number of each of the probe's slower rounds.
SETTLING_SAMPLES = 4
ADDRESSES = 15  # sshd listens on 16 at most.
REPLAY = Path(__file__).with_name("replay.c")
# sshd looks a key up when it is offered, and again when it has signed. Only the second waits, since
# sshd would round the time of the first up by a secret amount.
SLOW_KEYS = """
if [ -s "$0.$PPID" ]; then : > "$0.$PPID"; sleep {seconds}; else echo offered > "$0.$PPID"; fi
exec cat {key}
"""
# What the replay fills in, by the control character that stands for it.
MARKS = {'"@TIME@"': "\x01", '"@MONOTONIC@"': "\x02", "@ADDRESS@": "\x03"}


def busy_scenario(rng):
    """Eight GPUs, of which six are at work. Each call gives other readings."""

    def busy():
        load = rng.randrange(40, 100)
        return Gpu(
            utilization_pct=load,
            memory_used_mib=18_000,
            temperature_c=50 + load // 4,
            power_w=rng.uniform(250, 400),
            sm_clock_mhz=rng.randrange(2400, 2700, 15),
            fan_pct=30 + load // 2,
            processes=(GpuProcess(os.getpid(), 18_000),),
        )

    idle = (Gpu(power_w=rng.uniform(18, 22)) for _ in range(2))
    return Scenario(gpus=(*(busy() for _ in range(6)), *idle))


@dataclass
class Crowd:
    host: Host
    environment: dict[str, str]

    @contextmanager
    def running(self, *argv, **options):
        with subprocess.Popen([sys.executable, *argv], env=self.environment, **options) as child:
            try:
                yield child
            finally:
                child.terminate()

    def drop_connections(self, rng, count):
        pids = self.host.server.pids(listener=False)
        processes.kill(rng.sample(pids, min(count, len(pids))))


@contextmanager
def crowd(count, scenario=busy_scenario, version=None, login_s=0):
    """`version` has the variables that choose another version of GPU Deck, with its own probe.

    With `login_s`, sshd takes that much longer over each login, as it does far away or with LDAP.
    """
    with tempfile.TemporaryDirectory(prefix="gpudeck-bench-") as name, Lab(Path(name)) as lab:
        host = lab.add_loopback_host("node", sshd="MaxStartups 200\nLogLevel ERROR")
        variables = {
            "GPUDECK_SSH_CONFIG": str(lab.ssh_config),
            "QT_QPA_PLATFORM": os.environ.get("QT_QPA_PLATFORM", "offscreen"),
            "QT_LOGGING_RULES": "default.warning=false",
        }
        environment = os.environ | variables | (version or {})
        recording = lab.folder / "recording"
        recording.write_text("".join(_marked(_record(lab, host, scenario, environment))))
        replay = lab.folder / "replay"
        macros = f'-DRECORDING="{recording}"', f"-DCIRCLE={RECORDED_SAMPLES}"
        processes.run("cc", "-O1", *macros, "-o", replay, REPLAY, "-lm")
        addresses = _listen_widely(lab, host, login_s)
        for pid in host.server.pids():  # The hosts get one core, which leaves the desktop another.
            os.sched_setaffinity(pid, {max(os.sched_getaffinity(0))})
        entries = {}
        for number in range(count):
            python = host.bin / str(number)
            python.symlink_to(replay)
            entries[f"gpu{number:03}"] = {
                "address": addresses[number % ADDRESSES],
                "python": str(python),
                "groups": [f"rack{number // 40}"],
            }
        HomeFolder(lab.folder / "gpudeck").hosts(**entries)
        yield Crowd(host, environment | {"GPUDECK_HOME": str(lab.folder / "gpudeck")})


def _listen_widely(lab, host, login_s):
    """Have the sshd look like several, and return their addresses."""
    addresses = [f"127.0.1.{number}" for number in range(1, ADDRESSES + 1)]
    options = [f"ListenAddress {address}:{host.port}" for address in addresses]
    if login_s:
        script = lab.folder / "slow-keys"
        script.write_text(SLOW_KEYS.format(seconds=login_s, key=f"{lab.identity}.pub"))
        options += (
            "AuthorizedKeysFile none",
            f"AuthorizedKeysCommandUser {USER}",
            f"AuthorizedKeysCommand /bin/sh {script}",
        )
    host.server.configure("\n".join(options))
    block = f"Host 127.0.1.*\n Port {host.port}\n HostKeyAlias [{host.address}]:{host.port}\n"
    lab.ssh_config.write_text(block + lab.ssh_config.read_text())
    return addresses


def _record(lab, host, scenario, environment):
    """Return the frames that a real probe sends while the readings change every second."""
    rng, sent = random.Random(0), host.home / "sent"
    host.set_scenario(scenario(rng))
    python = host.bin / "tapped"
    python.write_text(f'#!/bin/sh\n{BASE_PYTHON} "$@" | tee {sent}\n')
    python.chmod(0o755)
    HomeFolder(lab.folder / "recorder").hosts(node={"python": str(python)})
    recorder = Crowd(host, environment | {"GPUDECK_HOME": str(lab.folder / "recorder")})
    with recorder.running("-m", "gpudeck", "record", stdout=subprocess.DEVNULL):
        wait_until(lambda: sent.exists() and b'"vitals"' in sent.read_bytes(), "the probe")
        for _ in range(RECORDED_SAMPLES + SETTLING_SAMPLES):
            host.set_scenario(scenario(rng))
            time.sleep(1)
    lines = sent.read_bytes().split(b"\n")[:-1]
    return [json.loads(line.removeprefix(MARKER)) for line in lines if line.startswith(MARKER)]


def _marked(frames):
    """Yield the facts, the vitals and the samples, with marks for what varies."""
    facts, vitals = (next(each for each in frames if key in each) for key in ("facts", "vitals"))
    samples = [each for each in frames if each.keys() & {"sample", "changes"}]
    # A replay opens with the last whole sample before its circle, and the changes to that.
    opening = 1 + ["sample" in each for each in samples[:-RECORDED_SAMPLES]][::-1].index(True)
    uplink = {"name": "eth0", "addresses": ["@ADDRESS@/16"], "speed_mbps": 10_000, "mtu": 1500}
    facts["facts"] |= {"interfaces": [uplink], "hostname_addresses": ["@ADDRESS@"], "toolkits": []}
    facts["facts"] |= {"network_id": "@ADDRESS@", "monotonic": "@MONOTONIC@"}
    vitals["vitals"] |= {"nvcc": None}
    for readings in (each.get("sample") or each["changes"] for each in samples):
        readings |= {"time": "@TIME@", "monotonic": "@MONOTONIC@"}
    for frame in (facts, vitals, *samples[-RECORDED_SAMPLES - opening :]):
        line = json.dumps(frame, separators=(",", ":"))
        for mark, character in MARKS.items():
            line = line.replace(mark, character)
        yield f"{line}\n"
