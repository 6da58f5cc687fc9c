"""What every way of reaching a node has in common."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from gpudeck.model.status import HostState, KeyOffer

# The one command line that bash, zsh, tcsh and fish all read alike. The rest follows on its input.
SHELL = ("sh", "-s")


class Stream(Protocol):
    """The input and output of `SHELL` on a node. A socket and an SSH channel both fit."""

    def recv(self, size: int, /) -> bytes: ...
    def send(self, data: bytes, /) -> int: ...
    def settimeout(self, seconds: float, /) -> None: ...


class ConnectError(Exception):
    """A host cannot be used. `fix` is the next step. A `lasting` fault is retried seldom."""

    def __init__(
        self,
        detail: str,
        fix: str = "",
        state: HostState = HostState.UNREACHABLE,
        key_offer: KeyOffer | None = None,
        lasting: bool = False,
    ) -> None:
        super().__init__(detail)
        self.fix, self.state, self.key_offer, self.lasting = fix, state, key_offer, lasting


class Resources:
    """All that one connection has opened. Closing it from another thread ends blocked calls."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._closers: list[Callable[[], object]] = []
        self.closed = threading.Event()

    def add(self, close: Callable[[], object]) -> None:
        with self._lock:
            self._closers.append(close)
            if self.closed.is_set():
                self.close()
                raise ConnectError("The connection was given up.")

    def close(self) -> None:
        """Close in the order of opening: once the socket is shut, nothing above it can block."""
        with self._lock:
            self.closed.set()
            while self._closers:
                with suppress(OSError, EOFError):
                    self._closers.pop(0)()
