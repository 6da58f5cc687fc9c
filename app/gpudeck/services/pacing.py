"""Spreads out logins, and tells how old a node's sample really is."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LOGINS_AT_ONCE = 8  # sshd starts dropping connections at ten that have not logged in.
TURN_S = 2.0
CLOCK_DRIFT_PER_SAMPLE_S = 0.001


class Turnstile:
    """Lets a few logins run at once. A turn expires, so that dead hosts do not hold up the rest."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._front = threading.Lock()  # Only who holds it keeps looking. The queue behind sleeps.
        self._turns: dict[object, float] = {}

    @contextmanager
    def turn(self, given_up: threading.Event) -> Iterator[None]:
        ticket = object()
        with self._front, self._changed:
            while self._taken() >= LOGINS_AT_ONCE and not given_up.is_set():
                self._changed.wait(0.5)
            self._turns[ticket] = time.monotonic() + TURN_S
        try:
            yield
        finally:
            with self._changed:
                del self._turns[ticket]
                self._changed.notify()

    def _taken(self) -> int:
        now = time.monotonic()
        return sum(expiry > now for expiry in self._turns.values())


class SampleClock:
    """After a stall, old samples arrive in a burst. Their own stamps give them away."""

    def __init__(self) -> None:
        self._offset_s = math.inf

    def age_s(self, node_monotonic: float, now: float) -> float:
        """The quickest delivery so far counts as instant."""
        self._offset_s = min(self._offset_s + CLOCK_DRIFT_PER_SAMPLE_S, now - node_monotonic)
        return now - node_monotonic - self._offset_s
