"""A whole plan as one bash script, which starts the job without GPU Deck."""

import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence

from gpudeck.launchers.shell import RUN_VARIABLE, environment_lines, shell_lines
from gpudeck.model.plan import HostPlan, Plan

_HEADER = """\
#!/usr/bin/env bash
# Starts {title} on {hosts}. Ctrl+C hangs up on every host.
# It claims no GPU, checks nothing, and does not stop the others when one fails.
set -eu
trap 'kill $(jobs -p) 2>/dev/null' INT TERM
"""
_WAIT = 'status=0\nfor job in $(jobs -p); do wait "$job" || status=$?; done\nexit $status'


def plan_as_script(title: str, plan: Plan, ssh: Mapping[str, Sequence[str]]) -> str:
    """`ssh` has each host's ssh command; it is empty for this computer."""
    run = f".cache/gpudeck/{secrets.token_hex(4)}"
    lines = [_HEADER.format(title=title, hosts=", ".join(host.host for host in plan.hosts))]
    for host in plan.hosts:
        folder = f"{run}/{host.host}"
        lines.append(f"# {host.host}")
        for name, text in _files(plan, host, run).items():
            path = f"~/{folder}/{name}"
            put = f"umask 077; mkdir -p ~/{folder}; cat > {path}; chmod 700 {path}"
            end = f"END_{secrets.token_hex(4)}"
            lines.append(f"{_on(ssh[host.host], put)} <<'{end}'\n{text.rstrip()}\n{end}")
        lines.append("")
    for host in plan.hosts:
        if any(process.mpi_rank is None for process in host.processes):
            start = _on(ssh[host.host], f"bash ~/{run}/{host.host}/start", "-tt")
            lines.append(f"{start} </dev/null &")
    return "\n".join([*lines, _WAIT, ""])


def _on(ssh: Sequence[str], command: str, *options: str) -> str:
    return shlex.join([ssh[0], *options, *ssh[1:], command] if ssh else ["sh", "-c", command])


def _files(plan: Plan, host: HostPlan, run: str) -> dict[str, str]:
    here = f"#!/usr/bin/env bash\nexport {RUN_VARIABLE}=~/{run}/{host.host}"
    own = [process for process in host.processes if process.mpi_rank is None]
    started = [
        f"(\n{_block(shell_lines(process))}\n) &" + (' awaited="$awaited $!"' * process.decides)
        for process in own
    ]
    wait = 'for pid in $awaited; do wait "$pid" || status=$?; done\nkill $(jobs -p) 2>/dev/null'
    files = {**dict(host.files), "start": _block([here, *started, wait, "exit ${status:-0}"])}
    if len(own) == len(host.processes):
        return files
    ranks = (
        f"{process.mpi_rank})\n{_block(shell_lines(process))};;"
        for each in plan.hosts
        for process in each.processes
        if process.mpi_rank is not None
    )
    hops = (
        f"{hop.address}) exec ssh -oBatchMode=yes {shlex.join(hop.ways[0])} "
        f'"bash {run}/{hop.host}/enter $(printf %q "$*")";;'
        for hop in plan.hops
    )
    return files | {
        "rank": _block([here, "case ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} in", *ranks, "esac"]),
        "rsh": _block(
            [here, '[ "$1" != -x ] || shift', "peer=$1; shift", "case $peer in", *hops, "esac"]
        ),
        "enter": _block([here, *environment_lines(host.processes[-1]), 'eval "$1"']),
    }


def _block(lines: Iterable[str]) -> str:
    return "\n".join(lines)
