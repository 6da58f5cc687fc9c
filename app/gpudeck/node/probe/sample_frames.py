"""Makes a frame of each sample: of what has changed if that can be told, and else of all of it."""

from ..common.changes import find_changes
from ..common.wire import Json
from .nvml_watch import NvmlReading


class SampleFrames:
    """It must be given every reading of one `NvmlWatch`."""

    def __init__(self) -> None:
        self._nvml_values: Json = {}
        self._host: Json = {}

    def frame(self, reading: NvmlReading, host: Json) -> Json:
        changes = find_changes(self._host, host) if reading.values is self._nvml_values else None
        self._nvml_values = reading.values
        self._host = host
        if changes is None:
            return {"sample": {**reading.values, **host}}
        return {"changes": {**reading.changes, **changes}}
