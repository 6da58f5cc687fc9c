"""A process on this computer, as a socket: the local host's shell, or an SSH ProxyCommand."""

import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from gpudeck.transport.stream import ConnectError, Resources

EXIT_WAIT_S = 0.5


def open_process(
    argv: Sequence[str],
    resources: Resources,
    variables: Mapping[str, str] | None = None,
    stderr: int = subprocess.STDOUT,
) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        resources.add(lambda: close_socket(ours))
        end = theirs.fileno()
        try:
            # In its own session, so that Ctrl+C in our terminal is ours to handle.
            process = subprocess.Popen(
                argv, stdin=end, stdout=end, stderr=stderr, env=variables, start_new_session=True
            )
        except OSError as error:
            raise ConnectError(f"{argv[0]} could not be started here: {error.strerror}.") from None
    resources.add(lambda: _reap(process))
    return ours


def close_socket(connection: socket.socket) -> None:
    """`close` alone does not wake a thread that is blocked on the socket."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def _reap(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.wait(EXIT_WAIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
