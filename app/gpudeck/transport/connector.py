"""Chooses how a host is reached, and what is sent to it."""

from functools import cached_property
from typing import Protocol

from gpudeck.model.host import Host
from gpudeck.model.status import Step
from gpudeck.transport.attempt import Attempt
from gpudeck.transport.jumps import Jumps
from gpudeck.transport.local import open_process
from gpudeck.transport.login.memory import Logins
from gpudeck.transport.shipment import MachineFactory, pack, pynvml_source
from gpudeck.transport.ssh import open_shell
from gpudeck.transport.ssh_config import SshConfig
from gpudeck.transport.stream import SHELL, Stream
from gpudeck.transport.system_ssh import open_system_ssh


class Connector(Protocol):
    def open(self, host: Host, attempt: Attempt) -> Stream:
        """Start `SHELL` on the host, or raise `ConnectError`."""

    def shipment(self, host: Host) -> bytes:
        """Return the packed probe for the host."""

    def close(self) -> None:
        """Close what hosts have shared."""


class NodeConnector:
    """Reaches real nodes: this computer directly, and the others over SSH."""

    def __init__(self, config: SshConfig, logins: Logins) -> None:
        self._config, self._logins = config, logins
        self._jumps = Jumps(logins)

    def open(self, host: Host, attempt: Attempt) -> Stream:
        if host.local:
            attempt.reach(Step.SHELL)
            return open_process(SHELL, attempt.resources)
        attempt.reach(Step.NAME)
        if host.system_ssh:
            return open_system_ssh(host, self._config, self._logins, attempt)
        return open_shell(self._jumps.connect(self._config.route(host), attempt), attempt)

    def shipment(self, host: Host) -> bytes:
        return self._packed

    def close(self) -> None:
        self._jumps.close()

    @cached_property
    def _packed(self) -> bytes:
        return pack(MachineFactory(), pynvml_source())
