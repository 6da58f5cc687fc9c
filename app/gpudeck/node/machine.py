"""The probe's access to its host: files, programs and processes. The demo simulates it."""

import glob
import os
import pwd
import re
import socket
import time
from typing import TYPE_CHECKING, Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from .common.processes import ProcessId, identify, read_proc
from .common.wire import Json
from .system.children import Children
from .system.interfaces import list_interfaces

if TYPE_CHECKING:
    from .inspector.in_job_call import InJobCall

READ_LIMIT = 4 << 20
HEAD_BYTES = 256
PIECE = 64 << 10
TAIL_BYTES = 2 << 20
PROGRAM_LIMIT_S = 15.0
MAX_LINKS = 40
COMMAND_LIMIT = 500  # A command travels in every sample.
MEMORY = re.compile(r"MemTotal: +(\d+).*?MemAvailable: +(\d+)", re.DOTALL)
CLOCK_BOOTTIME = 7  # Python 3.6 has no name for it.


class ProcessLoad(NamedTuple):
    """How long a process has run, the CPU time of all its threads, and its resident memory."""

    running_s: float
    cpu_s: float
    ram_bytes: int


class Machine:
    """This computer. Paths are absolute, and are looked up under `root`."""

    def __init__(self, root: str = "") -> None:
        self._root = root
        self._avoided: Sequence[str] = ()
        self._polled: Dict[str, int] = {}
        self.children = Children()

    @property
    def is_avoiding(self) -> bool:
        return bool(self._avoided)

    def avoid(self, mounts: Sequence[str]) -> None:
        """Treat paths under these mounts as absent, because touching them would block."""
        self._avoided = mounts

    def read(self, path: str, limit: int = READ_LIMIT) -> str:
        """Return a file's text, or "" where it cannot be read."""
        try:
            file = os.open(self._locate(path), os.O_RDONLY)
            try:
                return _read_from_start(file, limit)
            finally:
                os.close(file)
        except OSError:
            return ""

    def poll(self, path: str, limit: int = READ_LIMIT) -> str:
        """Like `read`, but keep the file open. For kernel files that one thread reads often."""
        try:
            if path not in self._polled:
                self._polled[path] = os.open(self._locate(path), os.O_RDONLY)
            return _read_from_start(self._polled[path], limit)
        except OSError:
            return ""

    def tail(self, path: str) -> str:
        """Return the end of a log."""
        try:
            with open(self._locate(path), "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL_BYTES))
                return os.fsdecode(file.read(TAIL_BYTES))
        except OSError:
            return ""

    def open_stream(self, path: str) -> Optional[int]:
        """Open a file for non-blocking reads. Return its descriptor, or None."""
        try:
            return os.open(self._locate(path), os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            return None

    def stamp(self, path: str) -> Optional[Tuple[int, int, int]]:
        """Return a file's inode, size and modification time, or None if it is absent."""
        try:
            stat = os.stat(self._locate(path))
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns

    def link_target(self, path: str) -> Optional[str]:
        try:
            return os.readlink(self._locate(path))
        except OSError:
            return None

    def glob(self, pattern: str) -> List[str]:
        if self._is_avoided(pattern):
            return []
        found = glob.glob(glob.escape(self._root) + pattern)
        return sorted(path[len(self._root) :] for path in found)

    def resolve(self, path: str) -> Optional[str]:
        """Follow symbolic links; None where they lead nowhere."""
        if self._is_avoided(path):
            return None
        real = os.path.realpath(self._root + path)
        return real[len(self._root) :] if os.path.exists(real) else None

    def may_use(self, device: str) -> bool:
        """Whether this login may read and write a device file."""
        return os.access(self._root + device, os.R_OK | os.W_OK)

    def disk_bytes(self, mount: str) -> Tuple[int, int]:
        """Return the size of a file system, and what an ordinary user may still write."""
        stat = os.statvfs(self._root + mount)
        return stat.f_blocks * stat.f_frsize, stat.f_bavail * stat.f_frsize

    def disk_state(self, mount: str) -> Json:
        """Return inode counts and the read-only flag. btrfs and others have no inode count."""
        stat = os.statvfs(self._root + mount)
        return {
            "inodes_total": stat.f_files or None,
            "inodes_free": stat.f_favail if stat.f_files else None,
            "read_only": bool(stat.f_flag & os.ST_RDONLY),
        }

    def program_path(self) -> str:
        return os.environ.get("PATH", "")

    def output(self, argv: List[str]) -> str:
        """Return what a program prints, or "" if it is absent or fails."""
        program = self._find(argv[0])
        if program is None:
            return ""
        variables = dict(os.environ, LC_ALL="C")
        try:
            outcome = self.children.run([program, *argv[1:]], b"", variables, "/", PROGRAM_LIMIT_S)
        except OSError:
            return ""
        return os.fsdecode(outcome.output) if outcome.status == 0 else ""

    def sudo(self, argv: List[str], password: Optional[str]) -> str:
        """Run `argv` with sudo. Return its error, or "" on success. No password is cached."""
        program = self._find("sudo")
        if program is None:
            return "sudo is not installed."
        options = ["-n"] if password is None else ["-k", "-S", "-p", ""]
        typed = b"" if password is None else os.fsencode(password) + b"\n"
        outcome = self.children.run(
            [program, *options, "--", *argv],
            typed,
            dict(os.environ, LC_ALL="C"),
            "/",
            PROGRAM_LIMIT_S,
        )
        return "" if outcome.status == 0 else outcome.errors.strip() or "sudo did not finish."

    def send_signal(self, pid: int, number: int) -> None:
        os.kill(pid, number)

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
                return user_name(int(line.split()[1])), command[:COMMAND_LIMIT] or None
        return None, None

    def process_start(self, pid: int) -> Optional[int]:
        """Return when a live process started, in clock ticks since boot."""
        process = identify(pid)
        return process.started if process else None

    def process_load(self, process: ProcessId) -> Optional[ProcessLoad]:
        """Return None if the process has ended or is hidden. proc(5) lists the fields."""
        fields = read_proc(process.pid, "stat").rpartition(b")")[2].split()
        if len(fields) < 22 or int(fields[19]) != process.started:
            return None
        ticks_per_s = os.sysconf("SC_CLK_TCK")
        return ProcessLoad(
            time.clock_gettime(CLOCK_BOOTTIME) - process.started / ticks_per_s,
            (int(fields[11]) + int(fields[12])) / ticks_per_s,
            int(fields[21]) * os.sysconf("SC_PAGE_SIZE"),
        )

    def usable_cpus(self) -> Set[int]:
        return os.sched_getaffinity(0)

    def ssh_program(self) -> str:
        return "ssh"

    def nvml(self) -> Any:
        import pynvml

        return pynvml

    def start_cuda(self, call: "InJobCall") -> Json:
        return call.run(self.children)

    def _find(self, program: str) -> Optional[str]:
        folders = [*self.program_path().split(":"), "/usr/sbin", "/sbin"]
        usable = [each for each in folders if os.path.isabs(each) and not self._is_avoided(each)]
        paths = (os.path.join(folder, program) for folder in usable)
        return next((p for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), None)

    def _locate(self, path: str) -> str:
        if self._is_avoided(path):
            raise OSError(f"{path} is on a mount that does not answer")
        return self._root + path

    def _is_avoided(self, path: str) -> bool:
        """Whether a path leads into a hung mount. Links are followed singly, to stop before it."""
        if not self._avoided or path.startswith(("/proc/", "/sys/", "/dev/")):
            return False
        reached = "/"
        rest = path.split("/")
        links = 0
        while rest and links < MAX_LINKS:
            step = os.path.normpath(os.path.join(reached, rest.pop(0)))
            if step in self._avoided:
                return True
            if os.path.islink(self._root + step):
                target = os.readlink(self._root + step)
                if target.startswith("/"):
                    reached = "/"
                links += 1
                rest = target.split("/") + rest
            else:
                reached = step
        return False


def read_memory(machine: Machine) -> Json:
    match = MEMORY.search(machine.poll("/proc/meminfo", HEAD_BYTES))
    if match is None:
        return {}
    total, available = map(int, match.groups())
    return {"memory_total_mib": total >> 10, "memory_used_mib": (total - available) >> 10}


def _read_from_start(file: int, limit: int) -> str:
    """Read a file in small pieces: under /proc/sys, one large read fails for lack of memory."""
    data = bytearray()
    while len(data) < limit:
        piece = os.pread(file, min(PIECE, limit), len(data))
        if not piece:
            break
        data += piece
    return os.fsdecode(bytes(data))


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
