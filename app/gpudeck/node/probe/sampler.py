"""Builds the sample of a host's readings that is sent every second."""

import contextlib
import re
import time
from typing import Dict, List, Optional, Tuple

from ..common.wire import Json
from ..machine import HEAD_BYTES, Machine, read_memory
from ..system.cuda import kernel_gpus
from ..system.mounts import read_disk, unescape
from .nvml_watch import NvmlReading

# Network and FUSE mounts are left out: statvfs on them can block for ever.
LOCAL_FILE_SYSTEMS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "overlay"}
SYSTEM_MOUNTS = ("/boot", "/etc/", "/run/", "/snap/", "/var/snap/")
CONTAINERS = re.compile(r"/var/lib/[^/]+/.")  # Not /var/lib/docker itself, which can be a disk.
MEMORY_STALL = re.compile(r"full avg10=([\d.]+)")
MOUNT_LIST_LIFE_S = 30.0
SLOW_INTERVAL_S = 2.5


class Sampler:
    """Takes samples. Rates are differences between calls, so the first sample has none."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._cpu_ticks: Optional[Tuple[int, int]] = None
        self._byte_counts: Dict[str, Tuple[int, int]] = {}
        self._sampled_at = 0.0
        self._mounts: List[str] = []
        self._mounts_expire = self._slow_due = 0.0
        self._slow: Json = {}

    def sample(self, reading: NvmlReading) -> Json:
        """Return what a sample has beside the reading's `values`."""
        now = time.monotonic()
        if now >= self._slow_due:
            self._slow_due = now + SLOW_INTERVAL_S
            self._slow = {"memory_stall_pct": self._memory_stall(), "disks": self._disks(now)}
        sample = {
            **read_memory(self._machine),
            **self._slow,
            "time": time.time(),
            "monotonic": now,
            "cpu_pct": self._cpu_pct(),
            "traffic": self._traffic(now - self._sampled_at),
        }
        self._sampled_at = now
        if reading.waited_s:
            sample["nvml_waited_s"] = reading.waited_s
        if reading.state != "ok":
            error = None if reading.state in ("pending", "slow") else "no-driver"
            sample["gpus"] = [dict(gpu, error=error) for gpu in kernel_gpus(self._machine)]
        return sample

    def _cpu_pct(self) -> Optional[float]:
        line = self._machine.poll("/proc/stat", HEAD_BYTES).partition("\n")[0]
        ticks = list(map(int, line.split()[1:9]))
        if len(ticks) < 5:
            return None
        total = sum(ticks)
        idle = ticks[3] + ticks[4]
        before = self._cpu_ticks
        self._cpu_ticks = (total, idle)
        if before is None or total <= before[0]:
            return None
        return round(min(100.0, max(0.0, 100 - 100 * (idle - before[1]) / (total - before[0]))), 1)

    def _memory_stall(self) -> Optional[float]:
        """The share of the last ten seconds in which every task waited for memory."""
        match = MEMORY_STALL.search(self._machine.poll("/proc/pressure/memory", HEAD_BYTES))
        return float(match.group(1)) if match else None

    def _disks(self, now: float) -> List[Json]:
        if now >= self._mounts_expire:
            self._mounts = parse_local_mounts(self._machine.read("/proc/mounts"))
            self._mounts_expire = now + MOUNT_LIST_LIFE_S
        disks = []
        for mount in self._mounts:
            with contextlib.suppress(OSError):
                disks.append(read_disk(self._machine, mount))
        return disks

    def _traffic(self, elapsed_s: float) -> List[Json]:
        before = self._byte_counts
        self._byte_counts = {}
        traffic = []
        for line in self._machine.poll("/proc/net/dev").splitlines()[2:]:
            label, _, numbers = line.rpartition(":")
            name = label.strip()
            fields = numbers.split()
            received = int(fields[0])
            sent = int(fields[8])
            self._byte_counts[name] = (received, sent)
            if name in before and received >= before[name][0] and sent >= before[name][1]:
                traffic.append(
                    {
                        "interface": name,
                        "received_bytes_per_s": round((received - before[name][0]) / elapsed_s),
                        "sent_bytes_per_s": round((sent - before[name][1]) / elapsed_s),
                    }
                )
        return traffic


def parse_local_mounts(table: str) -> List[str]:
    """Pick one mount point for each local file system out of /proc/mounts."""
    mounts: Dict[str, str] = {}
    for line in table.splitlines():
        device, mount, kind = line.split(" ")[:3]
        is_relevant = not (mount.startswith(SYSTEM_MOUNTS) or CONTAINERS.match(mount))
        if kind in LOCAL_FILE_SYSTEMS and is_relevant:  # A ZFS pool's datasets share its space.
            mounts.setdefault(
                device.partition("/")[0] if kind == "zfs" else device, unescape(mount)
            )
    return list(mounts.values())[:16]
