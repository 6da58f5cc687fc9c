"""Reads the slow health facts: kernel log, PCI bus, driver files, CUDA software and mounts.

A part that fails or hangs does not hold up the others.
"""

import os
import re
import time
from typing import Dict, List, Optional

from ..common.wire import Json
from ..machine import Machine
from ..system.blocking_call import BlockingCall, wait_for
from ..system.kernel_log import KernelLog
from ..system.kernels import Kernels, list_pci_gpus
from ..system.mounts import HUNG_AFTER_S, Mounts
from ..system.packages import Upgrades, find_upgrade
from ..system.software import Software
from ..system.wakeup import Wakeup
from .facts import read_driver

INTERVAL_S = 45.0
WAIT_S = 1.0
FIRST_WAIT_S = 4.0
GIVE_UP_S = 20.0
FIRST_PERSON = 1000
NOTABLE_MIB = 200
CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/run/systemd/container")


class VitalsReader:
    def __init__(self, machine: Machine, mounts: Mounts) -> None:
        self._machine = machine
        self._mounts = mounts
        self._kernels = Kernels(machine)
        self._upgrades = Upgrades(machine)
        self._kernel_log = KernelLog(machine)
        self._log = BlockingCall(self._kernel_log.read)
        self._is_settled = False
        self._parts = {
            "the kernel log": self._log,
            "the PCI bus": BlockingCall(self._pci),
            "the driver's files": BlockingCall(self._driver),
            "the CUDA software": BlockingCall(Software(machine).read),
        }
        self._due = 0.0

    def read(self, everything: bool) -> Optional[Json]:
        """Read the kernel log, and the other parts if they are due or `everything` is set.

        Return None if nothing can have changed.
        """
        is_first = not self._due
        calls = [self._log]
        is_due = everything or time.monotonic() >= self._due
        if self._is_settled and not is_due and not self._kernel_log.has_news():
            return None
        if is_due:
            self._due = time.monotonic() + INTERVAL_S
            calls = list(self._parts.values())
            self._mounts.ask(WAIT_S)
        for call in calls:
            call.start()
        wait_for(calls, FIRST_WAIT_S if is_first else WAIT_S)
        self._mounts.wait(HUNG_AFTER_S + 0.01 if is_first else 0.0)
        is_waiting = any(call.waited_s for call in self._parts.values())
        self._is_settled = not (is_waiting or self._machine.is_avoiding)
        vitals: Json = {"mounts": self._mounts.report(), "failures": {}}
        for name, call in self._parts.items():
            try:
                result = call.result() if call.waited_s < GIVE_UP_S else None
            except Exception as error:  # noqa: BLE001 - reported to the desktop
                vitals["failures"][name] = repr(error)
                continue
            if result is None:
                vitals["failures"][name] = "no answer came in time"
            vitals.update(result or {})
        return vitals

    def wait(self, wakeup: Wakeup) -> bool:
        """Like `wakeup.wait`, until `read` may have something new."""
        limit_s = self._due - time.monotonic() if self._is_settled else 0.0
        return self._kernel_log.wait(wakeup, limit_s)

    def _pci(self) -> Json:
        machine = self._machine
        return {
            "pci_gpus": list_pci_gpus(machine),
            "sees_pci": bool(machine.glob("/sys/bus/pci/devices/*")),
            "in_container": any(map(machine.stamp, CONTAINER_MARKS)),
        }

    def _driver(self) -> Json:
        machine = self._machine
        driver = read_driver(self._machine)
        report = self._kernels.read()
        loaded = driver["driver_module"]
        library = driver["driver_library"]
        on_disk = (report["running_kernel"] or {}).get("module")
        newer = next((each for each in (library, on_disk) if each and each != loaded), None)
        if loaded and newer:
            report.update(upgrade=find_upgrade(machine, newer), occupants=list_occupants(machine))
            # Every CUDA program holds this module, and anyone may read how often it is held.
            holders = machine.read("/sys/module/nvidia_uvm/refcnt").strip()
            report["has_cuda_programs"] = holders.isdigit() and int(holders) > 0
        return dict(report, auto_upgrades=self._upgrades.read() if library else None)


def list_occupants(machine: Machine) -> List[Json]:
    """List each user's largest process. Without NVML, only root can see who holds a GPU."""
    largest: Dict[str, Json] = {}
    for path in machine.glob("/proc/[0-9]*"):
        status = machine.read(path + "/status")
        uid = re.search(r"\nUid:\s+(\d+)", status)
        rss = re.search(r"\nVmRSS:\s+(\d+)", status)
        if uid and rss and int(uid.group(1)) >= FIRST_PERSON:
            size_mib = int(rss.group(1)) >> 10
            if size_mib >= largest.get(uid.group(1), {}).get("memory_mib", NOTABLE_MIB):
                pid = int(os.path.basename(path))
                user, command = machine.process_owner(pid)
                found = {"pid": pid, "user": user, "command": command, "memory_mib": size_mib}
                largest[uid.group(1)] = found
    return sorted(largest.values(), key=lambda each: -each["memory_mib"])[:20]
