"""What lies around a job on a node: room, limits, config files, and logind's settings."""

import os
import re
import resource
from typing import Dict, Optional

from .activation import Variables
from .machine import Machine, user_name
from .script import read_start
from .spawn import soft_limit
from .wire import Json

CONFIG_FILES = (
    "/etc/nccl.conf", "~/.nccl.conf", "~/.platoonrc", ".platoonrc", "~/.theanorc",
    "~/.openmpi/mca-params.conf", "~/.deepspeed_env", ".deepspeed_env",
    "~/.cache/huggingface/accelerate/default_config.yaml",
)  # fmt: skip
LOGIND_FOLDERS = ("/usr/lib/systemd", "/run/systemd", "/etc/systemd")


def read_room(variables: Variables) -> Json:
    memlock = soft_limit(variables, resource.RLIMIT_MEMLOCK)
    return {
        "disk_mib": _free_mib(variables["PWD"]),
        "shm_mib": _free_mib("/dev/shm"),
        "memlock_mib": None if memlock < 0 else memlock >> 20,
        "open_files": soft_limit(variables, resource.RLIMIT_NOFILE),
    }


def read_config_files(variables: Variables) -> Dict[str, str]:
    """Map the path of each that sets anything to its lines, joined by semicolons."""
    named = [*variables.get("PLATOONRC", "").split(":"), variables.get("NCCL_CONF_FILE", "")]
    found = {}
    for name in filter(None, (*CONFIG_FILES, *named)):
        path = os.path.join(variables["PWD"], os.path.expanduser(name))
        lines = map(str.strip, os.fsdecode(read_start(path)).splitlines())
        found[path] = "; ".join(line for line in lines if line and line[0] not in "#;")
    return {path: text for path, text in found.items() if text}


def read_logind(machine: Machine) -> Json:
    """Whether logind kills this user's processes when a login ends. Later files win."""
    extra = [
        path for each in LOGIND_FOLDERS for path in machine.glob(each + "/logind.conf.d/*.conf")
    ]
    paths = [each + "/logind.conf" for each in LOGIND_FOLDERS] + sorted(extra, key=os.path.basename)
    text = "\n".join(map(machine.read, paths))
    settings = dict(re.findall(r"^[ \t]*(Kill\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", text, re.MULTILINE))
    user, only = user_name(os.getuid()), settings.get("KillOnlyUsers", "").split()
    is_on = settings.get("KillUserProcesses", "").lower() in ("yes", "true", "on", "1")
    is_spared = user in settings.get("KillExcludeUsers", "root").split()
    return {
        "logind_kills": (user in only if only else is_on) and not is_spared,
        "in_logind_session": "XDG_SESSION_ID" in os.environ,
    }


def _free_mib(folder: str) -> Optional[int]:
    try:
        status = os.statvfs(folder)
    except OSError:
        return None
    return status.f_bavail * status.f_frsize >> 20 if status.f_blocks else None
