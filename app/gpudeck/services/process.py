"""Settings of the whole process, for an entry point to make once."""

import ctypes
import gc
import logging
import os
import sys
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING

from gpudeck.model.masking import mask_text

if TYPE_CHECKING:
    from gpudeck.services.catalog import Catalog

MAX_FILES = 10_240  # The most that macOS grants.
M_ARENA_MAX = -8
LOG_BYTES = 2_000_000
OLD_LOGS = 2
SHORTEST_TURN_S = 0.001
TURN_PER_HOST_S = 0.00001
LONGEST_TURN_S = 0.005


class _MaskingFormatter(logging.Formatter):
    """A log format that masks secrets."""

    def format(self, record: logging.LogRecord) -> str:
        return mask_text(super().format(record))


class _PrivateLog(RotatingFileHandler):
    """A rotating log file that only its owner can read."""

    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        return open(descriptor, "a", encoding="utf-8", errors="backslashreplace")

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """Ignore a failed write. A full disk is reported when the database fails."""


def start_logging(path: Path, verbose: bool) -> None:
    """Log to standard error and to a file, which is created when the first line is logged."""
    ours = logging.getLogger("gpudeck")
    for old in ours.handlers[:]:
        ours.removeHandler(old)
        old.close()
    ours.setLevel(logging.DEBUG if verbose else logging.WARNING)
    for handler in (
        _PrivateLog(path, "a", LOG_BYTES, OLD_LOGS, delay=True),
        logging.StreamHandler(),
    ):
        handler.setFormatter(_MaskingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        ours.addHandler(handler)


def prepare_for_many_hosts() -> None:
    """Raise the limit on open files, and tune memory management for many hosts.

    Each host takes up to three descriptors, and each sample a few hundred short-lived objects.
    """
    gc.set_threshold(50_000, 20, 100)
    if sys.platform == "linux":
        with suppress(AttributeError):  # glibc would give the threads a heap each.
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 2)
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < MAX_FILES:
            with suppress(ValueError, OSError):
                wanted = MAX_FILES if hard < 0 else min(hard, MAX_FILES)
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def pace_threads(catalog: "Catalog") -> None:
    """From now on, fit a thread's turn at the interpreter to the number of hosts.

    The window's thread gives the interpreter up at many calls into Qt, and must soon get it back.
    But every waiting thread wakes once a turn, and hosts behind a jump host each have one.
    """

    def fit() -> None:
        turn_s = TURN_PER_HOST_S * len(catalog.contents.inventory.hosts)
        sys.setswitchinterval(min(max(turn_s, SHORTEST_TURN_S), LONGEST_TURN_S))

    catalog.changed.add(fit)
    fit()
