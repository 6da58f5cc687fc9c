"""The probe's only view of the computer that it describes."""

import glob
import itertools
import os
import pwd
import socket
from typing import Any, List, Optional, Set, Tuple

from .interfaces import list_interfaces
from .wire import Json

READ_LIMIT = 4 << 20
PIECE = 64 << 10


class Machine:
    """This computer. Paths are absolute, and are looked up under `root`."""

    def __init__(self, root: str = "") -> None:
        self._root = root

    def read(self, path: str) -> str:
        """Return a file's text, or "" where it cannot be read."""
        try:
            with open(self._root + path, "rb") as file:
                # In pieces: under /proc/sys, the kernel refuses one large read for want of memory.
                pieces = iter(lambda: file.read(PIECE), b"")
                return os.fsdecode(b"".join(itertools.islice(pieces, READ_LIMIT // PIECE)))
        except OSError:
            return ""

    def glob(self, pattern: str) -> List[str]:
        found = glob.glob(glob.escape(self._root) + pattern)
        return sorted(path[len(self._root) :] for path in found)

    def resolve(self, path: str) -> Optional[str]:
        """Follow symbolic links; None where they lead nowhere."""
        real = os.path.realpath(self._root + path)
        return real[len(self._root) :] if os.path.exists(real) else None

    def disk_bytes(self, mount: str) -> Tuple[int, int]:
        """Return the size of a file system, and what an ordinary user may still write."""
        stat = os.statvfs(self._root + mount)
        return stat.f_blocks * stat.f_frsize, stat.f_bavail * stat.f_frsize

    def interfaces(self) -> List[Json]:
        return list_interfaces(self.read, self.glob)

    def hostname(self) -> str:
        return socket.gethostname()

    def hostname_addresses(self) -> List[str]:
        """Return the IPv4 addresses of this computer's own name, in the resolver's order."""
        try:
            return socket.gethostbyname_ex(self.hostname())[2]
        except (OSError, UnicodeError):
            return []

    def network_id(self) -> str:
        """Return a value that two hosts share only if they share a loopback interface."""
        boot = self.read("/proc/sys/kernel/random/boot_id").strip()
        try:
            return boot and boot + os.readlink("/proc/self/ns/net")
        except OSError:
            return ""

    def process_owner(self, pid: int) -> Tuple[Optional[str], Optional[str]]:
        """Return a process's user and command line; None for what is hidden from us."""
        for line in self.read(f"/proc/{pid}/status").splitlines():
            if line.startswith("Uid:"):
                command = self.read(f"/proc/{pid}/cmdline").replace("\0", " ").strip()
                return user_name(int(line.split()[1])), command[:500] or None
        return None, None

    def usable_cpus(self) -> Set[int]:
        return os.sched_getaffinity(0)

    def ssh_program(self) -> str:
        return "ssh"

    def nvml(self) -> Any:
        import pynvml

        return pynvml


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
