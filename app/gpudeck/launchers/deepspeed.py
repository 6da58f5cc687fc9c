"""DeepSpeed's runner, once on each host with --no_ssh. Its pdsh mode kills processes by name."""

from collections.abc import Iterator

from gpudeck.launchers.launcher import (
    Launcher,
    extra_arguments,
    gpu_variables,
    make_launcher,
    python_of,
    worker_command,
)
from gpudeck.launchers.placement import Layout
from gpudeck.model.plan import RUN_FOLDER, Process


def plan_deepspeed(layout: Layout, index: int) -> Iterator[Process]:
    visible = gpu_variables(layout, index, layout.placements[index].gpus)["CUDA_VISIBLE_DEVICES"]
    argv = (
        *(python_of(layout.job.command), "-m", "deepspeed.launcher.runner"),
        *(f"--hostfile={RUN_FOLDER}/hostfile", "--no_ssh", f"--node_rank={index}"),
        *(f"--master_addr={layout.leader_address}", f"--master_port={layout.port}"),
        *extra_arguments(layout),
        # It would number the GPUs from 0, whichever ones are free.
        *("--no_python", "--no_local_rank", "env", f"CUDA_VISIBLE_DEVICES={visible}"),
        *worker_command(layout, index),
    )
    yield make_launcher(layout, index, argv)


def _hostfile(layout: Layout) -> dict[str, str]:
    """Nothing connects to these names. Two hosts may have one address, which it would refuse."""
    return {"hostfile": "".join(f"{p.host} slots={len(p.ranks)}\n" for p in layout.placements)}


LAUNCHER = Launcher(
    "DeepSpeed",
    plan_deepspeed,
    frameworks=("torch", "deepspeed"),
    keys=("launcher_args",),
    runs_python=True,
    files=_hostfile,
)
