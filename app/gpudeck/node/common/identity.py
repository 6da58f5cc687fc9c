"""Identifies this machine, so that a run's state is only judged on the host that started it."""

import contextlib
import functools
import importlib
import os
import socket
import time
from typing import Any, Optional

SEPARATOR = " "
CLOCK_BOOTTIME = 7
CLOCKS_DIFFER_S = 300


def machine_identity() -> str:
    """Return two hashes: one that survives a reboot, and one that survives a host name change.

    Clones of one disk share a machine-id, so the host name is part of the first. The user is part
    of both, since another login cannot see a job's variables.
    """
    lasting = [_read("/etc/machine-id"), socket.gethostname()]
    return _digest(*lasting) + SEPARATOR + _boot_hash()


def is_this_machine(identity: Optional[str]) -> bool:
    """Whether `identity` is this machine's. Runs of older versions have none, and count as ours."""
    if not identity:
        return True
    return not set(identity.split(SEPARATOR)).isdisjoint(machine_identity().split(SEPARATOR))


def is_this_boot(identity: Optional[str]) -> bool:
    """Whether `identity` has this boot and these namespaces. A clone of the disk never does."""
    return _boot_hash() in (identity or "").split(SEPARATOR)


def was_up_at(moment: float) -> bool:
    """Whether this machine last booted well before the Unix time `moment`."""
    return time.time() - time.clock_gettime(CLOCK_BOOTTIME) < moment - CLOCKS_DIFFER_S


def _boot_hash() -> str:
    return _digest(_read("/proc/sys/kernel/random/boot_id"), _namespace("net"), _namespace("pid"))


def _digest(*parts: str) -> str:
    """Hash the parts with the user id, because a raw machine-id must not leave its machine."""
    return str(_sha256()(os.fsencode("\0".join((*parts, str(os.getuid()))))).hexdigest()[:20])


@functools.lru_cache(maxsize=1)
def _sha256() -> Any:
    """Prefer Python's own code, as `random` does: hashlib loads OpenSSL, which takes megabytes."""
    for module in ("_sha2", "_sha256"):
        with contextlib.suppress(ImportError):
            return importlib.import_module(module).sha256
    return importlib.import_module("hashlib").sha256


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read().strip()
    except OSError:
        return ""


def _namespace(kind: str) -> str:
    try:
        return os.readlink("/proc/self/ns/" + kind)
    except OSError:
        return ""
