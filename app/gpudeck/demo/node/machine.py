"""A workstation that exists as a folder of files and a description."""

import math
import time
from typing import Any, List, Optional, Tuple

from gpudeck.demo.node.nvml import SimulatedNvml, wobble
from gpudeck.node.common.processes import ProcessId
from gpudeck.node.common.wire import Json
from gpudeck.node.inspector.in_job_call import InJobCall
from gpudeck.node.machine import READ_LIMIT, Machine, ProcessLoad

GIB = 1 << 30
STALL_CYCLE_S = 150


class SimulatedMachine(Machine):
    """A simulated host. Fixed files are under `root`. Ports are real, since jobs use them."""

    def __init__(self, root: str, host: Json) -> None:
        super().__init__(root)
        self._host = host
        self._nvml = SimulatedNvml(host, root)

    def read(self, path: str, limit: int = READ_LIMIT) -> str:
        self._stall_if_due()
        if path == "/proc/net/dev":
            return self._traffic()
        if path == "/proc/stat":
            return self._cpu()
        if path == "/proc/meminfo":
            total = self._host["memory_gib"] << 20
            free = total * (0.93 - 0.4 * self._load() + 0.01 * wobble(0))
            return f"MemTotal: {total} kB\nMemAvailable: {free:.0f} kB\n"
        return Machine().read(path) if path.startswith("/proc/net/") else super().read(path, limit)

    def poll(self, path: str, limit: int = READ_LIMIT) -> str:
        return self.read(path, limit)

    def disk_bytes(self, mount: str) -> Tuple[int, int]:
        total_gib, free_gib = (930, 610) if mount == "/" else (7400, self._host["data_free_gib"])
        return total_gib * GIB, free_gib * GIB

    def disk_state(self, mount: str) -> Json:
        return {}

    def program_path(self) -> str:
        return "/usr/local/cuda/bin"

    def output(self, argv: List[str]) -> str:
        """Simulate a program: its output is the text of the files that its arguments name."""
        return "".join(self.read(word) for word in argv if word.startswith("/"))

    def send_signal(self, pid: int, number: int) -> None:
        """Refuse to signal a simulated user's process. Jobs launched here get the real signal."""
        if self._nvml.tenant_with(pid):
            raise PermissionError
        super().send_signal(pid, number)

    def sudo(self, argv: List[str], password: Optional[str]) -> str:
        self._nvml.evict(int(argv[-1]))
        return ""

    def interfaces(self) -> List[Json]:
        interfaces: List[Json] = self._host["interfaces"]
        return interfaces

    def hostname(self) -> str:
        return str(self._host["name"])

    def hostname_addresses(self) -> List[str]:
        return [self._host["name_address"]]

    def network_id(self) -> str:
        return self.hostname()

    def process_owner(self, pid: int) -> Tuple[Optional[str], Optional[str]]:
        tenant = self._nvml.tenant_with(pid)
        return (tenant["user"], tenant["command"]) if tenant else Machine().process_owner(pid)

    def process_start(self, pid: int) -> Optional[int]:
        return pid if self._nvml.tenant_with(pid) else super().process_start(pid)

    def process_load(self, process: ProcessId) -> Optional[ProcessLoad]:
        tenant = self._nvml.tenant_with(process.pid)
        if tenant is None:
            return super().process_load(process)
        days = 3 + self._host["number"] % 4 if not tenant["load"] else self._host["number"] % 7 / 4
        running_s = time.time() - self._host["since"] + 86400 * days + 9000
        cpu_s = tenant["load"] * (2.5 * running_s + wobble(process.pid))
        return ProcessLoad(running_s, cpu_s, int((2 + 11 * tenant["load"]) * GIB))

    def ssh_program(self) -> str:
        return "false"  # A real machine may have a simulated one's name.

    def nvml(self) -> Any:
        return self._nvml

    def start_cuda(self, call: InJobCall) -> Json:
        return self._nvml.start_cuda(call.variables.get("CUDA_VISIBLE_DEVICES", ""))

    def _load(self) -> float:
        gpus = self._host["gpus"]
        return sum(bool(gpu["tenant"]) for gpu in gpus) / max(1, len(gpus))

    def _cpu(self) -> str:
        seconds = time.time() - self._host["since"]
        busy = 1000 * ((0.04 + 0.5 * self._load()) * seconds + 0.05 * math.sin(seconds / 3) + 1)
        cores = "".join(f"cpu{core} 0\n" for core in range(self._host["cores"]))
        return f"cpu {busy:.0f} 0 0 {1000 * (seconds + 2) - busy:.0f} 0\n{cores}"

    def _traffic(self) -> str:
        seconds = time.time() - self._host["since"]
        moved = (2e4 + 9e7 * self._load()) * (seconds + math.sin(seconds / 4))
        counts = {each["name"]: moved if each["default_route"] else 0 for each in self.interfaces()}
        return "\n\n" + "".join(f"{n}: {b:.0f}{' 0' * 7} {b / 8:.0f}\n" for n, b in counts.items())

    def _stall_if_due(self) -> None:
        """A flaky host freezes for the second half of each cycle, as one with a bad cable would."""
        phase = (time.time() - self._host["since"]) % STALL_CYCLE_S
        if self._host["flaky"] and phase > STALL_CYCLE_S / 2:
            time.sleep(STALL_CYCLE_S - phase)
