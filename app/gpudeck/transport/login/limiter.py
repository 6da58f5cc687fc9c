"""Limits how many SSH logins run at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LOGINS_AT_ONCE = 8  # sshd starts dropping connections at ten that have not logged in.
TURN_S = 2.0


class LoginLimiter:
    """Lets a few logins run at once. A turn expires, so that dead hosts do not hold up the rest."""

    def __init__(self, at_once: int = LOGINS_AT_ONCE) -> None:
        self._at_once = at_once
        self._changed = threading.Condition()
        self._front = threading.Lock()  # Only the first in the queue polls for a free turn.
        self._turns: dict[object, float] = {}

    @contextmanager
    def turn(self, given_up: threading.Event) -> Iterator[None]:
        ticket = object()
        with self._front, self._changed:
            while self._taken() >= self._at_once and not given_up.is_set():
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
