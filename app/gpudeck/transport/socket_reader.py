"""One thread that reads the sockets of many connections, while their own threads sleep.

paramiko has a thread for each connection. Waking one costs more than reading a sample's packet,
and hundreds that wake together keep the window from the interpreter.
"""

import selectors
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

# Only these let one thread add a socket while another is waiting. Windows has neither.
IS_SUPPORTED = hasattr(selectors, "EpollSelector") or hasattr(selectors, "KqueueSelector")
# With many sockets, a rest during a burst lets packets gather, which saves waking for each.
MANY = 20
GATHER_S = 0.01


@dataclass(eq=False)
class Reading:
    """A socket that the shared thread reads. Its own thread waits until it is `done`."""

    descriptor: int
    step: Callable[[], bool]
    done: Future[None]


class SocketReader:
    """The shared thread, which runs until `close`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._selector = selectors.DefaultSelector()
        self._closing, self._closer = socket.socketpair()
        self._selector.register(self._closing, selectors.EVENT_READ)
        self._readings: dict[int, Reading] = {}
        self._thread = threading.Thread(target=self._run, name="sockets", daemon=True)
        self._thread.start()

    def take_over(self, descriptor: int, step: Callable[[], bool]) -> Reading:
        """Call `step` whenever the socket is readable, until it returns False or raises.

        `step` must never wait.
        """
        reading = Reading(descriptor, step, Future())
        with self._lock:
            if stale := self._readings.get(descriptor):  # Its socket was closed, and this is new.
                self.give_back(stale)
            try:
                self._selector.register(descriptor, selectors.EVENT_READ, reading)
            except (OSError, ValueError):  # The socket, or this reader, has been closed.
                reading.done.set_result(None)
            else:
                self._readings[descriptor] = reading
        return reading

    def give_back(self, reading: Reading, error: Exception | None = None) -> None:
        """Stop reading a socket, and wake its own thread."""
        with self._lock:
            if self._readings.get(reading.descriptor) is not reading:
                return
            del self._readings[reading.descriptor]
            self._selector.unregister(reading.descriptor)
        if error:
            reading.done.set_exception(error)
        else:
            reading.done.set_result(None)

    def close(self) -> None:
        self._closer.close()
        self._thread.join()

    def _run(self) -> None:
        while True:
            ready = self._selector.select()
            for key, _ in ready:
                if key.data is None:
                    return self._end()
                self._step(key.data)
            if len(ready) > 1 and len(self._readings) > MANY:
                time.sleep(GATHER_S)

    def _step(self, reading: Reading) -> None:
        try:
            if self._readings.get(reading.descriptor) is reading and not reading.step():
                self.give_back(reading)
        except Exception as error:  # noqa: BLE001 - raised again on the socket's own thread
            self.give_back(reading, error)

    def _end(self) -> None:
        with self._lock:
            for reading in list(self._readings.values()):
                self.give_back(reading)
            self._selector.close()
            self._closing.close()
