"""Chooses how a host is reached, and what is sent to it."""

from functools import cached_property
from typing import Protocol

from gpudeck.model.host import Host
from gpudeck.transport.local import open_process
from gpudeck.transport.shipment import MachineFactory, pack, pynvml_source
from gpudeck.transport.ssh import open_ssh
from gpudeck.transport.ssh_config import SshConfig
from gpudeck.transport.stream import SHELL, Resources, Stream


class Connector(Protocol):
    def open(self, host: Host, resources: Resources) -> Stream:
        """Start `SHELL` on the host, or raise `ConnectError`."""

    def shipment(self, host: Host) -> bytes:
        """Return the packed probe for the host."""


class NodeConnector:
    """Reaches real nodes: this computer directly, and the others over SSH."""

    def __init__(self, config: SshConfig) -> None:
        self._config = config

    def open(self, host: Host, resources: Resources) -> Stream:
        if host.local:
            return open_process(SHELL, resources)
        return open_ssh(host, self._config, resources)

    def shipment(self, host: Host) -> bytes:
        return self._packed

    @cached_property
    def _packed(self) -> bytes:
        return pack(MachineFactory(), pynvml_source())
