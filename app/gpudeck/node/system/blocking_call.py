"""Work that may block for ever, such as a call to a dead GPU or to a hung mount."""

import threading
import time
from typing import Callable, Iterable, Optional, Union

from ..common.wire import Json


class BlockingCall:
    """A call that runs on its own thread, one attempt at a time, so a hang blocks nothing else."""

    def __init__(self, work: Callable[[], Json]) -> None:
        self._work = work
        self._began = 0.0
        self._outcome: Union[Json, Exception, None] = None
        self._idle = threading.Event()
        self._idle.set()

    @property
    def waited_s(self) -> float:
        """How long the attempt has been under way, or 0 if none is."""
        return 0.0 if self._idle.is_set() else time.monotonic() - self._began

    def start(self) -> None:
        if self._idle.is_set():
            self._began = time.monotonic()
            self._idle.clear()
            threading.Thread(target=self._attempt, daemon=True).start()

    def wait(self, limit_s: float) -> None:
        """Wait until the attempt has finished, or has run for `limit_s`."""
        self._idle.wait(max(0.0, limit_s - self.waited_s))

    def result(self) -> Optional[Json]:
        """Return the last finished attempt's result, or raise its error. None if there is none."""
        outcome = self._outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _attempt(self) -> None:
        try:
            self._outcome = self._work()
        except Exception as error:  # noqa: BLE001 - raised by `result`
            self._outcome = error
        self._idle.set()


def wait_for(calls: Iterable[BlockingCall], limit_s: float) -> None:
    for call in calls:
        call.wait(limit_s)
