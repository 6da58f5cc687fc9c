"""What a node pays for being watched, beside two other monitors that run on it at the same time."""

import random
import runpy
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.bench.figures import Figure, cpu_s, memory_mb
from tests.bench.stage import stage
from tests.lab import Gpu, GpuProcess, Scenario, tools

SETTLING_S = 10
#: A multiple of the longest interval at which the probe reads anything.
MEASURED_S = 90
OURS = "GPU Deck"
GPUSTAT = "gpustat -i 1"
NVIDB = "nvidb's agent"


def node():
    """All three use one interpreter and one stand-in NVML, whose own work counts for each."""
    rng = random.Random(0)
    with stage() as scene, ExitStack() as peers:
        host = scene.lab.add_loopback_host("ws01", _working_host(rng))
        scene.home.hosts("ws01")
        scene.wait(lambda: (status := scene.deck.monitor.status("ws01")) and status.examined)
        peers.enter_context(_running(host, f"{tools.engine('gpustat')}/bin/gpustat -i 1"))
        nvidb = peers.enter_context(_running(host, _nvidb_command()))

        def play(seconds):
            began = time.monotonic()
            for second in range(1, seconds + 1):
                host.set_scenario(_working_host(rng))
                nvidb.stdin.write(b"snapshot\n")
                nvidb.stdin.flush()
                scene.wait(lambda: True)
                time.sleep(max(0, began + second - time.monotonic()))

        play(SETTLING_S)
        pids = _pids_by_monitor(host)
        before = {name: cpu_s(*each) for name, each in pids.items()}
        play(MEASURED_S)
        cpu = {name: 1000 * (cpu_s(*pids[name]) - before[name]) / MEASURED_S for name in pids}
        memory = {name: memory_mb(*each, kind="Pss") for name, each in pids.items()}
    for name in pids:
        yield Figure(f"CPU time each second, {name}", cpu[name], "ms")
    yield Figure("Ours as a share of gpustat's", 100 * cpu[OURS] / cpu[GPUSTAT], "%", 25)
    for name in pids:
        yield Figure(f"Memory (PSS), {name}", memory[name], "MB")
    yield Figure("Ours as a share of gpustat's", 100 * memory[OURS] / memory[GPUSTAT], "%", 100)


def _working_host(rng):
    """Eight GPUs. Six have a process each, and readings that differ from call to call."""
    busy = (
        Gpu(
            utilization_pct=rng.randrange(60, 100),
            memory_used_mib=18_000,
            temperature_c=rng.randrange(60, 75),
            power_w=rng.uniform(250, 420),
            sm_clock_mhz=rng.randrange(2400, 2700, 15),
            fan_pct=rng.randrange(55, 70),
            processes=(GpuProcess(rank, 18_000, command=f"python train.py --rank {rank}"),),
        )
        for rank in range(6)
    )
    idle = (Gpu(power_w=rng.uniform(18, 22)) for _ in range(2))
    return Scenario(gpus=(*busy, *idle))


def _nvidb_command():
    """Return what nvidb runs over SSH. Its module is read alone, as the package needs pandas."""
    (module,) = tools.engine("nvidb").glob("lib/*/site-packages/nvidb/nvml.py")
    return runpy.run_path(module)["make_nvml_agent_command"]()


@contextmanager
def _running(host, command):
    argv = host.command("sh", "-c", f"exec {command}")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, stdin=subprocess.PIPE, **quiet) as ssh:
        try:
            yield ssh
        finally:
            ssh.terminate()


def _pids_by_monitor(host):
    """Whatever on the host is not a peer's is counted as ours."""
    pids = {OURS: [], GPUSTAT: [], NVIDB: []}
    for pid in host.pids():
        command = Path(f"/proc/{pid}/cmdline").read_text()
        name = GPUSTAT if "bin/gpustat" in command else NVIDB if "nvidb" in command else OURS
        pids[name].append(pid)
    assert all(pids.values()), f"A monitor has ended: {pids}"
    return pids
