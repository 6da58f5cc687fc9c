"""One thread that takes in the routine samples of all hosts, while their own threads sleep.

Waking a thread for each sample costs several times as much as reading it, and hundreds that wake
together keep the window from the interpreter.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue

from gpudeck.services.threads import join_all, start_thread

# Nodes sample on a common beat, so a short wait after the first of a burst lets in the rest.
GATHER_A_HOST_S, LONGEST_GATHER_S = 0.00015, 0.03
QUIET_S, ROUND_S = 1.2, 0.25

Step = Callable[[], bool]


@dataclass
class _Cover:
    step: Step
    done: Future[None]
    heard_at: float = field(default_factory=time.monotonic)


class Reader:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._covers: dict[object, _Cover] = {}
        self._rung: SimpleQueue[object] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def cover(self, on_arrival: Callable[[Callable[[], None]], None], step: Step) -> None:
        """Sleep while the reader calls `step`, until that returns False. Raise what it raises.

        `step` must never wait. It is called after each arrival, and often once they have stopped.
        """
        key, done = object(), Future[None]()
        with self._lock:
            if self._closed:
                return
            self._threads = self._threads or [start_thread("read", self._run)]
            self._covers[key] = _Cover(step, done)
        on_arrival(partial(self._rung.put, key))
        try:
            done.result()
        finally:
            del done  # An error holds this frame, which would hold the error.

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._rung.put(None)
        join_all(self._threads)

    def _run(self) -> None:
        round_at = 0.0
        while not self._closed:
            keys, now = self._gather(), time.monotonic()
            for key in keys & self._covers.keys():
                self._covers[key].heard_at = now
            if now >= round_at:
                covers, round_at = self._covers.copy(), now + ROUND_S
                keys |= {key for key, each in covers.items() if now - each.heard_at > QUIET_S}
            for key in keys & self._covers.keys():
                self._step(key)
        for key in list(self._covers):
            self._covers.pop(key).done.set_result(None)

    def _gather(self) -> set[object]:
        keys = set()
        with suppress(Empty):
            keys.add(self._rung.get(timeout=ROUND_S))
            time.sleep(min(GATHER_A_HOST_S * len(self._covers), LONGEST_GATHER_S))
        keys.update(self._rung.get() for _ in range(self._rung.qsize()))
        return keys

    def _step(self, key: object) -> None:
        try:
            if not self._covers[key].step():
                self._covers.pop(key).done.set_result(None)
        except Exception as error:  # noqa: BLE001 - raised again by `cover`
            self._covers.pop(key).done.set_exception(error)
