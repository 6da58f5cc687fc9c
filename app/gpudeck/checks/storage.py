"""Disks and network mounts."""

import shlex
from collections.abc import Sequence

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.sample import Disk
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.status import Node
from gpudeck.model.vitals import MountState, NetworkMount
from gpudeck.model.wording import some

# Both must hold, so that neither a small disk nor a huge one raises a false alarm.
LOW_INODES_SHARE = 0.05
LOW_INODES = 100_000
FULL_SHARE = 0.01
FULL_GIB = 1.0
FULL_INODES = 1000


def check_disks(node: Node, settings: Settings = DEFAULTS) -> list[Finding]:
    return [
        finding
        for disk in node.sample.disks
        for finding in _check_room(disk, (node.name,), f"{disk.mount} of {node.name}", settings)
    ]


def check_mounts(nodes: Sequence[Node], settings: Settings = DEFAULTS) -> list[Finding]:
    """Report network mounts that hang, fail or are nearly full.

    A server that hangs is one finding, and so is an export that fails or fills.
    """
    failing: dict[str, dict[str, NetworkMount]] = {}
    working: dict[str, dict[str, Disk]] = {}
    for node in nodes:
        for mount in node.vitals.mounts:
            if mount.state is not MountState.OK:
                is_hung = mount.state is MountState.HUNG
                at_fault = _server(mount.source) if is_hung else mount.source
                failing.setdefault(at_fault, {}).setdefault(node.name, mount)
            elif mount.disk:
                working.setdefault(mount.source, {})[node.name] = mount.disk
    findings = [
        _unavailable(at_fault, mounts, list(working.get(next(iter(mounts.values())).source, ())))
        for at_fault, mounts in failing.items()
    ]
    for source, disks in working.items():
        disk = next(iter(disks.values()))
        findings += _check_room(disk, tuple(disks), f"{source} (mounted at {disk.mount})", settings)
    return findings


def _server(source: str) -> str:
    """Take the server from a source such as `nas:/home`, `user@nas:data` or `//nas/share`."""
    return source.split("/")[2] if source.startswith("//") else source.rpartition(":")[0] or source


def _unavailable(source: str, mounts: dict[str, NetworkMount], fine_on: list[str]) -> Finding:
    first = next(iter(mounts.values()))
    is_hung = first.state is MountState.HUNG
    effect = "A job that touches it will freeze." if is_hung else "Nothing on it can be read."
    where = f"the network between it and {some(mounts)}" if fine_on else "its server"
    return Finding(
        code=f"mount-{first.state}",
        cause=Cause.MOUNT_UNAVAILABLE,
        severity=Severity.ERROR,
        hosts=tuple(mounts),
        subject=f"mount {source}",
        title=f"{first.mount} {'hangs' if is_hung else 'is broken'}",
        message=f"{source} {'does not answer' if is_hung else 'gives an error'} on "
        f"{some(mounts)}. {effect}",
        evidence={"mount": first.mount, "error": first.error, "works_on": some(fine_on) or None},
        fix=f"Check {where}. If it stays so, unmount it by force and mount it again.",
    )


def _check_room(disk: Disk, hosts: tuple[str, ...], name: str, settings: Settings) -> list[Finding]:
    if disk.read_only:
        return []
    space = _severity(
        disk.free_gib, disk.total_gib, settings.disk_low_gb, settings.disk_low_pct / 100, FULL_GIB
    )
    inodes = _severity(
        disk.inodes_free, disk.inodes_total, LOW_INODES, LOW_INODES_SHARE, FULL_INODES
    )
    severity = space or inodes
    if severity is None:
        return []
    du = f"sudo du -x -d 2 {shlex.quote(disk.mount)}"
    if inodes and (space is None or inodes.is_worse_than(space)):
        severity = inodes
        code = "inodes-low"
        title = "is running out of inodes"
        message = f"{name} has room for {disk.inodes_free:,} more files, however small."
        fix = f"Find the folders with the most files, with `{du} --inodes`, and pack them."
    else:
        code = "disk-low"
        title = "is full" if space is Severity.ERROR else "is nearly full"
        message = f"{name} has {disk.free_gib:,.1f} of {disk.total_gib:,.0f} GB free."
        fix = f"Find what is large, with `{du} -h`. Old checkpoints and ~/.cache often are."
    return [
        Finding(
            code=code,
            cause=Cause.DISK_FULL,
            severity=severity,
            hosts=hosts,
            subject=f"room on {name}",
            title=f"{disk.mount} {title}",
            message=f"{message} A job that cannot write its checkpoint fails.",
            evidence=disk.model_dump(include={"free_gib", "inodes_free"}),
            fix=fix,
        )
    ]


def _severity(
    free: float | None, total: float | None, low: float, low_share: float, full: float
) -> Severity | None:
    if free is None or not total:
        return None
    if free < min(full, total * FULL_SHARE):
        return Severity.ERROR
    return Severity.WARNING if free < min(low, total * low_share) else None
