"""Frames: one JSON object a line, behind a marker that login noise does not contain."""

import json
import os
import threading
from typing import IO, Any, Dict, Optional

Json = Dict[str, Any]

MARKER = b"\x1eGPUDECK "
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))

# Why a request failed. The desktop acts on these codes, never on the message.
FAILED = "failed"
CLAIM_TAKEN = "claim-taken"
OTHER_MACHINE = "other-machine"
NO_FOLDER = "no-folder"


class RequestError(Exception):
    """A request that cannot be met. The message is for the user, and the code for the desktop."""

    def __init__(self, message: str, code: str = FAILED) -> None:
        super().__init__(message)
        self.code = code


def error_reply(error: Exception) -> Json:
    return {"error": str(error), "code": error.code if isinstance(error, RequestError) else FAILED}


def encode(message: Json) -> bytes:
    return os.fsencode(_ENCODER.encode(message)) + b"\n"


def decode(line: bytes) -> Json:
    message: Json = json.loads(os.fsdecode(line))
    return message


def parse_frame(line: bytes) -> Optional[Json]:
    """Return the frame on this line, or None for noise."""
    _, marker, body = line.partition(MARKER)
    return decode(body) if marker else None


class FrameWriter:
    """Writes whole frames from any thread."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._lock = threading.Lock()

    def send(self, message: Json) -> None:
        line = encode(message)
        with self._lock:
            self._stream.write(MARKER + line)
            self._stream.flush()
