"""A sample in parts: the GPUs' gauges and the traffic as plain numbers, and all the rest.

Making a `Gpu` for each GPU every second would be the largest cost of watching many hosts. So the
whole sample is put together only when something asks for it.
"""

from operator import attrgetter
from typing import Final, Self

from gpudeck.model.sample import Gpu, Sample, Traffic

# The probe sends them in this order.
GAUGES = (
    "utilization_pct", "memory_used_mib", "temperature_c", "power_w", "sm_clock_mhz",
    "memory_clock_mhz", "fan_pct",
)  # fmt: skip
LOAD: Final = 0
LOAD_AND_MEMORY = slice(2)
_Int = int | None
Gauges = tuple[_Int, _Int, _Int, float | None, _Int, _Int, _Int]
"""One GPU's values of `GAUGES`."""

Flow = tuple[str, int, int]
"""One interface's `Traffic`."""

_gauges_of = attrgetter(*GAUGES)
_flow_of = attrgetter(*Traffic.model_fields)


class SplitSample:
    """`rest` is the sample, except that its GPUs' gauges and its traffic may be out of date.

    Its `gpus` stay the same object for as long as only their gauges change.
    """

    def __init__(
        self,
        rest: Sample,
        gauges: tuple[Gauges, ...],
        flows: tuple[Flow, ...],
        whole: Sample | None = None,
    ) -> None:
        self.rest = rest
        self.gauges = gauges
        self.flows = flows
        self._whole = whole

    @classmethod
    def of(cls, sample: Sample) -> Self:
        gauges = tuple(map(_gauges_of, sample.gpus))
        return cls(sample, gauges, tuple(map(_flow_of, sample.traffic)), sample)

    @property
    def whole(self) -> Sample:
        if self._whole is None:
            gpus = tuple(map(self.gpu_at, range(len(self.gauges))))
            traffic = tuple(
                Traffic(interface=name, received_bytes_per_s=received, sent_bytes_per_s=sent)
                for name, received, sent in self.flows
            )
            self._whole = self.rest.with_changes({"gpus": gpus, "traffic": traffic})
        return self._whole

    def gpu_at(self, place: int) -> Gpu:
        gauges = dict[str, object](zip(GAUGES, self.gauges[place], strict=True))
        return self.rest.gpus[place].with_changes(gauges)

    def without_fresh_gauges(self) -> "SplitSample":
        return SplitSample(self.rest, self.gauges, self.flows, self._whole or self.rest)
