"""The part of pynvml's interface that the probe uses, over made-up GPUs."""

import math
import os
import time
from types import SimpleNamespace
from typing import Any, List, Optional

from gpudeck.node.common.claims import is_claimed
from gpudeck.node.common.processes import TAG_VARIABLE
from gpudeck.node.common.wire import Json
from gpudeck.node.machine import Machine

MIB = 1 << 20
LIBRARY_NOT_FOUND = 12
GPU_IS_LOST = 15
VERSION_MISMATCH = 18
NO_DEVICE = 100
TOO_HOT = 0x20


def wobble(seed: int) -> float:
    """A smooth, irregular signal between -1 and 1."""
    now = time.time()
    return (math.sin(now / 2.3 + seed * 1.7) + math.sin(now / 7.1 + seed * 4.1)) / 2


class SimulatedNvml:
    """A stand-in for pynvml. A device's handle is the dict that describes it."""

    nvmlMemory_v2 = NVML_TEMPERATURE_GPU = NVML_CLOCK_SM = 0
    NVML_CLOCK_MEM = 1

    class NVMLError(Exception):
        def __init__(self, value: int) -> None:
            super().__init__(f"NVML error {value}")
            self.value = value

    def __init__(self, host: Json, root: str) -> None:
        self._host = host
        self._root = root

    def evict(self, pid: int) -> None:
        """End a simulated user's process. A file records it, as another process reads the GPUs."""
        os.makedirs(f"{self._root}/ended/{pid}", exist_ok=True)

    def tenant_with(self, pid: int) -> Optional[Json]:
        tenants = filter(None, map(self._tenant_of, self._host["gpus"]))
        return next((tenant for tenant in tenants if tenant["pid"] == pid), None)

    def start_cuda(self, visible: str) -> Json:
        """Return what initialising CUDA would report to a job that is given these GPUs."""
        gpus = [gpu for gpu in self._host["gpus"] if not gpu["lost"]]
        names = {*map(str, range(len(gpus))), *(gpu["uuid"] for gpu in gpus)}
        devices = len(names.intersection(visible.split(",")))
        if not devices:
            return {"state": "failed", "code": NO_DEVICE}
        return {"state": "ok", "devices": devices}

    def nvmlInit(self) -> None:
        if not self._host["gpus"]:
            raise self.NVMLError(LIBRARY_NOT_FOUND)
        if self._host["library"] != self._host["driver"]:
            raise self.NVMLError(VERSION_MISMATCH)

    def nvmlSystemGetDriverVersion(self) -> Any:
        return self._host["driver"]

    def nvmlSystemGetCudaDriverVersion(self) -> Any:
        return self._host["cuda"]

    def nvmlDeviceGetCount(self) -> int:
        return len(self._host["gpus"])

    def nvmlDeviceGetHandleByIndex(self, index: int) -> Json:
        gpu = self._host["gpus"][index]
        if gpu["lost"]:
            raise self.NVMLError(GPU_IS_LOST)
        tenant = self._tenant_of(gpu) or self._job_on(gpu, index)
        load = (
            min(1.0, tenant["load"] * (1 + 0.06 * wobble(index + tenant["pid"]))) if tenant else 0
        )
        return dict(gpu, tenant=tenant, load=load, index=index)

    def nvmlDeviceGetUUID(self, gpu: Json) -> Any:
        return gpu["uuid"]

    def nvmlDeviceGetName(self, gpu: Json) -> Any:
        return gpu["name"]

    def nvmlDeviceGetCudaComputeCapability(self, gpu: Json) -> Any:
        return gpu["capability"]

    def nvmlDeviceGetUtilizationRates(self, gpu: Json) -> SimpleNamespace:
        return SimpleNamespace(gpu=round(100 * gpu["load"]))

    def nvmlDeviceGetMemoryInfo(self, gpu: Json, version: int = 0) -> SimpleNamespace:
        return SimpleNamespace(used=self._used_bytes(gpu), total=gpu["memory_mib"] * MIB)

    def nvmlDeviceGetTemperature(self, gpu: Json, sensor: int) -> Any:
        return round(31 + gpu["index"] + (84 if gpu["hot"] else 44) * gpu["load"])

    def nvmlDeviceGetCurrentClocksEventReasons(self, gpu: Json) -> int:
        return TOO_HOT if gpu["hot"] else 0

    def nvmlDeviceGetPciInfo(self, gpu: Json) -> SimpleNamespace:
        return SimpleNamespace(domain=0, bus=gpu["index"] + 1, device=0)

    def nvmlDeviceGetMaxClockInfo(self, gpu: Json, clock: int) -> int:
        return 2505

    def nvmlDeviceGetPowerUsage(self, gpu: Json) -> Any:
        return 1000 * gpu["watts"] * (0.06 + 0.9 * gpu["load"])

    def nvmlDeviceGetEnforcedPowerLimit(self, gpu: Json) -> Any:
        return 1000 * gpu["watts"]

    def nvmlDeviceGetClockInfo(self, gpu: Json, clock: int) -> int:
        if not gpu["tenant"]:
            return 405 if clock == self.NVML_CLOCK_MEM else 210
        if clock == self.NVML_CLOCK_MEM:
            return 10001
        return 1710 if gpu["hot"] else 2505

    def nvmlDeviceGetFanSpeed(self, gpu: Json) -> Any:
        return 100 if gpu["hot"] else round(30 + 45 * gpu["load"])

    def nvmlDeviceGetComputeRunningProcesses_v3(self, gpu: Json) -> List[SimpleNamespace]:
        if not gpu["tenant"]:
            return []
        return [SimpleNamespace(pid=gpu["tenant"]["pid"], usedGpuMemory=self._used_bytes(gpu))]

    def _tenant_of(self, gpu: Json) -> Optional[Json]:
        tenant: Optional[Json] = gpu["tenant"]
        return None if tenant and os.path.exists(f"{self._root}/ended/{tenant['pid']}") else tenant

    def _used_bytes(self, gpu: Json) -> int:
        return int(gpu["memory_mib"] * gpu["tenant"]["memory"] * MIB) if gpu["tenant"] else 0

    def _job_on(self, gpu: Json, index: int) -> Optional[Json]:
        """Return a tenant for the job launched in this lab that has claimed the GPU, if any."""
        if not is_claimed("GPU", gpu["uuid"]):
            return None
        home = "\0HOME=" + os.environ["HOME"] + "\0"
        for pid in filter(str.isdigit, os.listdir("/proc")):
            variables = "\0" + Machine().read(f"/proc/{pid}/environ")
            visible = variables.partition("\0CUDA_VISIBLE_DEVICES=")[2].partition("\0")[0]
            has_gpu = not {gpu["uuid"], str(index)}.isdisjoint(visible.split(","))
            if has_gpu and home in variables and TAG_VARIABLE in variables:
                return {"pid": int(pid), "load": 0.95 - self._host["number"] / 25, "memory": 0.6}
        return None
