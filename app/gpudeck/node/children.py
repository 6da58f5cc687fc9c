"""Short-lived helper processes, each with a deadline, none outliving the probe."""

import contextlib
import os
import signal
import subprocess
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set


class Outcome(NamedTuple):
    status: Optional[int]  # None: it ran past its deadline.
    output: bytes
    errors: str

    def last_error(self) -> str:
        lines = self.errors.strip().splitlines()
        return lines[-1][:500] if lines else f"exit status {self.status}"


class Children:
    def __init__(self) -> None:
        self._groups: Set[int] = set()

    def run(
        self, argv: List[str], stdin: bytes, variables: Dict[str, str], folder: str, limit_s: float
    ) -> Outcome:
        pipe = subprocess.PIPE
        with self.started(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, cwd=folder
        ) as child:
            try:
                output, errors = child.communicate(stdin, timeout=limit_s)
            except subprocess.TimeoutExpired:
                return Outcome(None, b"", "")
            return Outcome(child.returncode, output, os.fsdecode(errors))

    @contextlib.contextmanager
    def started(self, argv: List[str], **options: Any) -> "Iterator[subprocess.Popen[bytes]]":
        """A child that has not been waited for when the block ends is killed, with its group."""
        child = subprocess.Popen(argv, start_new_session=True, **options)
        self._groups.add(child.pid)
        try:
            yield child
        finally:
            if child.returncode is None:
                _kill_group(child.pid)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(1.0)
            self._groups.discard(child.pid)

    def kill_all(self) -> None:
        for group in list(self._groups):
            _kill_group(group)


def _kill_group(group: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
