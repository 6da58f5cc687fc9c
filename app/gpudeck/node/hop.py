"""Logins from the first host of a job to the others, with that host's own keys."""

import subprocess
from typing import Dict, List

from .wire import Json, Refusal

LIMIT_S = 8
OPTIONS = ("-x", "-a", "-T", "-oBatchMode=yes", "-oConnectTimeout=3", "-oControlMaster=no")
# Every login shell reads this alike.
WHERE_AM_I = "cat /proc/sys/kernel/random/boot_id; readlink /proc/self/ns/net"


def find_way(ssh: str, hop: Json, variables: Dict[str, str]) -> List[str]:
    """Return an ssh command that lands on the right machine. `Refusal` quotes the first failure."""
    complaints = []
    for way in hop["ways"]:
        argv = [ssh, *OPTIONS, *way]
        try:
            done = subprocess.run(  # noqa: UP022 - Python 3.6 has no capture_output.
                [*argv, WHERE_AM_I], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE, env=variables, timeout=LIMIT_S,
            )  # fmt: skip
        except (OSError, subprocess.TimeoutExpired):
            complaints.append("ssh is not installed, or did not answer in time")
            continue
        if not done.returncode and hop["network_id"].encode() in done.stdout.replace(b"\n", b""):
            return argv
        said = done.stderr.decode(errors="replace").strip().splitlines()
        complaints.append(said[-1] if done.returncode and said else "no login to that machine")
    raise Refusal(complaints[0])
