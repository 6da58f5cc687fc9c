"""What every launcher is, and what they have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from gpudeck.launchers.placement import Layout
from gpudeck.model.command import Command
from gpudeck.model.plan import Process, Role
from gpudeck.model.variables import Assignment, literal
from gpudeck.rules.networks import nccl_setting


@dataclass(frozen=True)
class Launcher:
    """`python` names the interpreter to inspect for a command, and `frameworks` what it must have.

    `connects` says that the ranks are known to talk to each other, so that they need a network.
    """

    summary: str
    plan_host: Callable[[Layout, int], Iterable[Process]]
    python: Callable[[Command], str | None]
    process_per_gpu: bool
    connects: bool
    frameworks: tuple[str, ...] = ()


def make_process(
    layout: Layout, index: int, role: Role, argv: Iterable[str], variables: Mapping[str, str]
) -> Process:
    """Put the user's variables after the launcher's, so that they win."""
    part = layout.job.hosts[index]
    ours = {"PYTHONUNBUFFERED": "1", **_gpu_variables(layout, index), **variables}
    assignments = (Assignment(name, literal(value)) for name, value in ours.items())
    return Process(
        role, tuple(argv), part.workdir, part.activation, (*assignments, *part.assignments)
    )


def interface_variables(layout: Layout, index: int) -> dict[str, str]:
    placement = layout.placements[index]
    if placement.endpoint is None:
        return {}
    name, facts = placement.endpoint.interface, layout.nodes[placement.host].facts
    return {"NCCL_SOCKET_IFNAME": nccl_setting(name, facts), "GLOO_SOCKET_IFNAME": name}


def _gpu_variables(layout: Layout, index: int) -> dict[str, str]:
    placement = layout.placements[index]
    if not placement.gpus:
        return {"CUDA_VISIBLE_DEVICES": ""}
    # CUDA does not count a GPU that is lost, which shifts the indexes after it.
    indexes_hold = not any(gpu.error for gpu in layout.nodes[placement.host].sample.gpus)
    names = (
        str(gpu.index) if indexes_hold else gpu.uuid or str(gpu.index) for gpu in placement.gpus
    )
    return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": ",".join(names)}
