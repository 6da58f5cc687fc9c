"""Lets one thread wake another that is waiting for a time, or for a file to be readable."""

import contextlib
import os
import select


class Wakeup:
    """A pipe. Waiting on it also costs less than on a `threading.Event`."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def set(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._writing, b"\n")

    def wait(self, limit_s: float, *files: int) -> bool:
        """Wait for `set`, or for one of `files`. Return whether it was set since the last wait."""
        readable = select.select([self._reading, *files], [], [], max(0.0, limit_s))[0]
        return self._reading in readable and bool(os.read(self._reading, 1 << 16))
