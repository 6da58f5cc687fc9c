"""MXNet's parameter server: a scheduler on the first host, servers in turn, and the workers.

Every role runs the same command. The scheduler and the servers never get past `import mxnet`.
"""

from collections.abc import Iterator

from gpudeck.launchers.launcher import Launcher, make_process, make_worker
from gpudeck.launchers.placement import Layout
from gpudeck.model.plan import Process, Role


def plan_mxnet(layout: Layout, index: int) -> Iterator[Process]:
    hosts, argv = len(layout.placements), layout.job.command.argv
    servers = layout.job.profile.servers or hosts
    common = {
        "DMLC_PS_ROOT_URI": layout.leader_address,
        "DMLC_PS_ROOT_PORT": str(layout.port),
        "DMLC_NUM_WORKER": str(layout.world_size),
        "DMLC_NUM_SERVER": str(servers),
        **_interface(layout, index),
    }
    for role in [Role.SCHEDULER] * (index == 0) + [Role.SERVER] * len(range(index, servers, hosts)):
        yield make_process(layout, index, role, argv, {"DMLC_ROLE": role.value, **common}, gpus=())
    for local_rank in range(len(layout.placements[index].ranks)):
        yield make_worker(
            layout, index, local_rank, {"DMLC_ROLE": "worker", **common}, own_gpus=True
        )


def _interface(layout: Layout, index: int) -> dict[str, str]:
    """The address is exact where the name is only a prefix, but would overrule the user's own."""
    endpoint = layout.placements[index].endpoint
    if endpoint is None:
        return {}
    is_overruled = any(name == "DMLC_INTERFACE" for name, _ in layout.job.hosts[index].assignments)
    exact = {"DMLC_NODE_HOST": endpoint.ip} if endpoint.ip and not is_overruled else {}
    return {"DMLC_INTERFACE": endpoint.interface, **exact}


LAUNCHER = Launcher("Parameter server", plan_mxnet, frameworks=("mxnet",), keys=("servers",))
