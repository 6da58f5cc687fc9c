"""The probe: streams a sample a second and answers requests, until the desktop goes away."""

import contextlib
import os
import sys
import threading
import time
from typing import Any, Callable, Dict

from ..common.wire import FrameWriter, Json, RequestError, decode, error_reply
from ..loader import CodeBundle, release_memory
from ..system.kernel_log import KernelLog
from ..system.mounts import Mounts
from ..system.wakeup import Wakeup
from .facts import DriverWatch, read_facts
from .nvml_watch import NvmlWatch
from .requests import Methods, Requests
from .sample_frames import SampleFrames
from .sampler import Sampler
from .vitals import VitalsReader

SAMPLE_INTERVAL_S = 1.0
# Samples are taken on a beat of the clock. Those of many hosts then reach the desktop together,
# which costs it a fifth less than waking for each.
BEAT_S = 0.25
NVML_WAIT_S = 0.8
FACTS_INTERVAL_S = 45.0
GLANCE_INTERVAL_S = 2.0
MOUNT_WAIT_S = 0.5
# A connection that drops without a word leaves standard input open; the desktop's pings stop.
SILENCE_LIMIT_S = 70.0


class Probe:
    def __init__(self, bundle: CodeBundle) -> None:
        self._machine = machine = bundle.machine()
        self._writer = FrameWriter(sys.stdout.buffer)
        self._nvml = NvmlWatch(bundle, machine)
        self._children = machine.children
        self._mounts = Mounts(machine)
        self._driver_changed = Wakeup()
        self._heard_at = time.monotonic()
        self._interval_s = SAMPLE_INTERVAL_S
        self._sample_due = Wakeup()
        self._finished = threading.Event()
        own: Methods = {
            "refresh": self._refresh,
            "set_interval": self._set_interval,
            "read_kernel_log": self._read_kernel_log,
        }
        self._requests = Requests(bundle, machine, own)

    def run(self) -> None:
        # Both streams reach the desktop as one, so a stray warning could land inside a frame.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        self._mounts.ask(MOUNT_WAIT_S)
        streams = (self._stream_samples, self._stream_facts, self._stream_vitals)
        for loop in (*streams, self._serve_requests):
            threading.Thread(target=self._run_loop, args=(loop,), daemon=True).start()
        while not self._finished.wait(10.0):
            if time.monotonic() - self._heard_at > SILENCE_LIMIT_S:
                break
        self._children.kill_all()
        os._exit(0)  # Other threads may be stuck in a write or on a dead mount.

    def _run_loop(self, loop: Callable[[], None]) -> None:
        """The probe is of use only whole: when one loop ends, so does the process."""
        try:
            loop()
        except BrokenPipeError:
            pass
        except Exception as error:  # noqa: BLE001 - reported to the desktop
            self._writer.send({"fatal": repr(error)})
        finally:
            self._finished.set()

    def _stream_samples(self) -> None:
        sampler = Sampler(self._machine)
        frames = SampleFrames()
        while True:
            began = time.monotonic()
            reading = self._nvml.read(NVML_WAIT_S)
            self._writer.send(frames.frame(reading, sampler.sample(reading)))
            if reading.state != "pending":  # Waiting for NVML has taken the time already.
                self._sample_due.wait(_on_the_beat(began + self._interval_s - time.monotonic()))

    def _stream_facts(self) -> None:
        while True:
            driver, due = DriverWatch(self._machine), time.monotonic() + FACTS_INTERVAL_S
            self._writer.send({"facts": read_facts(self._machine)})
            while time.monotonic() < due and not driver.has_changed():
                time.sleep(GLANCE_INTERVAL_S)
            if time.monotonic() < due:
                self._driver_changed.set()

    def _stream_vitals(self) -> None:
        vitals, sent = VitalsReader(self._machine, self._mounts), None
        everything = False
        while True:
            latest = vitals.read(everything)
            if latest is not None and latest != sent:
                self._writer.send({"vitals": latest})
                sent = latest
            # The first wait keeps a talkative kernel from waking us for each line.
            everything = self._driver_changed.wait(GLANCE_INTERVAL_S)
            everything = everything or vitals.wait(self._driver_changed)

    def _set_interval(self, seconds: float) -> Json:
        self._interval_s = seconds
        self._sample_due.set()
        return {}

    def _refresh(self) -> Json:
        """Answer with new facts, and send the next sample at once."""
        self._sample_due.set()
        return read_facts(self._machine)

    def _read_kernel_log(self) -> Json:
        """Read the kernel log now. The vitals may not show its newest entries yet."""
        with contextlib.closing(KernelLog(self._machine)) as log:
            return log.read()

    def _serve_requests(self) -> None:
        for line in iter(sys.stdin.buffer.readline, b""):
            self._heard_at = time.monotonic()
            if line.strip():  # An empty line is a ping.
                threading.Thread(target=self._answer, args=(decode(line),), daemon=True).start()

    def _answer(self, request: Json) -> None:
        reply: Dict[str, Any] = {"id": request["id"]}
        try:
            reply["result"] = self._requests.find(request["method"])(**request["arguments"])
        except (RequestError, OSError) as error:
            reply.update(error_reply(error))
        except Exception as error:  # noqa: BLE001 - reported to the desktop
            reply["error"] = repr(error)
        with contextlib.suppress(BrokenPipeError):
            self._writer.send({"reply": reply})


def _on_the_beat(wait_s: float) -> float:
    return round((time.time() + wait_s) / BEAT_S) * BEAT_S - time.time()


def main(bundle: CodeBundle) -> None:
    probe = Probe(bundle)
    release_memory()
    probe.run()
