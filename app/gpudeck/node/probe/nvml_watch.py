"""Runs the GPU reader as a child process, and reports when it is slow, hangs or crashes."""

import contextlib
import os
import select
import subprocess
import time
from typing import NamedTuple, Optional

from ..common.changes import apply_changes
from ..common.wire import Json
from ..gpu_reader.answers import unpack_answer
from ..gpu_reader.nvml_limits import HUNG_AFTER_S, KEEP_READING_S, SLOW_AFTER_S, start_limit_s
from ..loader import CodeBundle, release_memory
from ..machine import Machine
from ..system.cuda import kernel_gpus

RESTART_AFTER_CRASH_S = 5.0
RESTART_AFTER_ERROR_S = 60.0


class NvmlReading(NamedTuple):
    """One answer from the GPU reader. `values` are NVML's part of a sample.

    While successive readings have the same object as their `values`, it is updated in place, and
    `changes` say how. `waited_s` is set while NVML is slow to answer.
    """

    state: str
    values: Json
    changes: Json
    waited_s: Optional[float] = None


class NvmlWatch:
    """Manages the GPU reader. Call `read` from one lasting thread: the child dies with it."""

    def __init__(self, bundle: CodeBundle, machine: Machine) -> None:
        self._bundle = bundle
        self._machine = machine
        self._child: Optional[subprocess.Popen[bytes]] = None
        self._values: Json = {"nvml": "pending"}
        self._changes: Json = {}
        self._buffer = b""
        self._asked_at = self._answered_at = self._started_at = self._restart_at = 0.0
        self._deadline: Optional[float] = None  # Set while a request is unanswered.

    def read(self, wait_s: float) -> NvmlReading:
        """Return the newest reading, waiting at most `wait_s` for it."""
        self._changes = {}
        try:
            if self._child is not None or self._start():
                self._exchange(wait_s)
        except (OSError, EOFError):
            self._give_up("crashed")
        waited_s = time.monotonic() - self._asked_at
        is_slow = self._deadline is not None and waited_s >= SLOW_AFTER_S
        state = self._values["nvml"]
        if not is_slow or state not in ("ok", "pending"):
            return NvmlReading(state, self._values, self._changes)
        if state == "ok" and waited_s >= KEEP_READING_S:
            return NvmlReading("slow", {"nvml": "slow"}, {}, round(waited_s, 1))
        return NvmlReading(state, self._values, self._changes, round(waited_s, 1))

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            with contextlib.suppress(subprocess.TimeoutExpired, OSError):
                self._child.communicate(timeout=0.2)

    def _start(self) -> bool:
        if time.monotonic() < self._restart_at:
            return False
        self._child = subprocess.Popen(
            self._bundle.command("gpudeck-nvml"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._child.stdin is not None
        self._child.stdin.write(self._bundle.as_input())
        self._child.stdin.flush()
        self._started_at = time.monotonic()
        self._buffer = b""
        self._deadline = None
        return True

    def _exchange(self, wait_s: float) -> None:
        assert self._child and self._child.stdin and self._child.stdout
        if self._deadline is None:
            os.write(self._child.stdin.fileno(), b"\n")
            starting = self._answered_at < self._started_at
            self._asked_at = time.monotonic()
            limit_s = start_limit_s(len(kernel_gpus(self._machine))) if starting else HUNG_AFTER_S
            self._deadline = self._asked_at + limit_s
        answer = self._receive(self._child.stdout.fileno(), time.monotonic() + wait_s)
        if answer is not None:
            self._accept(answer)
        elif time.monotonic() > self._deadline:
            self._give_up("hung")

    def _receive(self, descriptor: int, until: float) -> Optional[Json]:
        while select.select([descriptor], [], [], max(0.0, until - time.monotonic()))[0]:
            chunk = os.read(descriptor, 1 << 16)
            if not chunk:
                raise EOFError
            self._buffer += chunk
            answer = unpack_answer(self._buffer)
            if answer is not None:
                self._buffer = b""
                return answer
        return None

    def _accept(self, answer: Json) -> None:
        if "whole" in answer:
            self._values = answer["whole"]
        else:
            self._changes = answer["changes"]
            apply_changes(self._values, self._changes)
        if self._answered_at < self._started_at:
            release_memory()  # Starting the child decompressed the sources.
        self._answered_at = time.monotonic()
        self._deadline = None
        # A process loads the library once, so only a new one notices a repaired driver.
        # One that waits for hung GPUs is kept: a new one would report them as only slow again.
        library_failed = self._values["nvml"] not in ("ok", "no-library", "hung")
        if library_failed and self._answered_at - self._started_at > RESTART_AFTER_ERROR_S:
            self._drop_child()

    def _give_up(self, state: str) -> None:
        self._drop_child()
        self._values = {"nvml": state}
        self._restart_at = time.monotonic() + RESTART_AFTER_CRASH_S

    def _drop_child(self) -> None:
        self.close()
        self._child = None
