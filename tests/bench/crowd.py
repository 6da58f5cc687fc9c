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
ADDRESSES = [f"127.0.1.{number}" for number in range(1, 16)]  # sshd listens on 16 at most.
REPLAY = Path(__file__).with_name("replay.c")
# A login has two of these, and sshd rounds each up by an amount that differs between servers.
KEY_LOOKUP_S = 0.2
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
def crowd(count, scenario=busy_scenario, version=None):
    """`version` has the variables that choose another version of GPU Deck, with its own probe."""
    with crowds(count, [version], scenario) as (one,):
        yield one


@contextmanager
def crowds(count, versions, scenario=busy_scenario, has_slow_logins=False):
    """Yield a crowd for each version, all on one sshd."""
    with tempfile.TemporaryDirectory(prefix="gpudeck-bench-") as name, Lab(Path(name)) as lab:
        host = lab.add_loopback_host("node", sshd="MaxStartups 200\nLogLevel ERROR")
        variables = {
            "GPUDECK_SSH_CONFIG": str(lab.ssh_config),
            "QT_QPA_PLATFORM": os.environ.get("QT_QPA_PLATFORM", "offscreen"),
            "QT_LOGGING_RULES": "default.warning=false",
        }
        made = []
        for number, version in enumerate(versions):
            folder = lab.folder / f"version{number}"
            folder.mkdir()
            environment = os.environ | variables | (version or {})
            _add_hosts(folder, count, _record(folder, host, scenario, environment))
            made.append(Crowd(host, environment | {"GPUDECK_HOME": str(folder / "gpudeck")}))
        _listen_widely(lab, host, has_slow_logins)
        for pid in host.server.pids():  # The hosts get one core, which leaves the desktop another.
            os.sched_setaffinity(pid, {max(os.sched_getaffinity(0))})
        yield made


def _add_hosts(folder, count, frames):
    recording, replay = folder / "recording", folder / "replay"
    recording.write_text("".join(_marked(frames)))
    macros = f'-DRECORDING="{recording}"', f"-DCIRCLE={RECORDED_SAMPLES}"
    processes.run("cc", "-O1", *macros, "-o", replay, REPLAY, "-lm")
    entries = {}
    for number in range(count):
        python = folder / str(number)
        python.symlink_to(replay)
        entries[f"gpu{number:03}"] = {
            "address": ADDRESSES[number % len(ADDRESSES)],
            "python": str(python),
            "groups": [f"rack{number // 40}"],
        }
    HomeFolder(folder / "gpudeck").hosts(**entries)


def _listen_widely(lab, host, has_slow_logins):
    """Have the sshd look like several."""
    options = [f"ListenAddress {address}:{host.port}" for address in ADDRESSES]
    if has_slow_logins:
        options += (
            "AuthorizedKeysFile none",
            f"AuthorizedKeysCommandUser {USER}",
            f'AuthorizedKeysCommand /bin/sh -c "sleep {KEY_LOOKUP_S}; exec cat {lab.identity}.pub"',
        )
    host.server.configure("\n".join(options))
    block = f"Host 127.0.1.*\n Port {host.port}\n HostKeyAlias [{host.address}]:{host.port}\n"
    lab.ssh_config.write_text(block + lab.ssh_config.read_text())


def _record(folder, host, scenario, environment):
    """Return the frames that a real probe sends while the readings change every second."""
    rng, sent = random.Random(0), folder / "sent"
    host.set_scenario(scenario(rng))
    python = folder / "tapped"
    python.write_text(f'#!/bin/sh\n{BASE_PYTHON} "$@" | tee {sent}\n')
    python.chmod(0o755)
    HomeFolder(folder / "recorder").hosts(node={"python": str(python)})
    recorder = Crowd(host, environment | {"GPUDECK_HOME": str(folder / "recorder")})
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
