"""One login to each jump host, shared by all the hosts behind it."""

import threading
import time
from dataclasses import replace

import paramiko

from gpudeck.model.status import HostState, Step
from gpudeck.transport.attempt import Attempt
from gpudeck.transport.login.memory import Logins
from gpudeck.transport.paramiko_internals import share_reading
from gpudeck.transport.socket_reader import SocketReader
from gpudeck.transport.ssh import JumpLost, connect
from gpudeck.transport.ssh_config import Target
from gpudeck.transport.stream import ConnectError, Resources

# For this long, a jump host that did not answer one host is not tried for the others.
DEAD_FOR_S = 2.0
Route = tuple[Target, ...]


class _Jump:
    """The shared connection to one jump host, or its last failure."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.resources = Resources()
        self.transport: paramiko.Transport | None = None
        self.failure: ConnectError | None = None
        self.failed_at = 0.0

    def failure_for(self, attempt: Attempt) -> ConnectError | None:
        """Return the last failure if it came after the attempt's request, and so answers it too."""
        if self.failure is None or self.failed_at < attempt.request.at:
            return None
        is_old = time.monotonic() - self.failed_at > DEAD_FOR_S
        return None if is_old and self.failure.state is HostState.UNREACHABLE else self.failure


class Jumps:
    """The connections to jump hosts.

    A jump host stays connected until `close`, since logging in again may need a new code.
    """

    def __init__(self, logins: Logins) -> None:
        self._logins = logins
        self._jumps: dict[Route, _Jump] = {}
        self._reader = SocketReader()

    def connect(self, route: Route, attempt: Attempt) -> paramiko.Transport:
        """Log in to the last host of the route."""
        for _ in range(2):
            via = self._through(route[:-1], attempt)
            try:
                transport = connect(route[-1], via, self._logins, attempt)
            except JumpLost:
                assert via is not None
                via.close()
            else:
                share_reading(transport, self._reader)
                return transport
        attempt.reach(Step.JUMP)
        fix = "Check that the jump host is on, and that its link is sound."
        raise ConnectError(f"{route[-2]} keeps hanging up.", fix, obstacle=route[-2].name)

    def close(self) -> None:
        for jump in list(self._jumps.values()):
            jump.resources.close()
        self._reader.close()

    def _through(self, route: Route, attempt: Attempt) -> paramiko.Transport | None:
        """Return the connection to the last jump host of a route, and open it if needed.

        Locks are taken from the last hop to the first, so no two hosts wait for each other.
        """
        if not route:
            return None
        attempt.reach(Step.JUMP)
        jump = self._jumps.setdefault(route, _Jump())
        attempt.wait(lambda seconds: jump.lock.acquire(timeout=seconds))
        try:
            if jump.transport is None or not jump.transport.is_active():
                if failure := jump.failure_for(attempt):
                    raise failure.with_traceback(None)
                self._open(jump, route, attempt)
            return jump.transport
        finally:
            jump.lock.release()

    def _open(self, jump: _Jump, route: Route, attempt: Attempt) -> None:
        jump.resources.close()
        jump.resources = Resources()
        jump.failure = None
        with attempt.on_behalf(jump.resources) as inner:
            try:
                jump.transport = self.connect(route, inner)
            except ConnectError as error:
                jump.resources.close()
                if inner.steps[-1:] != (Step.JUMP,):
                    error.problem = replace(error.problem, obstacle=route[-1].name)
                if not attempt.resources.closed.is_set():
                    jump.failure = error
                    jump.failed_at = time.monotonic()
                raise
