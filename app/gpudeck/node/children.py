"""Short-lived helper processes, each with a deadline, none outliving the probe."""

import contextlib
import os
import signal
import subprocess
from typing import Dict, List, NamedTuple, Optional, Set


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
        child = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, cwd=folder,
            start_new_session=True,
        )  # fmt: skip
        self._groups.add(child.pid)
        try:
            output, errors = child.communicate(stdin, timeout=limit_s)
            return Outcome(child.returncode, output, os.fsdecode(errors))
        except subprocess.TimeoutExpired:
            _kill_group(child.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1.0)
            return Outcome(None, b"", "")
        finally:
            self._groups.discard(child.pid)

    def kill_all(self) -> None:
        for group in list(self._groups):
            _kill_group(group)


def _kill_group(group: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
