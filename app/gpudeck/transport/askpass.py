"""Passes the questions of the system's ssh to us, through SSH_ASKPASS and two named pipes."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from gpudeck.transport.stream import Resources

# SSH_ASKPASS_PROMPT is "none" for a notice and "confirm" for a yes-or-no question.
_SCRIPT = """\
#!/bin/sh
printf '%s\\n%s\\000' "$SSH_ASKPASS_PROMPT" "$1" > "${0%/*}/questions"
[ "$SSH_ASKPASS_PROMPT" = none ] && exit
IFS= read -r answer < "${0%/*}/answers" && printf '%s\\n' "$answer"
"""


class Asked(NamedTuple):
    kind: str
    text: str


class Askpass:
    """A pipe keeps nothing on disk, and the folder is private."""

    def __init__(self, resources: Resources) -> None:
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")  # /tmp may forbid running programs.
        folder = tempfile.TemporaryDirectory(
            prefix="gpudeck-", dir=runtime if os.access(runtime, os.W_OK) else None
        )
        resources.add(folder.cleanup)
        script = Path(folder.name, "askpass")
        script.write_text(_SCRIPT)
        script.chmod(0o700)
        # Before OpenSSH 8.4, only DISPLAY switches it on.
        self.variables = {
            "SSH_ASKPASS": str(script),
            "SSH_ASKPASS_REQUIRE": "force",
            "DISPLAY": os.environ.get("DISPLAY") or "none",
        }
        self.questions = _open_pipe(script.with_name("questions"), resources)
        self._answers = _open_pipe(script.with_name("answers"), resources)
        self._unread = b""

    def read(self) -> list[Asked]:
        *whole, self._unread = (self._unread + os.read(self.questions, 1 << 16)).split(b"\0")
        return [Asked(*os.fsdecode(each).split("\n", 1)) for each in whole]

    def answer(self, text: str) -> None:
        os.write(self._answers, os.fsencode(text.partition("\n")[0] + "\n"))


def _open_pipe(path: Path, resources: Resources) -> int:
    """Opened both ways, so that neither side waits for the other to open it."""
    os.mkfifo(path, 0o600)
    descriptor = os.open(path, os.O_RDWR)
    resources.add(lambda: os.close(descriptor))
    return descriptor
