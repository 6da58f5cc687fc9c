"""The lab itself, so that a failure elsewhere can be blamed on the product."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from tests.lab import Gpu, GpuProcess, Lab, Link, Scenario
from tests.lab.processes import LabError, is_alive, live_processes, wait_until
from tests.lab.tools import find_python, require, require_lab

# Answers each line of input, a pynvml expression, with its value or its NVML error code.
NVML_PROMPT = """
import json, sys
from pynvml import *
gpu = nvmlDeviceGetHandleByIndex
for line in sys.stdin:
    try:
        print(json.dumps(eval(line)), flush=True)
    except NVMLError as error:
        print(json.dumps({"error": error.value}), flush=True)
"""

GREET = "import socket, sys; print(socket.create_connection((sys.argv[1], 22), 0.5).recv(7))"
DETACH = "setsid sleep 100 </dev/null >/dev/null 2>&1 & echo $!"


class Nvml:
    """The real pynvml, in one process at the far end of an SSH connection."""

    def __init__(self, process):
        self.process = process

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def answer(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, expression):
        self.ask(expression)
        return self.answer()


@pytest.fixture
def host(lab):
    return lab.add_loopback_host("ws01", python=sys.executable)


@pytest.fixture
def nvml(lab, host):
    (host.home / "prompt.py").write_text(NVML_PROMPT)
    argv = ["ssh", "-F", lab.ssh_config, "-oBatchMode=yes", host.name, "python3 prompt.py"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ssh:
        yield Nvml(ssh)
        ssh.kill()


def test_pynvml_reads_the_scenario(host, nvml):
    busy = Gpu(
        utilization_pct=97,
        memory_used_mib=2048,
        power_w=301.5,
        fan_pct=None,
        throttle_reasons=4,
        processes=(GpuProcess(11, 1), GpuProcess(12, None), GpuProcess(13, 2, graphics=True)),
    )
    host.set_scenario(Scenario(gpus=(busy, Gpu(), Gpu(lost=True))))
    listed = "[(each.pid, each.usedGpuMemory) for each in nvmlDeviceGet{}(gpu(0))]".format
    expected = {
        "nvmlInit()": None,
        "nvmlSystemGetDriverVersion()": "570.124.06",
        "nvmlSystemGetNVMLVersion()": "12.570.124.06",
        "nvmlSystemGetCudaDriverVersion_v2()": 12080,
        "nvmlDeviceGetCount()": 3,
        "nvmlDeviceGetName(gpu(0))": "NVIDIA GeForce RTX 4090",
        "nvmlDeviceGetUUID(gpu(0)) != nvmlDeviceGetUUID(gpu(1))": True,
        "nvmlDeviceGetPciInfo(gpu(1)).busId": "00000000:02:00.0",
        "nvmlDeviceGetCudaComputeCapability(gpu(0))": [8, 9],
        "nvmlDeviceGetUtilizationRates(gpu(0)).gpu": 97,
        "nvmlDeviceGetMemoryInfo(gpu(0), nvmlMemory_v2).used >> 20": 2048,
        "nvmlDeviceGetMemoryInfo(gpu(0)).used >> 20": 2394,
        "nvmlDeviceGetTemperatureV(gpu(0), NVML_TEMPERATURE_GPU)": 35,
        "nvmlDeviceGetPowerUsage(gpu(0))": 301500,
        "nvmlDeviceGetEnforcedPowerLimit(gpu(0))": 450000,
        "nvmlDeviceGetClockInfo(gpu(0), NVML_CLOCK_MEM)": 405,
        "nvmlDeviceGetMaxClockInfo(gpu(0), NVML_CLOCK_SM)": 3120,
        "nvmlDeviceGetCurrentClocksEventReasons(gpu(0))": 4,
        listed("ComputeRunningProcesses"): [[11, 1 << 20], [12, None]],
        listed("GraphicsRunningProcesses_v2"): [[13, 2 << 20]],
        "nvmlDeviceGetComputeRunningProcesses(gpu(1))": [],
        "nvmlDeviceGetFanSpeed(gpu(0))": {"error": 3},
        "nvmlDeviceGetName(gpu(2))": {"error": 15},
        "nvmlShutdown()": None,
    }
    assert {expression: nvml(expression) for expression in expected} == expected


@pytest.mark.parametrize(
    ("scenario", "code"),
    [
        pytest.param(Scenario(init_error=9), 9, id="no-module"),
        pytest.param(Scenario(library="575.51.03"), 18, id="mismatch"),
        pytest.param(None, 12, id="no-library"),
    ],
)
def test_broken_drivers_fail_to_initialise(host, nvml, scenario, code):
    host.set_scenario(scenario)
    assert nvml("nvmlInit()") == {"error": code}


def test_a_running_reader_follows_the_scenario(host, nvml):
    nvml("nvmlInit()")
    host.set_scenario(Scenario(hang=True))
    nvml.ask("nvmlDeviceGetCount()")
    with pytest.raises(subprocess.TimeoutExpired):
        nvml.process.wait(0.2)
    host.set_scenario(Scenario(gpus=(Gpu(),)))
    assert nvml.answer() == 1

    host.set_scenario(Scenario(crash=True))
    nvml.ask("nvmlDeviceGetCount()")
    assert nvml.process.wait(10) != 0


def test_a_paused_host_answers_once_resumed(host, nvml):
    nvml("nvmlInit()")
    host.pause()
    nvml.ask("open('heard', 'w').close()")
    host.run("true")
    assert not (host.home / "heard").exists()
    host.resume()
    nvml.answer()
    assert (host.home / "heard").exists()


def test_stopping_drops_connections_and_spares_detached_jobs(host, nvml):
    nvml("nvmlInit()")
    job = int(host.run("sh", "-c", DETACH))
    host.stop()
    assert nvml.process.wait(10) == 255
    wait_until(lambda: host.pids() == [job], "only the job to be left")
    host.start()
    assert host.run("pwd") == f"{host.home}\n"


def test_a_changed_key_is_refused(lab, host):
    argv = ["ssh", "-F", lab.ssh_config, "-oBatchMode=yes", host.name, "true"]
    assert subprocess.run(argv).returncode == 0
    host.change_host_key()
    assert b"HAS CHANGED" in subprocess.run(argv, capture_output=True).stderr


@pytest.mark.parametrize(
    ("shell", "startup_file"),
    [
        ("bash", ".bashrc"),
        ("zsh", ".zshenv"),
        ("tcsh", ".tcshrc"),
        ("fish", ".config/fish/config.fish"),
    ],
)
def test_commands_run_through_the_hosts_shell(lab, shell, startup_file):
    require(shutil.which(shell), f"{shell} is not installed")
    host = lab.add_loopback_host("ws01", shell=shell, environment={"MOTTO": 'a "b" c'})
    (host.home / startup_file).parent.mkdir(parents=True, exist_ok=True)
    (host.home / startup_file).write_text("echo welcome\n")
    assert host.run("printenv", "MOTTO") == 'welcome\na "b" c\n'


def test_a_host_can_have_an_old_python(lab):
    host = lab.add_loopback_host("ws01", python=require(find_python("3.6"), "no Python 3.6"))
    assert host.run("python3", "--version").startswith("Python 3.6.")


def test_namespace_hosts_reach_each_other_until_a_firewall_says_no(namespace_lab):
    ws01 = namespace_lab.add_namespace_host("ws01")
    ws02 = namespace_lab.add_namespace_host("ws02", links=[Link("eno1")])
    with socket.create_connection((ws01.address, ws01.port), timeout=5) as connection:
        assert connection.recv(7) == b"SSH-2.0"
    assert "SSH-2.0" in ws01.run("python3", "-c", GREET, "ws02")

    rule = f"ip saddr {ws01.address} drop"
    ws02.firewall(f"table ip lab {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}")
    with pytest.raises(LabError, match="timed out"):
        ws01.run("python3", "-c", GREET, "ws02")


def test_a_namespace_host_has_its_own_system(namespace_lab):
    links = [Link("eno1"), Link("ib0", "fabric"), Link("eno2", up=False, addressed=False)]
    host = namespace_lab.add_namespace_host(
        "ws01", links=links, name_is_loopback=True, toolkit="12.6"
    )
    interfaces = json.loads(host.run("ip", "-json", "-4", "address"))
    assert [(each["ifname"], each["addr_info"][0]["local"]) for each in interfaces] == [
        ("lo", "127.0.0.1"),
        ("docker0", "172.17.0.1"),
        ("eno1", host.address),
        ("ib0", host.address_on("fabric")),
    ]
    assert host.run("ip", "route", "show", "default") == ""
    states = host.run("sh", "-c", "cd /sys/class/net; cat eno1/operstate eno2/operstate")
    assert states.split() == ["up", "down"]
    assert host.run("hostname", "-i") == "127.0.1.1\n"
    assert host.run("sh", "-c", "echo /usr/local/cuda*") == "/usr/local/cuda /usr/local/cuda-12.6\n"

    host.set_scenario(Scenario(gpus=(Gpu(),), driver="580.95.05"))
    assert "  580.95.05  " in host.run("cat", "/proc/driver/nvidia/version")
    assert host.run("ls", "/proc/driver/nvidia/gpus") == "0000:01:00.0\n"


@pytest.mark.parametrize("kind", ["loopback", "namespace"])
def test_closing_leaves_nothing(tmp_path, kind):
    require_lab()
    require(kind == "loopback" or os.geteuid() == 0, "namespace hosts need root")

    def children():
        return {each.pid for each in live_processes() if each.parent == os.getpid()}

    before = children(), socket.if_nameindex()
    with Lab(tmp_path / "with space") as lab:
        host = getattr(lab, f"add_{kind}_host")("ws01")
        job = int(host.run("sh", "-c", DETACH))
        assert is_alive(job)
    assert not is_alive(job)
    assert (children(), socket.if_nameindex()) == before
