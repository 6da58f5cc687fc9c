"""Linux namespaces without names, which therefore cannot outlive their processes."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from typing import BinaryIO

from tests.lab.processes import LabError, find_program, run

CLONE_NEWNET = 0x40000000


class Namespaces:
    """New namespaces of the given kinds ("net", "uts", "mount"), held by an idle process."""

    def __init__(self, *kinds: str):
        flags = [f"--{kind}" for kind in kinds]
        # The holder waits on a pipe, so it also ends if this process is killed.
        self._holder = subprocess.Popen(
            ["unshare", *flags, "sh", "-c", "echo ready; read _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        if not self._holder.stdout.readline():
            raise LabError(f"Namespace hosts need root: {self._holder.communicate()[1]}")
        self.pid = self._holder.pid
        #: Put before a command to run it inside.
        self.prefix = ("nsenter", f"--target={self.pid}", *flags, "--")

    def run(self, program: str, *arguments: object, stdin: str = "") -> str:
        return run(*self.prefix, find_program(program), *arguments, stdin=stdin)

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", stdin="".join(f"{command}\n" for command in commands))

    @contextlib.contextmanager
    def network_entered(self) -> Iterator[None]:
        """Move the calling thread into the network namespace, and back afterwards."""
        with (
            open("/proc/thread-self/ns/net", "rb") as outside,
            open(f"/proc/{self.pid}/ns/net", "rb") as inside,
        ):
            _enter_network(inside)
            try:
                yield
            finally:
                _enter_network(outside)

    def close(self) -> None:
        self._holder.kill()
        self._holder.communicate()


def leave_the_machines_network() -> None:
    """Give the calling thread, and all that it starts, a loopback interface of its own."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        raise LabError("Running tests in parallel needs root.")
    run(find_program("ip"), "link", "set", "lo", "up")


def _enter_network(namespace: BinaryIO) -> None:
    # os.setns can replace this once Python 3.12 is the oldest supported.
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
