"""GPUs that someone holds without using them."""

from collections.abc import Mapping

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.health import HealthHistory
from gpudeck.model.processes import exemption_of
from gpudeck.model.sample import Gpu
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.status import Node
from gpudeck.model.usage import Hold
from gpudeck.model.wording import duration, listed
from gpudeck.rules.desktops import without_desktop

WARN_AFTER_S = 2 * 3600


def holds_on(node: Node, history: HealthHistory, settings: Settings) -> Mapping[int, Hold]:
    """Return the stored idle periods that the present reading confirms, by GPU index.

    A GPU that only exempt processes hold is left out.
    """
    pairs = ((gpu, history.holds.get((node.name, gpu.uuid or ""))) for gpu in node.sample.gpus)
    return {
        gpu.index: hold
        for gpu, hold in pairs
        if hold and hold.applies_to(_with_holders(node, gpu, history, settings), settings)
    }


def _with_holders(node: Node, gpu: Gpu, history: HealthHistory, settings: Settings) -> Gpu:
    """Return the GPU without its desktop programs and its exempt processes."""
    gpu = without_desktop(gpu, settings.desktop_programs)
    if not history.mutes or not gpu.processes:
        return gpu
    now = node.sample.time + node.clock_offset_s
    holders = tuple(
        process
        for process in gpu.processes
        if not exemption_of(node.name, node.facts, process, history.mutes, now)
    )
    return gpu.model_copy(update={"processes": holders})


def check_held_idle(
    node: Node, history: HealthHistory, settings: Settings = DEFAULTS
) -> list[Finding]:
    """Report GPUs that are occupied but idle.

    There is one finding for each set of owners, whose forgotten job may hold several GPUs.
    """
    if not history.holds or not (holds := holds_on(node, history, settings)):
        return []
    now = node.sample.time + node.clock_offset_s
    by_owner: dict[str, list[Gpu]] = {}
    for gpu in node.sample.gpus:
        if gpu.index in holds:
            held = _with_holders(node, gpu, history, settings)
            by_owner.setdefault(listed(held.owners), []).append(held)
    findings = []
    for owner, gpus in by_owner.items():
        hold = max((holds[gpu.index] for gpu in gpus), key=lambda each: each.since)
        idle_s = now - hold.since
        indexes = tuple(gpu.index for gpu in gpus)
        observed = duration(min(idle_s, hold.observed_s))
        noun = "GPUs" if len(gpus) > 1 else "GPU"
        which = f"{noun} {listed(map(str, indexes))}"
        findings.append(
            Finding(
                code="gpu-held-idle",
                cause=Cause.GPU_BUSY,
                severity=Severity.WARNING if hold.observed_s >= WARN_AFTER_S else Severity.INFO,
                hosts=(node.name,),
                gpus=indexes,
                subject=f"GPUs of {node.name} held by {owner}",
                title=f"{which} held idle",
                message=f"On {node.name}, {which} held by {owner} did no work whenever observed: "
                f"{observed} of the last {duration(idle_s)}.",
                evidence={f"pid {p.pid}": p.command for g in gpus for p in (g.processes or ())[:2]},
                fix=f"Ask {owner} whether it is still needed. The Processes page can do that, "
                "exempt the process, or end it.",
            )
        )
    return findings
