"""Polls the database in the background for a visible view."""

import math
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from gpudeck.gui.bridge import Bridge
from gpudeck.services import DatabaseError

Q = TypeVar("Q")
A = TypeVar("A")


class Poller(Generic[Q, A]):
    """Runs one read at a time, and drops the result if the query has changed meanwhile."""

    def __init__(
        self,
        bridge: Bridge,
        read: Callable[[Q], A],
        show: Callable[[A], object],
        complain: Callable[[str], object],
    ) -> None:
        self._bridge = bridge
        self._read = read
        self._show = show
        self._show_error = complain
        self._wanted: list[Q] = []
        self._read_at = -math.inf
        self._is_busy = False

    def want(self, question: Q, every_s: float) -> None:
        if [question] != self._wanted:
            self._wanted = [question]
            self._read_at = -math.inf
        if not self._is_busy and time.monotonic() - self._read_at >= every_s:
            self._is_busy = True
            self._read_at = time.monotonic()
            self._bridge.run(
                lambda: self._read_or_error(question),
                lambda answer: self._deliver(question, answer),
                lambda: self._finish(every_s),
            )

    def expire(self) -> None:
        """Have the next `want` read anew, also if it comes while a read is under way."""
        self._read_at = -math.inf

    def _read_or_error(self, question: Q) -> A | DatabaseError:
        try:
            return self._read(question)
        except DatabaseError as error:
            return error

    def _deliver(self, question: Q, answer: A | DatabaseError) -> None:
        if isinstance(answer, DatabaseError):
            self._show_error(str(answer))
        elif [question] == self._wanted:
            self._show(answer)

    def _finish(self, every_s: float) -> None:
        self._is_busy = False
        if self._read_at == -math.inf:
            self.want(self._wanted[0], every_s)
