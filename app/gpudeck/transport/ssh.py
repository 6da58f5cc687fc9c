"""Opens a shell on a host over SSH."""

import logging
import socket
import subprocess
from functools import partial

import paramiko

from gpudeck.model.host import Host
from gpudeck.transport import known_hosts
from gpudeck.transport.local import close_socket, open_process
from gpudeck.transport.login import log_in
from gpudeck.transport.ssh_config import SshConfig, Target
from gpudeck.transport.stream import SHELL, ConnectError, Resources, Stream

TCP_LIMIT_S = 5.0
HANDSHAKE_LIMIT_S = 15.0
MOST_HOPS = 8
# paramiko's thread wakes at every socket timeout, ten times a second unless told otherwise.
IDLE_WAKE_S = 5.0

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def open_ssh(host: Host, config: SshConfig, resources: Resources) -> Stream:
    """Some steps have no timeout of their own: the caller's deadline closes `resources`."""
    target = config.resolve(host)
    try:
        channel = _connect(target, config, resources, MOST_HOPS).open_session()
        channel.set_combine_stderr(True)
        channel.exec_command(" ".join(SHELL))
    except (paramiko.SSHException, OSError, EOFError) as error:
        reason = str(error).rstrip(".") or "the connection closed"
        fix = f"Try `ssh {host.address or host.name}` in a terminal."
        raise ConnectError(f"SSH to {target} failed: {reason}.", fix) from None
    return channel


def _connect(
    target: Target, config: SshConfig, resources: Resources, hops: int
) -> paramiko.Transport:
    connection = _open_route(target, config, resources, hops)
    transport = paramiko.Transport(connection)
    resources.add(lambda: _close(transport))
    known = known_hosts.known_keys(target)
    _prefer_known_types(transport, {key.key_type for key in known if not key.marker})
    transport.start_client(timeout=HANDSHAKE_LIMIT_S)
    known_hosts.verify(target, known, transport.get_remote_server_key())
    log_in(transport, target)
    if isinstance(connection, socket.socket):
        connection.settimeout(IDLE_WAKE_S)
    return transport


def _open_route(
    target: Target, config: SshConfig, resources: Resources, hops: int
) -> socket.socket | paramiko.Channel:
    if target.jump:
        if not hops:
            raise ConnectError(
                "The jump hosts form a loop.", "Correct ProxyJump in the SSH config."
            )
        jump = _connect(config.resolve_jump(target.jump), config, resources, hops - 1)
        return jump.open_channel("direct-tcpip", (target.hostname, target.port), ("", 0))
    if target.proxy_command:
        argv = ("sh", "-c", f"exec {target.proxy_command}")
        return open_process(argv, resources, stderr=subprocess.DEVNULL)
    return _open_tcp(target, resources)


def _open_tcp(target: Target, resources: Resources) -> socket.socket:
    try:
        addresses = socket.getaddrinfo(target.hostname, target.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        fix = "Check the spelling, or give the host an address."
        raise ConnectError(f"The name {target.hostname} does not resolve.", fix) from None
    reason = ""
    for family, kind, protocol, _, address in addresses:
        try:
            connection = socket.socket(family, kind, protocol)
            resources.add(partial(close_socket, connection))
            connection.settimeout(TCP_LIMIT_S)
            connection.connect(address)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        except OSError as error:
            reason = error.strerror or "no answer"
    fix = "Check that the host is on, and that sshd runs there."
    raise ConnectError(f"Cannot connect to {target}: {reason}.", fix)


def _prefer_known_types(transport: paramiko.Transport, known: set[str]) -> None:
    """A host has several keys. Ask for one that we can recognise."""
    if "ssh-rsa" in known:
        known = known | {"rsa-sha2-512", "rsa-sha2-256"}
    options = transport.get_security_options()
    options.key_types = sorted(options.key_types, key=lambda name: name not in known)


def _close(transport: paramiko.Transport) -> None:
    transport.close()
    if transport.is_alive():
        transport.join(1.0)
