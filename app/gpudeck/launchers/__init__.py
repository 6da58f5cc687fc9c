"""From a job and its nodes to a plan. A new engine is one module and one row of `LAUNCHERS`."""

from collections.abc import Mapping

from gpudeck.launchers import command, torchrun
from gpudeck.launchers.launcher import Launcher
from gpudeck.launchers.placement import place
from gpudeck.model.plan import HostPlan, Plan
from gpudeck.model.profile import Job
from gpudeck.model.status import Node

LAUNCHERS: Mapping[str, Launcher] = {"torchrun": torchrun.LAUNCHER, "command": command.LAUNCHER}


def plan_job(job: Job, nodes: Mapping[str, Node]) -> Plan:
    """Make the nearest plan that the nodes allow. The checks say where it falls short."""
    launcher = LAUNCHERS[job.profile.launcher]
    layout = place(job, nodes, launcher.process_per_gpu)
    hosts = (
        HostPlan(placement, tuple(launcher.plan_host(layout, index)))
        for index, placement in enumerate(layout.placements)
    )
    return Plan(tuple(hosts), layout.port)
