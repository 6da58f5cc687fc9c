"""Reads the facts about a host that rarely change: system, driver, toolkits and network."""

import os
import re
import sys
import time

from ..common.claims import claimed_ports
from ..common.identity import machine_identity
from ..common.wire import Json
from ..machine import Machine, user_name
from ..slurm.installation import has_slurm, runs_slurmd
from ..system import cuda
from ..system.cpu import read_cpu
from ..system.ports import listening_ports


def read_facts(machine: Machine) -> Json:
    release = re.search(r'^PRETTY_NAME="?([^"\n]*)', machine.read("/etc/os-release"), re.MULTILINE)
    uptime = machine.read("/proc/uptime").split()
    connection = os.environ.get("SSH_CONNECTION", "").split()
    claimed = claimed_ports(machine.read("/proc/net/unix"))
    listening = listening_ports(machine.read)
    return {
        "monotonic": time.monotonic(),
        "hostname": machine.hostname(),
        "hostname_addresses": machine.hostname_addresses(),
        "machine": machine_identity(),
        "network_id": machine.network_id(),
        "login_address": connection[2] if len(connection) == 4 else None,
        "login_port": int(connection[3]) if len(connection) == 4 else None,
        "user": user_name(os.getuid()),
        **read_cpu(machine),
        "has_rdma": bool(machine.glob("/sys/class/infiniband/*")),
        "os": release.group(1) if release else None,
        "kernel": machine.read("/proc/sys/kernel/osrelease").strip() or None,
        "boot_id": machine.read("/proc/sys/kernel/random/boot_id").strip() or None,
        "python": sys.version.split()[0],
        "cores": len(re.findall(r"^cpu\d", machine.read("/proc/stat"), re.MULTILINE)) or None,
        "booted": round(time.time() - float(uptime[0])) if uptime else None,
        **read_driver(machine),
        "toolkits": cuda.list_toolkits(machine),
        "interfaces": machine.interfaces(),
        "ports_in_use": sorted(claimed | listening),
        "has_slurm": has_slurm(machine),
        "is_slurm_node": runs_slurmd(machine, listening),
    }


def read_driver(machine: Machine) -> Json:
    loader_path = os.environ.get("LD_LIBRARY_PATH", "")
    return {
        "driver_module": cuda.module_version(machine),
        "driver_library": cuda.library_version(machine, "libnvidia-ml", loader_path),
    }


class DriverWatch:
    """Detects a driver upgrade from the driver's files, since an open NVML does not notice one."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._link = cuda.find_library(
            machine, "libnvidia-ml", os.environ.get("LD_LIBRARY_PATH", "")
        )
        self._seen = self._fingerprint()

    def has_changed(self) -> bool:
        return self._fingerprint() != self._seen

    def _fingerprint(self) -> object:
        version = self._machine.read("/proc/driver/nvidia/version")
        return version, self._link and self._machine.stamp(self._link)
