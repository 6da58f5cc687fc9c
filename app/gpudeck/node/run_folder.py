"""One host's folder for one run. Later versions must be able to read it.

state.json   the supervisor's record, replaced whole at each change
N.log        the output of process N, a record a line: "<Unix time> <n|r> <bytes>",
             where r marks a line that the program went on to redraw
code/        the supervisor's source
"""

import os
import stat
from typing import Optional

from .wire import Json, Refusal, decode, encode

FORMAT = 1
DEFAULT_BASE = "~/.local/state/gpudeck/runs"


def create(run: str, host: str, base: Optional[str]) -> str:
    """Make the folder, readable by this user alone, under `base` or the first usable default."""
    if base is None:
        try:
            return create(run, host, DEFAULT_BASE)
        except OSError:
            base = _private_folder(f"/var/tmp/gpudeck-{os.getuid()}")
    base = os.path.join(os.path.expanduser("~"), os.path.expanduser(base))
    os.makedirs(base, mode=0o700, exist_ok=True)
    folder = os.path.join(_private_folder(os.path.join(base, run)), host)
    os.mkdir(folder, 0o700)
    return folder


def _private_folder(path: str) -> str:
    os.makedirs(path, mode=0o700, exist_ok=True)
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise Refusal(f"{path} belongs to someone else.")
    return path


def open_private(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)


def write_state(folder: str, state: Json) -> None:
    draft = os.path.join(folder, f"state.{os.getpid()}")
    with open(open_private(draft), "wb") as file:
        file.write(encode(dict(state, format=FORMAT)))
    os.replace(draft, os.path.join(folder, "state.json"))


def read_state(folder: str) -> Optional[Json]:
    try:
        with open(os.path.join(folder, "state.json"), "rb") as file:
            state = decode(file.read())
    except FileNotFoundError:
        return None
    if state["format"] > FORMAT:
        raise Refusal("A newer GPU Deck started this run.")
    return state


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def log_path(folder: str, process: int) -> str:
    return os.path.join(folder, f"{process}.log")
