"""The child process that calls NVML. It answers each line on standard input with one reading."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from typing import Any, Dict, List, Optional, Set

from ..common.wire import Json
from ..loader import CodeBundle, release_memory
from ..machine import Machine
from ..system.cuda import format_cuda, kernel_gpus
from ..system.kernel_log import Xids
from .answers import AnswerPacker
from .container_finder import ContainerFinder
from .nvml_calls import Calls
from .nvml_gpu import GpuReader
from .nvml_limits import HUNG_AFTER_S, KEEP_READING_S, SLOW_AFTER_S
from .process_meter import ProcessMeter

PR_SET_PDEATHSIG = 1
INIT_ERRORS = {9: "driver-not-loaded", 12: "no-library", 18: "version-mismatch"}
XID_EVENTS = 0x8
MAX_EVENTS_A_READING = 64
READ_WAIT_S = 0.4
CHECK_INTERVAL_S = 0.02  # How often a reading that is late is checked for a blocked GPU.
WAKING_S = 3.0  # Without persistence mode, each GPU takes seconds to give its first answer.


class LeftBehind(Exception):
    """Raised in a reading thread that was blocked so long that another thread took over."""


class NvmlReader:
    """Reads the GPUs in turn on one thread. If a GPU blocks it, a new thread reads the rest."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._nvml = machine.nvml()
        self._calls = Calls(self._nvml)
        self._containers = ContainerFinder(machine)
        self._meter = ProcessMeter(machine)
        self._is_open = False
        self._readers: List[GpuReader] = []
        self._last: Dict[int, Json] = {}
        self._asked_at: Dict[int, float] = {}
        self._unasked: Optional[Set[int]] = None  # Set while a reading is under way.
        self._lock = threading.Lock()
        self._generation = 0
        self._give_up_at: Optional[float] = None  # Set while a GPU is being read.
        self._events: Any = None
        self._listened_to: Set[int] = set()
        self._xids = Xids()

    def read(self) -> Json:
        nvml = self._nvml
        get = self._calls.get
        try:
            if not self._is_open:
                nvml.nvmlInit()
                self._is_open = True
                self._events = get("nvmlEventSetCreate")
            count = nvml.nvmlDeviceGetCount()
            cuda = get("nvmlSystemGetCudaDriverVersion")
            driver = get("nvmlSystemGetDriverVersion")
        except nvml.NVMLError as error:
            return {"nvml": INIT_ERRORS.get(error.value, "failed"), "nvml_detail": str(error)}
        if count != len(self._readers):
            self._readers = [
                GpuReader(self._calls, self._machine, n, self._containers, self._meter)
                for n in range(count)
            ]
        self._meter.begin_reading()
        gpus = self._with_names(self._read_gpus())
        if count > 1 and all(gpu.get("error") == "hung" for gpu in gpus):
            return {"nvml": "hung"}
        if self._events is not None:
            self._collect_xids(gpus)
        versions = {"driver": driver, "cuda": format_cuda(cuda) if cuda else None}
        return {"nvml": "ok", **versions, "gpus": gpus, "xids": self._xids.listed()}

    def give_up_waiting(self) -> bool:
        """Abandon the reading thread if a GPU blocks it, and say so. Call from another thread."""
        with self._lock:
            if self._give_up_at is None or time.monotonic() < self._give_up_at:
                return False
            self._give_up_at = None
            self._generation += 1
            return True

    def _read_gpus(self) -> List[Json]:
        """Ask each GPU once, also when the reading passes from one thread to the next."""
        indexes = range(len(self._readers))
        if self._unasked is None:
            self._unasked = set(indexes) - set(self._asked_at)
        signal.setitimer(signal.ITIMER_REAL, READ_WAIT_S, CHECK_INTERVAL_S)
        for index in sorted(self._unasked.intersection(indexes)):
            self._unasked.remove(index)
            self._ask(index)
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._unasked = None
        return [self._latest(index) for index in indexes]

    def _ask(self, index: int) -> None:
        generation = self._generation
        now = self._asked_at[index] = time.monotonic()
        self._give_up_at = now + (READ_WAIT_S if index in self._last else WAKING_S)
        self._last[index] = self._readers[index].read()
        with self._lock:
            del self._asked_at[index]
            if generation != self._generation:
                raise LeftBehind
            self._give_up_at = None

    def _latest(self, index: int) -> Json:
        """Return a GPU's newest reading. A slow GPU keeps its last one for a few seconds."""
        asked_at = self._asked_at.get(index)
        if asked_at is None and index in self._last:
            return self._last[index]
        waited_s = 0.0 if asked_at is None else time.monotonic() - asked_at
        identity = self._readers[index].identity
        last = self._last.get(index)
        if waited_s >= HUNG_AFTER_S:
            return dict(identity, error="hung")
        if last is not None and waited_s < SLOW_AFTER_S:
            return last
        readings = last if last is not None and waited_s < KEEP_READING_S else identity
        return dict(readings, waited_s=round(waited_s, 1))

    def _with_names(self, gpus: List[Json]) -> List[Json]:
        """Take the name of any GPU that has never answered NVML from the kernel module."""
        known = [] if all(gpu.get("name") for gpu in gpus) else kernel_gpus(self._machine)
        if len(known) != len(gpus):
            return gpus
        return [
            gpu if gpu.get("name") else {**gpu, **from_kernel}
            for gpu, from_kernel in zip(gpus, known)
        ]

    def _collect_xids(self, gpus: List[Json]) -> None:
        """Collect new Xid errors from NVML events, which needs no access to the kernel log."""
        get = self._calls.get
        healthy = {gpu["index"] for gpu in gpus if "error" not in gpu} - set(self._asked_at)
        with contextlib.suppress(self._nvml.NVMLError):
            for index in healthy - self._listened_to:
                self._listened_to.add(index)
                handle = self._readers[index].handle
                get("nvmlDeviceRegisterEvents", handle, XID_EVENTS, self._events)
            for _ in range(MAX_EVENTS_A_READING):
                event = get("nvmlEventSetWait_v2", self._events, 0)
                if event is None:
                    break
                for reader in self._readers:
                    bus = reader.identity["bus"]
                    if bus and _address(reader.handle) == _address(event.device):
                        self._xids.add(bus, event.eventData, time.time())


def _address(handle: Any) -> Any:
    return ctypes.cast(handle, ctypes.c_void_p).value


def _serve(reader: NvmlReader, packer: AnswerPacker, has_request: bool) -> None:
    try:
        while has_request or os.read(sys.stdin.fileno(), 1):
            reading = reader.read()
            has_request = False
            sys.stdout.buffer.write(packer.pack(reading))
            sys.stdout.buffer.flush()
    except LeftBehind:
        return
    except BaseException:  # noqa: BLE001 - the probe reports it as a crash
        os._exit(1)
    os._exit(0)  # Another thread may be stuck.


def main(bundle: CodeBundle) -> None:
    # A call that hangs never sees standard input close, so the kernel ends us with the probe.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    reader = NvmlReader(bundle.machine())
    packer = AnswerPacker()
    release_memory()
    # The first request may already be buffered, along with the code bundle.
    if sys.stdin.buffer.readline():
        while True:
            threading.Thread(target=_serve, args=(reader, packer, True), daemon=True).start()
            while signal.sigwait([signal.SIGALRM]) and not reader.give_up_waiting():
                pass
