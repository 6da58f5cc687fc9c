"""Platoon's controllers, one on each host, started as platoon-launcher would start them.

That program itself would forward the first host's paths to all, and obey any .platoonrc.
"""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from gpudeck.launchers.launcher import Launcher, extra_arguments, make_process, python_of
from gpudeck.launchers.mpi import mpi_variables, under_mpirun
from gpudeck.launchers.placement import Layout
from gpudeck.model.plan import RUN_FOLDER, Process, Role

WORKER_SUFFIX = "_worker.py"
# An experiment may bring its own controller. The workers' devices are added to THEANO_FLAGS.
_CONTROLLER = """\
python=$1
shift
export THEANO_FLAGS="$THEANO_FLAGS,device=cpu"
[ -f "$1_controller.py" ] && exec "$python" -u "$1_controller.py" "$@"
exec "$python" -u -m platoon.channel.controller "$@"
"""


def plan_platoon(layout: Layout, index: int) -> Iterator[Process]:
    command, placement = layout.job.command, layout.placements[index]
    script = command.script or command.argv[-1]
    arguments = command.argv[command.argv.index(script) + 1 :]
    gpus, is_multi = len(placement.gpus), len(layout.placements) > 1
    devices = [f"cuda{n % gpus}" if gpus else "cpu" for n in range(len(placement.ranks))]
    argv = (
        *command.argv[: command.argv.index(command.python) if command.python else 0],
        *("sh", f"{RUN_FOLDER}/controller", python_of(command)),
        *(script.removesuffix(WORKER_SUFFIX), f"{RUN_FOLDER}/platoon"),
        *("--multi" if is_multi else "--single", f"--control-port={placement.ports[0]}"),
        *(*extra_arguments(layout), f"--worker-args={shlex.join(arguments)}", "-D", *devices),
    )
    # Or else each worker, in importing mpi4py, would pass itself off as its controller's rank.
    variables = {**mpi_variables(layout, index), "MPI4PY_RC_INITIALIZE": "0"} if is_multi else {}
    controller = make_process(layout, index, Role.WORKER, argv, variables)
    controller = replace(controller, log_files=f"{RUN_FOLDER}/platoon/worker_*")
    if not is_multi:
        return iter([controller])
    plain = layout.job.profile.model_copy(update={"launcher_args": None})
    for_mpirun = replace(layout, job=replace(layout.job, profile=plain))
    return under_mpirun(for_mpirun, index, [controller], lambda host: 1)


LAUNCHER = Launcher(
    "Platoon, for Theano",
    plan_platoon,
    frameworks=("platoon",),
    keys=("launcher_args",),
    runs_python=True,
    port_per_rank=True,
    uses_mpi=lambda profile, hosts: hosts > 1,
    files=lambda layout: {"controller": _CONTROLLER},
)
