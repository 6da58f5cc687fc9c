"""PyTorch's launcher, once on each host, with a static rendezvous on the first."""

from collections.abc import Iterator

from gpudeck.launchers.launcher import Launcher, interface_variables, make_process
from gpudeck.launchers.placement import Layout
from gpudeck.model.command import Command
from gpudeck.model.plan import Process, Role


def plan_torchrun(layout: Layout, index: int) -> Iterator[Process]:
    command = layout.job.command
    argv = (
        # As a module, it comes from the same PyTorch as the workers, whatever is on PATH.
        *(_python(command), "-m", "torch.distributed.run"),
        # Underscores, because every release takes them and only newer ones take hyphens.
        f"--nnodes={len(layout.placements)}",
        f"--nproc_per_node={len(layout.placements[index].ranks)}",
        f"--node_rank={index}",
        f"--master_addr={layout.leader_address}",
        f"--master_port={layout.port}",
        # The command runs as typed, wrappers included, and none of its options is torchrun's.
        *("--no_python", "--", command.argv[0]),
        # torchrun passes the arguments through string.Template.
        *(argument.replace("$", "$$") for argument in command.argv[1:]),
    )
    yield make_process(layout, index, Role.LAUNCHER, argv, interface_variables(layout, index))


def _python(command: Command) -> str:
    return command.python or "python"


LAUNCHER = Launcher(
    summary="PyTorch distributed",
    plan_host=plan_torchrun,
    python=_python,
    process_per_gpu=True,
    connects=True,
    frameworks=("torch",),
)
