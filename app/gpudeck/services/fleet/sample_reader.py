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
GATHER_A_HOST_S = 0.00015
LONGEST_GATHER_S = 0.03
QUIET_S = 1.2
ROUND_S = 0.25

Step = Callable[[], bool]


@dataclass
class _Subscription:
    """One host whose samples the reader takes in. Its own thread waits for `done`."""

    step: Step
    done: Future[None]
    heard_at: float = field(default_factory=time.monotonic)


class SampleReader:
    """The shared thread. A host's own thread hands its reading over with `cover`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._subscriptions: dict[object, _Subscription] = {}
        self._arrivals: SimpleQueue[object] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def cover(self, on_arrival: Callable[[Callable[[], None]], None], step: Step) -> None:
        """Sleep while the reader calls `step`, until that returns False. Raise what it raises.

        `step` must never wait. It is called after each arrival, and often once they have stopped.
        """
        key = object()
        done = Future[None]()
        with self._lock:
            if self._closed:
                return
            self._threads = self._threads or [start_thread("read", self._run)]
            self._subscriptions[key] = _Subscription(step, done)
        on_arrival(partial(self._arrivals.put, key))
        try:
            done.result()
        finally:
            del done  # Avoids a reference cycle between an error and this frame.

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._arrivals.put(None)
        join_all(self._threads)

    def _run(self) -> None:
        round_at = 0.0
        while not self._closed:
            keys = self._gather()
            now = time.monotonic()
            for key in keys & self._subscriptions.keys():
                self._subscriptions[key].heard_at = now
            if now >= round_at:
                round_at = now + ROUND_S
                current = self._subscriptions.copy()
                keys |= {key for key, each in current.items() if now - each.heard_at > QUIET_S}
            for key in keys & self._subscriptions.keys():
                self._step(key)
        for key in list(self._subscriptions):
            self._subscriptions.pop(key).done.set_result(None)

    def _gather(self) -> set[object]:
        """Wait for data to arrive, and return the keys of the hosts that have some."""
        keys = set()
        with suppress(Empty):
            keys.add(self._arrivals.get(timeout=ROUND_S))
            if not self._arrivals.empty():  # A lone arrival may be a reply, which someone awaits.
                time.sleep(min(GATHER_A_HOST_S * len(self._subscriptions), LONGEST_GATHER_S))
        keys.update(self._arrivals.get() for _ in range(self._arrivals.qsize()))
        return keys

    def _step(self, key: object) -> None:
        try:
            if not self._subscriptions[key].step():
                self._subscriptions.pop(key).done.set_result(None)
        except Exception as error:  # noqa: BLE001 - raised again by `cover`
            self._subscriptions.pop(key).done.set_exception(error)
