"""Open MPI's or MPICH's mpirun on the first host.

mpirun forwards no variable. It logs in through the run's `rsh`, and starts each rank through the
run's `rank`, which both take the environment of the host that they find themselves on.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gpudeck.launchers.launcher import (
    Launcher,
    extra_arguments,
    interface_variables,
    make_process,
    make_worker,
)
from gpudeck.launchers.placement import Layout
from gpudeck.model.mpi import MpiKind
from gpudeck.model.plan import RUN_FOLDER, Hop, Process, Role

_RANK = ("sh", "-c", 'exec "$GPUDECK_RUN_FOLDER/rank"')


def plan_mpi(layout: Layout, index: int) -> Iterator[Process]:
    # PyTorch and DeepSpeed scripts that take their rank from MPI still meet at this address.
    meeting = {"MASTER_ADDR": layout.leader_address, "MASTER_PORT": str(layout.port)}
    variables = mpi_variables(layout, index) | meeting
    workers = (
        make_worker(layout, index, local_rank, variables)
        for local_rank in range(len(layout.placements[index].ranks))
    )
    return under_mpirun(layout, index, workers, lambda host: len(layout.placements[host].ranks))


def under_mpirun(
    layout: Layout, index: int, processes: Iterable[Process], count_on: Callable[[int], int]
) -> Iterator[Process]:
    """Make `processes` this host's ranks. `count_on` gives their number for any host's index."""
    if index == 0:
        slots: Counter[str] = Counter()
        for host in range(len(layout.placements)):
            slots[layout.address_of(host)] += count_on(host)
        hosts = ",".join(f"{address}:{count}" for address, count in slots.items())
        options = _open_mpi(layout) if layout.mpi.kind is MpiKind.OPEN_MPI else _mpich(layout)
        argv = (layout.mpi.program, "-n", str(slots.total()), *options, hosts)
        # Its folder must exist on every host. The shim then enters the job's.
        yield make_process(
            layout, 0, Role.LAUNCHER, (*argv, *extra_arguments(layout), "-wdir", "/", *_RANK), {}
        )
    for rank, process in enumerate(processes, start=sum(map(count_on, range(index)))):
        yield replace(process, mpi_rank=rank)


def mpi_variables(layout: Layout, index: int) -> dict[str, str]:
    """Steer the transports that mpirun has no option for. RDMA devices are left to UCX."""
    placement, variables = layout.placements[index], interface_variables(layout, index)
    if placement.endpoint:
        name = placement.endpoint.interface
        variables |= {"FI_TCP_IFACE": name, "FI_SOCKETS_IFACE": name, "HOROVOD_GLOO_IFACE": name}
        if not layout.nodes[placement.host].facts.has_rdma and name != "lo":
            variables["UCX_NET_DEVICES"] = name
    return variables


def plan_hops(layout: Layout) -> tuple[Hop, ...]:
    """By address first. The first host's own SSH config and known_hosts may need a name."""
    hops: dict[str, Hop] = {}
    for index, part in enumerate(layout.job.hosts):
        facts, address = layout.nodes[part.host.name].facts, layout.address_of(index)
        login = ("-p", str(facts.login_port or 22), *(("-l", facts.user) if facts.user else ()))
        names = dict.fromkeys((part.host.name, part.host.address or part.host.name, facts.hostname))
        ways = ((*login, "--", address), *(("--", name) for name in names))
        if address != layout.address_of(0):
            hops.setdefault(address, Hop(part.host.name, address, facts.network_id, ways))
    return tuple(hops.values())


def _open_mpi(layout: Layout) -> tuple[str, ...]:
    """Interfaces are given as subnets, since their names differ between hosts."""
    endpoints = (each.endpoint for each in layout.placements if each.endpoint)
    subnets = ",".join(
        dict.fromkeys(str(e.address.network) if e.address else e.interface for e in endpoints)
    )
    flag, login, control = (
        ("--prtemca", "ssh", "prte_if_include")
        if layout.mpi.major >= 5
        else ("--mca", "rsh", "oob_tcp_if_include")
    )
    is_root = layout.nodes[layout.placements[0].host].facts.user == "root"
    return (
        *(["--allow-run-as-root"] if is_root else []),
        *("--noprefix", "--map-by", "slot", "--bind-to", "none"),
        *(flag, f"plm_{login}_agent", f"{RUN_FOLDER}/rsh", flag, f"plm_{login}_no_tree_spawn", "1"),
        *((flag, control, subnets, "--mca", "btl_tcp_if_include", subnets) if subnets else ()),
        "-H",
    )


def _mpich(layout: Layout) -> tuple[str, ...]:
    return (
        *("-launcher", "ssh", "-launcher-exec", f"{RUN_FOLDER}/rsh", "-genvnone"),
        *("-localhost", layout.address_of(0), "-hosts"),
    )


LAUNCHER = Launcher(
    "Open MPI or MPICH", plan_mpi, keys=("launcher_args",), uses_mpi=lambda profile, hosts: True
)
