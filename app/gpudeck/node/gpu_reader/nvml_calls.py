"""Guarded calls to NVML, including the process lists whose layout depends on the driver."""

import ctypes
import functools
from typing import Any, Dict, List, Optional, Tuple

# Errors that say something about the whole device or driver, not about one reading.
DEVICE_ERRORS = {15: "lost", 16: "reset-required"}
NOT_AVAILABLE = (1 << 64) - 1
COMPUTE = "nvmlDeviceGetComputeRunningProcesses"
GRAPHICS = "nvmlDeviceGetGraphicsRunningProcesses"
MPS_CLIENTS = "nvmlDeviceGetMPSComputeRunningProcesses"
MAX_PROCESSES = 512

Processes = List[Tuple[int, Optional[int]]]
"""Each pid, with its GPU memory in bytes if the driver knows it."""


class Calls:
    def __init__(self, nvml: Any) -> None:
        self.nvml = nvml
        self._listers: Dict[str, Tuple[Any, int]] = {}
        self._has_symbols = hasattr(nvml, "_nvmlGetFunctionPointer")
        self._symbol = functools.lru_cache(maxsize=None)(self._find_symbol)

    def get(self, name: str, *arguments: Any) -> Any:
        """Return None for a reading that NVML cannot give. Raise if the device is gone."""
        function = getattr(self.nvml, name, None)
        try:
            return function(*arguments) if function else None
        except self.nvml.NVMLError as error:
            if error.value in DEVICE_ERRORS:
                raise
            return None

    def number(self, name: str, *arguments: Any) -> Optional[int]:
        """Like `get`, for a function that puts one unsigned number into its last argument.

        It goes straight to the library's function, which saves an exception for each reading that
        a card does not support.
        """
        function = self._symbol(name)
        if function is None:
            return None if self._has_symbols else self.get(name, *arguments)
        answer = ctypes.c_uint64()  # The hosts that NVML runs on are little-endian.
        status = function(*arguments, ctypes.byref(answer))
        if status in DEVICE_ERRORS:
            raise self.nvml.NVMLError(status)
        return None if status else answer.value

    def processes(self, handle: Any, records: Any, kind: str) -> Optional[Processes]:
        """List the processes of one kind: `COMPUTE`, `GRAPHICS` or `MPS_CLIENTS`.

        Every version of the record starts with a 32-bit pid, padding, and a 64-bit byte count.
        """
        if kind not in self._listers:
            self._listers[kind] = self._find_lister(kind)
        function, words = self._listers[kind]
        if function is None:
            found = self.get(kind + "_v3", handle)
            return found and [(process.pid, process.usedGpuMemory) for process in found]
        count = ctypes.c_uint(MAX_PROCESSES)
        if function(handle, ctypes.byref(count), records):
            return None
        if not count.value:
            return []
        pairs = (records[n * words : n * words + 2] for n in range(count.value))
        return [(pid & 0xFFFFFFFF, None if used == NOT_AVAILABLE else used) for pid, used in pairs]

    def _find_lister(self, kind: str) -> Tuple[Any, int]:
        """Return the library's newest function, and the 64-bit words in its record."""
        # Early R535 drivers, and only they, have the first of these without the second.
        is_early_r535 = self._symbol("nvmlDeviceGetConfComputeMemSizeInfo") and not self._symbol(
            "nvmlDeviceGetRunningProcessDetailList"
        )
        for version, words in (("_v3", 4 if is_early_r535 else 3), ("_v2", 3), ("", 2)):
            if self._symbol(kind + version):
                return self._symbol(kind + version), words
        return None, 0

    def _find_symbol(self, name: str) -> Any:
        return self.get("_nvmlGetFunctionPointer", name)


def room_for_processes() -> Any:
    return (ctypes.c_uint64 * (4 * MAX_PROCESSES))()
