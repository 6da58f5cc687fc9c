"""From a job and its nodes to a plan. A new engine is one module and one row of `LAUNCHERS`."""

from collections.abc import Mapping

from gpudeck.launchers import (
    accelerate,
    command,
    deepspeed,
    env,
    horovod,
    mpi,
    mxnet,
    platoon,
    tensorflow,
    torchrun,
)
from gpudeck.launchers.launcher import Launcher
from gpudeck.launchers.placement import Layout, place
from gpudeck.model.mpi import Mpi, MpiKind
from gpudeck.model.plan import HostPlan, Plan
from gpudeck.model.profile import Job
from gpudeck.model.status import Node

LAUNCHERS: Mapping[str, Launcher] = {
    module.__name__.rpartition(".")[2]: module.LAUNCHER
    for module in (
        *(torchrun, command, env, deepspeed, accelerate),
        *(mpi, horovod, mxnet, tensorflow, platoon),
    )
}
# Lets all else be checked while the first host's MPI is not known. Such a plan is never started.
ANY_MPI = Mpi(MpiKind.OPEN_MPI, "4")


def uses_mpi(job: Job) -> bool:
    return LAUNCHERS[job.profile.launcher].uses_mpi(job.profile, len(job.hosts))


def plan_job(job: Job, nodes: Mapping[str, Node], installed: Mpi = ANY_MPI) -> Plan:
    """Make the nearest plan that the nodes allow. The checks say where it falls short."""
    launcher = LAUNCHERS[job.profile.launcher]
    placements, port = place(job, nodes, launcher.process_per_gpu, launcher.port_per_rank)
    layout = Layout(job, nodes, placements, port, installed)
    files = (*launcher.files(layout).items(), *job.files)
    hosts = (
        HostPlan(placement, tuple(launcher.plan_host(layout, index)), files)
        for index, placement in enumerate(placements)
    )
    return Plan(tuple(hosts), port, mpi.plan_hops(layout) if uses_mpi(job) else ())
