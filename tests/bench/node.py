"""What a node pays for being watched, beside two other monitors that run on it at the same time."""

import random
import runpy
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.bench.figures import Figure, cpu_s, memory_mb
from tests.bench.stage import stage
from tests.lab import Gpu, GpuProcess, Scenario, processes, tools

SETTLING_S = 6
#: The longest interval at which the probe reads anything.
MEASURED_S = 45
GPU_COUNT = 8
OURS = "GPU Deck"
GPUSTAT = "gpustat -i 1"
IN_TERMINAL = "the same in a terminal"
NVIDB = "nvidb's agent"
#: A part of each peer's command line.
MARKS = {GPUSTAT: "gpustat\0-i", IN_TERMINAL: "gpustat\0--interval", NVIDB: "nvidb"}


def node():
    """All use one interpreter and one stand-in NVML, whose own work counts for each.

    gpustat's cost depends much on the GPUs' processes, and on whether it draws in colour.
    """
    for kind, busy_count in (("Busy", 6), ("Idle", 0)):
        cpu, memory = _measure(busy_count)
        for name in cpu:
            yield Figure(f"{kind} host, CPU each second: {name}", cpu[name], "ms")
        for name in (GPUSTAT, IN_TERMINAL):
            yield Figure(f"  Ours as a share of {name}", 100 * cpu[OURS] / cpu[name], "%", 25)
        for name in (OURS, GPUSTAT, NVIDB):
            yield Figure(f"{kind} host, memory (PSS): {name}", memory[name], "MB")
        share = 100 * memory[OURS] / memory[GPUSTAT]
        yield Figure(f"  Ours as a share of {GPUSTAT}", share, "%", 100)


def _measure(busy_count):
    rng = random.Random(0)
    gpustat = tools.engine("gpustat") / "bin" / "gpustat"
    with stage() as scene, ExitStack() as peers:
        host = scene.lab.add_loopback_host("ws01", _scenario(rng, busy_count))
        scene.home.hosts("ws01")
        scene.wait(lambda: (status := scene.deck.monitor.status("ws01")) and status.examined)
        peers.enter_context(_running(host, f"{gpustat} -i 1"))
        # With the terminal as its input too, it would wait for answers to its queries.
        in_colour = f"env TERM=xterm-256color {gpustat} --interval 1 </dev/null"
        peers.enter_context(_running(host, in_colour, "-tt"))
        nvidb = peers.enter_context(_running(host, _nvidb_command()))

        def play(seconds):
            began = time.monotonic()
            for second in range(1, seconds + 1):
                host.set_scenario(_scenario(rng, busy_count))
                nvidb.stdin.write(b"snapshot\n")
                nvidb.stdin.flush()
                scene.wait(lambda: True)
                time.sleep(max(0, began + second - time.monotonic()))

        play(SETTLING_S)
        pids = _pids_by_monitor(host)
        before = {name: cpu_s(*each) for name, each in pids.items()}
        play(MEASURED_S)
        cpu = {name: 1000 * (cpu_s(*pids[name]) - before[name]) / MEASURED_S for name in pids}
        # Two gpustats would share their libraries' pages, and so halve what each is charged.
        processes.kill(pids.pop(IN_TERMINAL))
        play(1)
        return cpu, {name: memory_mb(*each, kind="Pss") for name, each in pids.items()}


def _scenario(rng, busy_count):
    """GPUs whose readings differ from call to call. Each busy one has its own process."""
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
        for rank in range(busy_count)
    )
    idle = (Gpu(power_w=rng.uniform(18, 22)) for _ in range(GPU_COUNT - busy_count))
    return Scenario(gpus=(*busy, *idle))


def _nvidb_command():
    """Return what nvidb runs over SSH. Its module is read alone, as the package needs pandas."""
    (module,) = tools.engine("nvidb").glob("lib/*/site-packages/nvidb/nvml.py")
    return runpy.run_path(module)["make_nvml_agent_command"]()


@contextmanager
def _running(host, command, *ssh_options):
    """Run a peer, and check afterwards that it reported every GPU every second."""
    ssh, *rest = host.command("sh", "-c", f"exec {command}")
    with tempfile.TemporaryFile() as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
        with subprocess.Popen([ssh, *ssh_options, *rest], **streams) as client:
            try:
                yield client
            finally:
                client.terminate()
        output.seek(0)
        printed = output.read().decode()
    assert printed.count(Gpu.name) >= GPU_COUNT * MEASURED_S, printed[-1000:]


def _pids_by_monitor(host):
    """Whatever on the host is not a peer's is counted as ours."""
    pids = {name: [] for name in (OURS, *MARKS)}
    for pid in host.pids():
        command = Path(f"/proc/{pid}/cmdline").read_text()
        pids[next((name for name, mark in MARKS.items() if mark in command), OURS)].append(pid)
    assert all(pids.values()), f"A monitor has ended: {pids}"
    return pids
