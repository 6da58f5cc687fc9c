"""Logs in with the agent's keys and with key files, in the order that OpenSSH tries them."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from gpudeck.model.status import HostState
from gpudeck.transport.ssh_config import Target
from gpudeck.transport.stream import ConnectError

AGENT_LIMIT_S = 15.0


class _AgentAt(AgentSSH):
    """The agent on a socket that IdentityAgent names; paramiko knows only SSH_AUTH_SOCK."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__()
        self._connect(connection)  # type: ignore[attr-defined]


def log_in(transport: paramiko.Transport, target: Target) -> None:
    """Each key is offered once. A refusal is final: sshd locks out an address that keeps trying."""
    unusable: list[Path] = []
    offered, advice = 0, "Add your key to the host with `ssh-copy-id`, then reconnect."
    with ExitStack() as stack:
        for key in _keys(target, _agent_keys(target, stack), unusable):
            offered += 1
            try:
                if further := transport.auth_publickey(target.user, key):
                    advice = f"It also wants {' or '.join(further)}, and only keys are supported."
                    break
                return
            except paramiko.BadAuthenticationType as error:
                advice = f"It takes only {' or '.join(error.allowed_types)}. Let it accept keys."
                break
            except paramiko.SSHException:
                if not transport.is_active():
                    # Dropped at the first key: a failing link, and worth retrying. Later, it is
                    # sshd's MaxAuthTries.
                    if offered == 1:
                        raise
                    advice = "Name the right key for this host, with IdentitiesOnly."
                    break
    if unusable:
        advice = f"{unusable[0]} is locked or unreadable. Load it with `ssh-add`, then reconnect."
    detail = f"{target} refused the login as {target.user}" + (
        "." if offered else ": no key to offer."
    )
    raise ConnectError(detail, advice, HostState.NEEDS_LOGIN)


def _agent_keys(target: Target, stack: ExitStack) -> list[paramiko.PKey]:
    with suppress(OSError, paramiko.SSHException):
        if target.agent is None:
            return list(stack.enter_context(closing(paramiko.Agent())).get_keys())
        if target.agent != "none" and hasattr(socket, "AF_UNIX"):
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.settimeout(AGENT_LIMIT_S)
            connection.connect(target.agent)
            return list(_AgentAt(connection).get_keys())
    return []


def _keys(
    target: Target, in_agent: list[paramiko.PKey], unusable: list[Path]
) -> Iterator[paramiko.PKey]:
    """Yield the agent's copies of the configured keys, its other keys, then the remaining files."""
    others = {key.get_base64(): key for key in in_agent}
    from_files = []
    for path in filter(Path.is_file, dict.fromkeys(target.identities)):
        key = _load(path)
        if (public := key.get_base64() if key else _public_half(path)) in others:
            yield others.pop(public)
        elif key:
            from_files.append(key)
        else:
            unusable.append(path)
    if not target.identities_only:
        yield from others.values()
    yield from from_files


def _load(path: Path) -> paramiko.PKey | None:
    # A key with a passphrase raises TypeError or ValueError, depending on its format.
    failures = (OSError, TypeError, ValueError, UnsupportedAlgorithm, UnknownKeyType)
    with suppress(*failures, paramiko.SSHException):
        return paramiko.PKey.from_path(path)
    return None


def _public_half(path: Path) -> str:
    with suppress(OSError, ValueError, IndexError):
        return Path(str(path).removesuffix(".pub") + ".pub").read_text().split()[1]
    return ""
