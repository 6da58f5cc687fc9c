"""Makes a frame of each sample: of what has changed if that can be told, and else of all of it."""

from operator import itemgetter

from ..common.changes import find_changes
from ..common.wire import Json
from .nvml_watch import NvmlReading

# These change all the time, and the desktop reads a list of numbers fastest. It knows their order.
GAUGES = (
    "utilization_pct", "memory_used_mib", "temperature_c", "power_w", "sm_clock_mhz",
    "memory_clock_mhz", "fan_pct",
)  # fmt: skip
_are_gauges = frozenset(GAUGES).issuperset
_flow_of = itemgetter("interface", "received_bytes_per_s", "sent_bytes_per_s")


class SampleFrames:
    """It must be given every reading of one `NvmlWatch`."""

    def __init__(self) -> None:
        self._nvml_values: Json = {}
        self._host: Json = {}

    def frame(self, reading: NvmlReading, host: Json) -> Json:
        changes = find_changes(self._host, host) if reading.values is self._nvml_values else None
        self._nvml_values = reading.values
        self._host = host
        if changes is None or "gpus" in changes:  # Without NVML, the kernel lists the GPUs.
            return {"sample": {**reading.values, **host}}
        changes = {**reading.changes, **changes}
        frame: Json = {"changes": changes}
        if "traffic" in changes:
            frame["flows"] = list(map(_flow_of, changes.pop("traffic")))
        if "gpus" in changes:
            frame["gauges"] = [list(map(gpu.get, GAUGES)) for gpu in reading.values["gpus"]]
            others = _without_gauges(changes.pop("gpus"))
            if others:
                changes["gpus"] = others
        return frame


def _without_gauges(by_place: Json) -> Json:
    return {
        place: {key: value for key, value in changed.items() if key not in GAUGES}
        for place, changed in by_place.items()
        if not _are_gauges(changed)
    }
