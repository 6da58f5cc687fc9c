"""Reads one GPU through NVML. A reading that NVML cannot give is left out."""

import re
import time
from collections import deque
from typing import Any, Deque, Dict, List, Optional

from ..common.claims import is_claimed
from ..common.processes import ProcessId, run_of
from ..common.wire import Json
from ..machine import COMMAND_LIMIT, Machine, read_memory
from ..system.cuda import short_bus
from .container_finder import ContainerFinder
from .nvml_calls import COMPUTE, DEVICE_ERRORS, GRAPHICS, MPS_CLIENTS, Calls, room_for_processes
from .process_meter import ProcessMeter

MIB = 1 << 20
CONDITION_LIFE_S = 2.5
NATURE_LIFE_S = 20.0
LOADED_PCT = 50
UNCORRECTED = 1
SINCE_DRIVER_LOAD = 0
NO_PERMISSION = 4
COMPUTE_PROHIBITED = 2
MPS_SERVER = "nvidia-cuda-mps-server"
SHARES_HOST_MEMORY = re.compile(r"\b(GB10|Thor|Orin|Tegra)\b")


class GpuReader:
    """Reads one GPU: usage each time, condition every few seconds, fixed properties rarely."""

    def __init__(
        self,
        calls: Calls,
        machine: Machine,
        index: int,
        containers: ContainerFinder,
        meter: ProcessMeter,
    ) -> None:
        self._nvml = calls.nvml
        self._get = calls.get
        self._number = calls.number
        self._calls = calls
        self._machine = machine
        self._containers = containers
        self._meter = meter
        self._properties: Json = {"index": index}
        self._condition: Json = {}
        self._properties_expire = self._condition_expires = 0.0
        self._loaded_widths: Deque[int] = deque(maxlen=3)
        self._owners: Dict[int, Json] = {}
        self._records = room_for_processes()
        self.handle: Any = None

    @property
    def identity(self) -> Json:
        return {key: self._properties.get(key) for key in ("index", "uuid", "name", "bus")}

    def read(self) -> Json:
        now = time.monotonic()
        try:
            self.handle = handle = self._nvml.nvmlDeviceGetHandleByIndex(self._properties["index"])
            if now >= self._properties_expire:
                self._properties = _without_none(self._read_properties(handle))
                self._owners = {}
                self._properties_expire = now + NATURE_LIFE_S
            gpu = self._readings(handle)
            is_newly_loaded = (
                gpu.get("utilization_pct", 0) >= LOADED_PCT and not self._loaded_widths
            )
            if now >= self._condition_expires or is_newly_loaded:
                self._condition = _without_none(self._read_condition(handle, gpu))
                self._condition_expires = now + CONDITION_LIFE_S
            gpu.update(self._properties)
            gpu.update(self._condition)
            if gpu.get("mig"):
                gpu.update(self._sum_slices(handle, gpu))
        except self._nvml.NVMLError as error:
            self._properties_expire = 0.0
            names = {**DEVICE_ERRORS, NO_PERMISSION: "forbidden"}
            return dict(self.identity, error=names.get(error.value, str(error)))
        return _with_claim(gpu)

    def _read_properties(self, handle: Any) -> Json:
        get = self._get
        pci = get("nvmlDeviceGetPciInfo", handle)
        return {
            "index": self._properties["index"],
            "uuid": get("nvmlDeviceGetUUID", handle),
            "name": get("nvmlDeviceGetName", handle),
            "bus": short_bus(f"{pci.domain:x}:{pci.bus:02x}:{pci.device:02x}") if pci else None,
            "capability": get("nvmlDeviceGetCudaComputeCapability", handle),
            "mig": bool((get("nvmlDeviceGetMigMode", handle) or [0])[0]) or None,
            "max_sm_clock_mhz": get("nvmlDeviceGetMaxClockInfo", handle, self._nvml.NVML_CLOCK_SM),
            "pcie_max_width": get("nvmlDeviceGetMaxPcieLinkWidth", handle),
            "power_limit_w": _watts(get("nvmlDeviceGetEnforcedPowerLimit", handle)),
            "persistence_mode": _flag(get("nvmlDeviceGetPersistenceMode", handle)),
            "display_active": _flag(get("nvmlDeviceGetDisplayActive", handle)),
        }

    def _read_condition(self, handle: Any, readings: Json) -> Json:
        nvml = self._nvml
        number = self._number
        rows = self._get("nvmlDeviceGetRemappedRows", handle)
        throttle = number("nvmlDeviceGetCurrentClocksEventReasons", handle)
        if throttle is None:
            throttle = number("nvmlDeviceGetCurrentClocksThrottleReasons", handle)
        width = number("nvmlDeviceGetCurrPcieLinkWidth", handle)
        # Cards before Ampere retire whole pages, and remap no rows.
        pending = rows[2] if rows else number("nvmlDeviceGetRetiredPagesPendingStatus", handle)
        # Utilisation is a recent average, so the link may be idle again: keep several widths.
        if readings.get("utilization_pct", 0) >= LOADED_PCT:
            self._loaded_widths.append(width or 0)
        return {
            "sm_clock_mhz": number("nvmlDeviceGetClockInfo", handle, nvml.NVML_CLOCK_SM),
            "memory_clock_mhz": number("nvmlDeviceGetClockInfo", handle, nvml.NVML_CLOCK_MEM),
            "fan_pct": number("nvmlDeviceGetFanSpeed", handle),
            "throttle_bits": throttle,
            "pcie_width": width,
            "pcie_loaded_width": max(self._loaded_widths, default=0) or None,
            "ecc_uncorrected": number(
                "nvmlDeviceGetTotalEccErrors", handle, UNCORRECTED, SINCE_DRIVER_LOAD
            ),
            "remapped_rows": rows[0] + rows[1] if rows else None,
            "remap_pending": _flag(pending),
            "prohibited": number("nvmlDeviceGetComputeMode", handle) == COMPUTE_PROHIBITED or None,
            "remap_failed": bool(rows[3]) if rows else None,
        }

    def _readings(self, handle: Any) -> Json:
        rates = self._get("nvmlDeviceGetUtilizationRates", handle)
        sensor = self._nvml.NVML_TEMPERATURE_GPU
        temperature = self._number("nvmlDeviceGetTemperature", handle, sensor)
        if temperature is None:
            temperature = self._get("nvmlDeviceGetTemperatureV", handle, sensor)
        milliwatts = self._number("nvmlDeviceGetPowerUsage", handle)
        graphics = self._list_processes(handle, GRAPHICS)
        readings = self._read_usage(handle, self._properties.get("name"))
        if rates is not None:
            readings["utilization_pct"] = rates.gpu
        if temperature is not None:
            readings["temperature_c"] = temperature
        if milliwatts is not None:
            readings["power_w"] = _watts(milliwatts)
        if graphics:
            readings["graphics"] = graphics
        return readings

    def _read_usage(self, handle: Any, name: Optional[str]) -> Json:
        """The memory and processes of a GPU, or of a MIG slice."""
        # The first version of this call counts the driver's reserved memory as used.
        memory = self._get("nvmlDeviceGetMemoryInfo", handle, self._nvml.nvmlMemory_v2)
        memory = memory or self._get("nvmlDeviceGetMemoryInfo", handle)
        processes = self._compute_processes(handle)
        usage: Json = {} if processes is None else {"processes": processes}
        total = memory and memory.total
        if total:
            usage["memory_used_mib"] = memory.used // MIB
            usage["memory_total_mib"] = total // MIB
        elif memory or SHARES_HOST_MEMORY.search(name or ""):
            usage.update(read_memory(self._machine), unified_memory=True)
        return usage

    def _sum_slices(self, handle: Any, gpu: Json) -> Json:
        """Add up the MIG slices, since only root may read the whole GPU's memory and processes."""
        slots = range(self._get("nvmlDeviceGetMaxMigDeviceCount", handle) or 0)
        handles = (self._get("nvmlDeviceGetMigDeviceHandleByIndex", handle, n) for n in slots)
        slices = [self._read_slice(each) for each in handles if each is not None]
        whole: Json = {"slices": slices}
        # The slices of one GPU instance each report the memory that they share.
        instances = {each.get("gpu_instance", each.get("uuid")): each for each in slices}.values()
        for key, parts in (
            ("memory_used_mib", instances),
            ("memory_total_mib", instances),
            ("processes", slices),
        ):
            values: List[Any] = [each.get(key) for each in parts]
            if key not in gpu and values and None not in values:
                whole[key] = sum(values[1:], values[0])
        return whole

    def _read_slice(self, handle: Any) -> Json:
        readings = {
            "uuid": self._get("nvmlDeviceGetUUID", handle),
            "name": self._get("nvmlDeviceGetName", handle),
            "gpu_instance": self._get("nvmlDeviceGetGpuInstanceId", handle),
            **self._read_usage(handle, None),
        }
        return _with_claim(_without_none(readings))

    def _compute_processes(self, handle: Any) -> Optional[List[Json]]:
        """List the compute processes, including MPS clients, which NVML lists separately."""
        processes = self._list_processes(handle, COMPUTE)
        if processes and any(MPS_SERVER in each.get("command", "") for each in processes):
            pids = {each["pid"] for each in processes}
            clients = self._list_processes(handle, MPS_CLIENTS) or []
            processes += [each for each in clients if each["pid"] not in pids]
        return processes

    def _list_processes(self, handle: Any, kind: str) -> Optional[List[Json]]:
        found = self._calls.processes(handle, self._records, kind)
        return None if found is None else [self._process(*each) for each in found]

    def _process(self, pid: int, used: Optional[int]) -> Json:
        if pid not in self._owners:
            user, command = self._machine.process_owner(pid)
            started = self._machine.process_start(pid)
            run = None if started is None else run_of(ProcessId(pid, started))
            owner = {"pid": pid, "started": started, "run": run, "user": user, "command": command}
            container = self._containers.find(pid, started)
            if len(command or "") >= COMMAND_LIMIT:
                owner["command_is_cut"] = True
            self._owners[pid] = _without_none(dict(owner, container=container))
        process: Json = dict(self._owners[pid], memory_mib=None if used is None else used // MIB)
        if "container" in process:  # A copy, so that a name that comes late is seen as a change.
            process["container"] = dict(process["container"])
        if "started" in process:
            process.update(self._meter.figures(ProcessId(pid, process["started"])))
        return process


def _without_none(readings: Json) -> Json:
    return {key: value for key, value in readings.items() if value is not None}


def _with_claim(device: Json) -> Json:
    return dict(device, claimed=True) if is_claimed("GPU", device.get("uuid") or "") else device


def _flag(number: Optional[int]) -> Optional[bool]:
    return None if number is None else bool(number)


def _watts(milliwatts: Optional[int]) -> Optional[float]:
    return None if milliwatts is None else round(milliwatts / 1000, 2)
