"""Whether a GPU's PCIe link is as wide as it should be."""

from functools import partial

from gpudeck.checks.driver import gpu_subject
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.health import HealthHistory
from gpudeck.model.sample import Gpu
from gpudeck.model.status import Node
from gpudeck.model.vitals import PciGpu

LOADED_PCT = 50
MAX_LANES = 16


def check_link(node: Node, gpu: Gpu, history: HealthHistory) -> Finding | None:
    """Report a GPU that uses fewer PCIe lanes than it could.

    An idle card may narrow its link, so the finding starts only under load. It then lasts until the
    link is wide again.

    Many slots and servers give a card fewer lanes than it has. That is a fault only if the card has
    had more there, or its slot says that it has more.
    """
    width = gpu.link_width
    if not width or width >= MAX_LANES:
        return None
    card = next((each for each in node.vitals.pci_gpus if each.bus == gpu.bus), PciGpu(bus=""))
    card_lanes = min(filter(None, (gpu.pcie_max_width, card.card_width)), default=0)
    # A GPU on the processor's own chip, such as the GB10, reports a link that it does not use.
    slot_lanes = 0 if gpu.unified_memory else min(card_lanes, card.slot_width or 0)
    seen_lanes = history.link_widths.get(node.name, {}).get(gpu.link_key, 0)
    is_fault = width < max(slot_lanes, seen_lanes)
    subject = f"{'link' if is_fault else 'lanes'} of {gpu_subject(node, gpu)}"
    counts = (gpu.utilization_pct or 0) >= LOADED_PCT or subject in history.first_seen
    if not (counts and (is_fault or width < card_lanes)):
        return None
    finding = partial(
        Finding,
        cause=Cause.SLOW_LINK,
        hosts=(node.name,),
        gpus=(gpu.index,),
        subject=subject,
        title=f"GPU {gpu.index} runs at PCIe x{width}",
        evidence={
            "bus": gpu.bus,
            "lanes": width,
            "card_lanes": card_lanes or None,
            "slot_lanes": slot_lanes or None,
            "widest_seen": seen_lanes or None,
        },
    )
    name = f"GPU {gpu.index} of {node.name}"
    if not is_fault:
        return finding(
            code="pcie-fewer-lanes",
            severity=Severity.INFO,
            message=f"{name} uses {width} of its {card_lanes} PCIe lanes. Many servers and "
            "workstations are built that way, and it has not been seen to use more here.",
            fix="Nothing to do, unless the board's manual promises more for this slot.",
        )
    if width < slot_lanes:
        more = f"its slot has {slot_lanes}"
        if_intended = "mute this finding"
    else:
        more = f"it has used {seen_lanes}"
        if_intended = f"accept it with `gpudeck check --accept-gpus {node.name}`"
    return finding(
        code="pcie-narrow",
        severity=Severity.WARNING,
        message=f"Under load, {name} uses {width} PCIe lanes, although {more}. That slows copies "
        "and all-reduce.",
        fix="See in the board's manual whether the slot shares its lanes with one that is now in "
        f"use. If not, reseat the card and its riser. If this width is intended, {if_intended}.",
    )


def is_narrower_only_than_before(finding: Finding) -> bool:
    """Whether this warning would clear if the link's earlier width were forgotten."""
    lanes = finding.evidence.get("lanes")
    slot_lanes = finding.evidence.get("slot_lanes")
    return finding.code == "pcie-narrow" and slot_lanes in (None, lanes)
