"""Chooses how a host is reached, and what is sent to it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from gpudeck.model.host import Host
from gpudeck.model.status import Step
from gpudeck.transport.attempt import Attempt
from gpudeck.transport.bundle import MachineFactory, pack, pynvml_source
from gpudeck.transport.local import open_process
from gpudeck.transport.login.limiter import LoginLimiter
from gpudeck.transport.login.memory import Logins
from gpudeck.transport.ssh_config import SshConfig, Target
from gpudeck.transport.stream import SHELL, Stream

if TYPE_CHECKING:
    from gpudeck.transport.jumps import Jumps

# Where ssh or a proxy command connects to is not known, and may be one gateway for all hosts.
UNKNOWN_SERVER = ""


class Connector(Protocol):
    """A way of reaching hosts: real ones, or simulated ones."""

    def open(self, host: Host, attempt: Attempt) -> Stream:
        """Start `SHELL` on the host, or raise `ConnectError`."""

    def bundle(self, host: Host) -> bytes:
        """Return the packed probe for the host."""

    def close(self) -> None:
        """Close the connections that hosts share, such as those to jump hosts."""


class NodeConnector:
    """Reaches real nodes: this computer directly, and the others over SSH."""

    def __init__(self, config: SshConfig, logins: Logins) -> None:
        self._config = config
        self._logins = logins
        self._lock = threading.Lock()
        self._jumps: Jumps | None = None
        self._limiters: dict[str, LoginLimiter] = {}

    def open(self, host: Host, attempt: Attempt) -> Stream:
        if host.local:
            attempt.reach(Step.SHELL)
            return open_process(SHELL, attempt.resources)
        attempt.reach(Step.NAME)
        with self._lock:  # paramiko is slow to import, and is not needed until now.
            from gpudeck.transport.jumps import Jumps
            from gpudeck.transport.ssh import open_shell
            from gpudeck.transport.system_ssh import open_system_ssh

            self._jumps = self._jumps or Jumps(self._logins)
        if host.system_ssh:
            with self._turn_at(UNKNOWN_SERVER, attempt):
                return open_system_ssh(host, self._config, self._logins, attempt)
        route = self._config.route(host)
        with self._turn_at(_server_of(route[-1]), attempt):
            transport = self._jumps.connect(route, attempt)
        return open_shell(transport, attempt)

    def bundle(self, host: Host) -> bytes:
        with self._lock:
            return self._packed

    def close(self) -> None:
        if self._jumps:
            self._jumps.close()

    @contextmanager
    def _turn_at(self, server: str, attempt: Attempt) -> Iterator[None]:
        """Wait until one more login would not make this sshd drop connections."""
        limiter = self._limiters.setdefault(server, LoginLimiter())
        with ExitStack() as turn:
            with attempt.paused():  # The wait is no fault of this host.
                turn.enter_context(limiter.turn(attempt.resources.closed))
            yield

    @cached_property
    def _packed(self) -> bytes:
        return pack(MachineFactory(), pynvml_source())


def _server_of(target: Target) -> str:
    """Name the sshd that a login goes to."""
    return UNKNOWN_SERVER if target.proxy_command else f"{target} {target.jump}"
