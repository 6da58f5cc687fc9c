"""Runs a command line that the user typed, in the account's shell, as ssh would."""

import os
import select
import subprocess
import time
from typing import Set

from .children import Children
from .wire import Json

LONGEST_OUTPUT = 64 << 10
POLL_S = 0.1


class Commands:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._cancelled: Set[str] = set()

    def run(self, token: str, line: str, limit_s: float) -> Json:
        """`status` is None for a command that was killed: at its deadline, or on request."""
        deadline, output, size = time.monotonic() + limit_s, b"", 0
        home = os.path.expanduser("~")
        with self._children.started(
            [os.environ.get("SHELL") or "sh", "-c", line],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=home if os.path.isdir(home) else "/",
        ) as child:
            assert child.stdout is not None
            pipes = [child.stdout.fileno()]
            while time.monotonic() < deadline and token not in self._cancelled:
                has_ended = child.poll() is not None
                if select.select(pipes, [], [], 0 if has_ended else POLL_S)[0]:
                    chunk = os.read(pipes[0], 1 << 16)
                    output, size = (output + chunk)[:LONGEST_OUTPUT], size + len(chunk)
                    pipes = pipes if chunk else []
                elif has_ended:
                    break
            status = child.returncode
            child.stdout.close()
        self._cancelled.discard(token)
        return {
            "status": status,
            "text": output.decode(errors="replace"),
            "cut": size > len(output),
        }

    def cancel(self, token: str) -> Json:
        self._cancelled.add(token)
        return {}
