"""Which communication libraries a lab uses, so that it gets no notes about the others."""

from collections.abc import Iterable

from gpudeck.model.finding import Finding
from gpudeck.model.profile import Profile
from gpudeck.model.status import Node

PS_LITE = "ps-lite"


def uses_ps_lite(profiles: Iterable[Profile | None], nodes: Iterable[Node]) -> bool:
    """Whether a profile, or the command of a process on a GPU, names MXNet."""
    from gpudeck.launchers import LAUNCHERS  # Slow to import, and not needed to open the window.

    if any(each and LAUNCHERS[each.launcher].uses_ps_lite for each in profiles):
        return True
    processes = (each for node in nodes for gpu in node.sample.gpus for each in gpu.processes or ())
    return any("mxnet" in (each.command or "").lower() for each in processes)


def without_unused_engines(
    findings: Iterable[Finding], profiles: Iterable[Profile | None], nodes: Iterable[Node]
) -> list[Finding]:
    found = list(findings)
    kept = [each for each in found if each.subject != f"{each.code} {PS_LITE}"]
    return found if len(kept) == len(found) or uses_ps_lite(profiles, nodes) else kept
