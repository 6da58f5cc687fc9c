"""The lab: makes hosts, tells an SSH client about them, and takes them all down again."""

import contextlib
import functools
import secrets
import shutil
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.lab import pam
from tests.lab.host import Host
from tests.lab.namespace_host import NamespaceHost
from tests.lab.namespaces import Namespaces
from tests.lab.network import Link, Network
from tests.lab.processes import LabError
from tests.lab.scenario import Scenario
from tests.lab.ssh import SshClient

HEALTHY = Scenario()
ONE_LINK = (Link("eth0"),)

# Below the kernel's range for outgoing connections, so that a stopped host's port stays free.
PORTS = range(20000, 29000)


class Lab:
    """A context manager that keeps its files in `folder` and leaves no process behind."""

    def __init__(self, folder: Path):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.hosts: dict[str, Host] = {}
        self._cleanup = contextlib.ExitStack()
        self._client = SshClient(self.folder / "ssh")
        self.ssh_config = self._client.config
        self.known_hosts = self._client.known_hosts
        self.identity = self._client.identity

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def configure(self, text: str) -> None:
        """Add to the SSH config. Its first value wins, so these lines go in front."""
        self.ssh_config.write_text(f"{text}\nHost *\n{self.ssh_config.read_text()}")

    def add_loopback_host(
        self,
        name: str,
        scenario: Scenario | None = HEALTHY,
        *,
        known: bool = True,
        python: Path | str | None = None,
        shell: str | None = None,
        environment: Mapping[str, str] | None = None,
        sshd: str = "",
        password: str | None = None,
        codes: Sequence[str] = (),
    ) -> Host:
        """Start a host on a port of 127.0.0.1. Any user can.

        A `scenario` of None is a host without NVIDIA's library, and one that is not `known` is
        left out of known_hosts. `python` becomes its python3 and `shell` runs its commands.
        `sshd` is more of its sshd_config. A `password`, and one-time `codes` after it, need root.
        """
        prefix: Sequence[str] = ()
        if password:
            prefix = pam.prepare(self.folder / "pam" / name, password, codes)
            sshd = f"{sshd}\n{pam.SSHD_OPTIONS}"
        host = Host(
            name,
            self.folder / "hosts" / name,
            self._client,
            address="127.0.0.1",
            port=_free_port(taken={other.port for other in self.hosts.values()}),
            python=python,
            shell=shell,
            environment=environment,
            sshd=sshd,
            server_prefix=prefix,
        )
        self._bring_up(host, scenario, known=known)
        return host

    def add_namespace_host(
        self,
        name: str,
        scenario: Scenario | None = HEALTHY,
        *,
        links: Sequence[Link] = ONE_LINK,
        docker0: bool = True,
        name_is_loopback: bool = False,
        known: bool = True,
        python: Path | str | None = None,
        toolkit: str | None = None,
    ) -> NamespaceHost:
        """Start a host that `desktop()` reaches through the first of its `links`. Needs root.

        With `name_is_loopback` its own name resolves to 127.0.1.1, as Debian's installer leaves
        it. `toolkit` is the version in /usr/local/cuda.
        """
        network = self._network
        namespaces = Namespaces("net", "uts", "mount")
        self._cleanup.callback(namespaces.close)
        host = NamespaceHost(
            name,
            self.folder / "hosts" / name,
            self._client,
            namespaces,
            network,
            links=links,
            docker0=docker0,
            name_is_loopback=name_is_loopback,
            python=python,
            toolkit=toolkit,
        )
        self._bring_up(host, scenario, known=known)
        self._share_names()
        return host

    def let_hosts_log_in_to_each_other(self) -> None:
        """Give each namespace host the lab's key and known_hosts, in its own ~/.ssh."""
        for host in self.hosts.values():
            (host.home / ".ssh").mkdir(mode=0o700)
            shutil.copy(self.identity, host.home / ".ssh")
            shutil.copy(self.known_hosts, host.home / ".ssh")

    def desktop(self) -> contextlib.AbstractContextManager[None]:
        """Put the calling thread, and whatever it starts meanwhile, on the lab's network."""
        return self._network.desktop.network_entered()

    @functools.cached_property
    def _network(self) -> Network:
        network = Network()
        self._cleanup.callback(network.close)
        return network

    def _bring_up(self, host: Host, scenario: Scenario | None, *, known: bool) -> None:
        self._cleanup.callback(host.close)
        self.hosts[host.name] = host
        host.set_scenario(scenario)
        host.start()
        self._client.add_host(host.name, host.address, host.port)
        if known:
            self._client.trust(host.address, host.port, host.public_key)

    def _share_names(self) -> None:
        hosts = [host for host in self.hosts.values() if isinstance(host, NamespaceHost)]
        addresses = {host.name: host.address for host in hosts}
        for host in hosts:
            host.set_neighbours(addresses)


def _free_port(taken: set[int]) -> int:
    for port in {secrets.choice(PORTS) for _ in range(100)} - taken:
        with socket.socket() as trial, contextlib.suppress(OSError):
            trial.bind(("127.0.0.1", port))
            return port
    raise LabError(f"Found no free port in {PORTS}.")
