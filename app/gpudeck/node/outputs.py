"""Collects what a run's processes print, and what they write to log files of their own."""

import contextlib
import functools
import glob
import os
import selectors
import time
from typing import Callable, Dict, List, Tuple

from . import run_folder
from .recorder import Recorder

CHUNK = 1 << 16
SEARCH_INTERVAL_S = 0.5


class Outputs:
    def __init__(self, folder: str, count: int) -> None:
        logs = (run_folder.open_private(run_folder.log_path(folder, n)) for n in range(count))
        self._writers: List[Callable[[bytes], None]] = [functools.partial(_append, n) for n in logs]
        self._pipes = selectors.DefaultSelector()
        self._patterns: Dict[int, str] = {}
        self._files: Dict[str, Tuple[int, Recorder]] = {}
        self._searched_at = 0.0

    def add_pipe(self, index: int, descriptor: int) -> None:
        self._pipes.register(descriptor, selectors.EVENT_READ, Recorder(self._writers[index]))

    def add_files(self, index: int, pattern: str) -> None:
        self._patterns[index] = pattern

    def pump(self, wait_s: float) -> None:
        for key, _ in self._pipes.select(wait_s):
            chunk = os.read(key.fd, CHUNK)
            key.data.feed(chunk)
            if not chunk:
                key.data.flush()
                self._pipes.unregister(key.fd)
        if time.monotonic() - self._searched_at > SEARCH_INTERVAL_S:
            self._read_files()
        for recorder in self._recorders():
            recorder.settle()

    def finish(self) -> None:
        self._read_files()
        for recorder in self._recorders():
            recorder.flush()

    def _read_files(self) -> None:
        self._searched_at = time.monotonic()
        for index, pattern in self._patterns.items():
            for path in sorted(set(glob.glob(pattern)) - set(self._files)):
                with contextlib.suppress(OSError):
                    self._files[path] = os.open(path, os.O_RDONLY), Recorder(self._writers[index])
        for descriptor, recorder in self._files.values():
            with contextlib.suppress(OSError):
                recorder.feed(os.read(descriptor, 64 * CHUNK))

    def _recorders(self) -> List[Recorder]:
        piped = [key.data for key in self._pipes.get_map().values()]
        return piped + [recorder for _, recorder in self._files.values()]


def _append(log: int, records: bytes) -> None:
    with contextlib.suppress(OSError):  # On a full disk the job goes on without its log.
        os.write(log, records)
