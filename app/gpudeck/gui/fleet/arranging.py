"""The ways to sort and group hosts on the Fleet page."""

from collections.abc import Callable, Iterable
from typing import Any

from gpudeck.gui import marks
from gpudeck.model.finding import errors_in
from gpudeck.model.ordering import natural_key
from gpudeck.model.sample import GpuUse
from gpudeck.model.wording import short_gpu_name
from gpudeck.services import HostHealth

AS_LISTED = "As in the inventory"


def _hottest(host: HostHealth) -> int:
    """Sort key for heat, in steps of five degrees so that the order does not change each second."""
    if not host.status.online:
        return 0
    return max((gpu.temperature_c or 0 for gpu in host.status.gpus), default=0) // 5


ORDERS: dict[str, Callable[[HostHealth], Any]] = {
    "By name": lambda host: 0,
    AS_LISTED: lambda host: 0,
    "Problems first": lambda host: (-len(errors_in(host.findings)), -len(host.problems)),
    "Most free first": lambda host: -host.uses.count(GpuUse.FREE),
    "Busiest first": lambda host: (
        -sum(each.use is GpuUse.BUSY and not each.withheld for each in host.availability)
    ),
    "Hottest first": lambda host: -_hottest(host),
}
GROUPINGS: dict[str, Callable[[HostHealth], str]] = {
    "No sections": lambda host: "",
    "By group": lambda host: " ".join(f"@{g}" for g in host.status.host.groups) or "In no group",
    "By GPU model": lambda host: next(
        (short_gpu_name(g.name) for g in host.status.gpus), "No GPU seen"
    ),
    "By driver": lambda host: host.status.driver or "No driver seen",
    "By state": lambda host: marks.host_mark(host.status, host.findings).word,
}


def in_order(hosts: Iterable[HostHealth], order: str) -> list[HostHealth]:
    """Sort hosts. Those that tie stand by name."""
    if order == AS_LISTED:
        return list(hosts)
    return sorted(hosts, key=lambda host: (ORDERS[order](host), natural_key(host.status.name)))


def in_sections(hosts: Iterable[HostHealth], grouping: str) -> dict[str, list[HostHealth]]:
    sections: dict[str, list[HostHealth]] = {}
    for host in hosts:
        sections.setdefault(GROUPINGS[grouping](host), []).append(host)
    return dict(sorted(sections.items()))
