"""How a reading travels from the GPU reader to the process that started it.

Both run the same Python, so they can use marshal, which costs a fraction of what JSON does.
"""

import marshal
from typing import Optional

from ..common.changes import find_changes
from ..common.wire import MARKER, Json

LENGTH_BYTES = 4


class AnswerPacker:
    """Packs each reading as `{"changes": ...}` to the one before, or else as `{"whole": ...}`."""

    def __init__(self) -> None:
        self._last: Json = {}

    def pack(self, reading: Json) -> bytes:
        changes = find_changes(self._last, reading)
        self._last = reading
        body = marshal.dumps({"whole": reading} if changes is None else {"changes": changes})
        return MARKER + len(body).to_bytes(LENGTH_BYTES, "big") + body


def unpack_answer(received: bytes) -> Optional[Json]:
    """Return None until it has arrived in full. What a library printed around it is ignored."""
    rest = received.partition(MARKER)[2]
    end = LENGTH_BYTES + int.from_bytes(rest[:LENGTH_BYTES], "big")
    return marshal.loads(rest[LENGTH_BYTES:end]) if len(rest) >= end else None
