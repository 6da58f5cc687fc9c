"""The child process that calls NVML. It answers each line on standard input with one reading."""

import contextlib
import ctypes
import signal
import sys
from typing import Any, List, Optional

from .cuda import format_cuda
from .loader import Shipment
from .machine import Machine
from .wire import FrameWriter, Json

PR_SET_PDEATHSIG = 1
MIB = 1 << 20

# Errors that say something about the whole device or driver, not about one reading.
DEVICE_ERRORS = {15: "lost", 16: "reset-required"}
INIT_ERRORS = {9: "driver-not-loaded", 12: "no-library", 18: "version-mismatch"}


class Reader:
    """The one doorway to NVML. A reading that NVML cannot give is None."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._nvml = machine.nvml()
        self._initialised = False

    def read(self) -> Json:
        nvml = self._nvml
        try:
            if not self._initialised:
                nvml.nvmlInit()
                self._initialised = True
            count = nvml.nvmlDeviceGetCount()
            cuda = self._optional("nvmlSystemGetCudaDriverVersion")
            driver = self._optional("nvmlSystemGetDriverVersion")
        except nvml.NVMLError as error:
            return {"nvml": INIT_ERRORS.get(error.value, "failed"), "nvml_detail": str(error)}
        return {
            "nvml": "ok",
            "driver": driver,
            "cuda": format_cuda(cuda) if cuda else None,
            "gpus": [self._gpu(index) for index in range(count)],
        }

    def _gpu(self, index: int) -> Json:
        gpu: Json = {"index": index}
        try:
            handle = self._nvml.nvmlDeviceGetHandleByIndex(index)
            gpu["uuid"] = self._optional("nvmlDeviceGetUUID", handle)
            gpu["name"] = self._optional("nvmlDeviceGetName", handle)
            gpu.update(self._readings(handle))
        except self._nvml.NVMLError as error:
            gpu["error"] = DEVICE_ERRORS.get(error.value, str(error))
        return gpu

    def _readings(self, handle: Any) -> Json:
        nvml, get = self._nvml, self._optional
        rates = get("nvmlDeviceGetUtilizationRates", handle)
        # The first version of this call counts the driver's reserved memory as used.
        memory = get("nvmlDeviceGetMemoryInfo", handle, nvml.nvmlMemory_v2) or get(
            "nvmlDeviceGetMemoryInfo", handle
        )
        if memory is not None and not memory.total:
            memory = None
        return {
            "capability": get("nvmlDeviceGetCudaComputeCapability", handle),
            "utilization_pct": rates.gpu if rates else None,
            "memory_used_mib": memory.used // MIB if memory else None,
            "memory_total_mib": memory.total // MIB if memory else None,
            "temperature_c": self._temperature(handle),
            "power_w": _watts(get("nvmlDeviceGetPowerUsage", handle)),
            "power_limit_w": _watts(get("nvmlDeviceGetEnforcedPowerLimit", handle)),
            "sm_clock_mhz": get("nvmlDeviceGetClockInfo", handle, nvml.NVML_CLOCK_SM),
            "memory_clock_mhz": get("nvmlDeviceGetClockInfo", handle, nvml.NVML_CLOCK_MEM),
            "fan_pct": get("nvmlDeviceGetFanSpeed", handle),
            "processes": self._processes(handle),
        }

    def _temperature(self, handle: Any) -> Any:
        sensor = self._nvml.NVML_TEMPERATURE_GPU
        degrees = self._optional("nvmlDeviceGetTemperature", handle, sensor)
        if degrees is None:
            return self._optional("nvmlDeviceGetTemperatureV", handle, sensor)
        return degrees

    def _processes(self, handle: Any) -> Optional[List[Json]]:
        """List compute processes. A desktop's Xorg is not among them."""
        # pynvml's unsuffixed function is _v3, which drivers before R510 lack.
        for version in ("_v3", "_v2"):
            found = self._optional("nvmlDeviceGetComputeRunningProcesses" + version, handle)
            if found is not None:
                return [self._process(process) for process in found]
        return None

    def _process(self, process: Any) -> Json:
        user, command = self._machine.process_owner(process.pid)
        used = process.usedGpuMemory
        memory_mib = None if used is None else used // MIB
        return {"pid": process.pid, "user": user, "command": command, "memory_mib": memory_mib}

    def _optional(self, name: str, *arguments: Any) -> Any:
        function = getattr(self._nvml, name, None)
        try:
            return function(*arguments) if function else None
        except self._nvml.NVMLError as error:
            if error.value in DEVICE_ERRORS:
                raise
            return None


def _watts(milliwatts: Optional[int]) -> Optional[float]:
    return None if milliwatts is None else round(milliwatts / 1000, 1)


def main(shipment: Shipment) -> None:
    # A call that hangs never sees standard input close, so the kernel ends us with the probe.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    reader = Reader(shipment.machine())
    writer = FrameWriter(sys.stdout.buffer)
    with contextlib.suppress(BrokenPipeError):
        while sys.stdin.buffer.readline():
            writer.send(reader.read())
