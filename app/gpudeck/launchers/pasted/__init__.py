"""Makes a profile of the lines that someone launches with today. Nothing in them is run."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpudeck.launchers.pasted.engines import Reading, find_launcher, read_launch
from gpudeck.launchers.pasted.preamble import Preamble, statements
from gpudeck.model.host import Inventory
from gpudeck.model.variables import mask_text
from gpudeck.model.wording import listed
from gpudeck.rules.variables import IDENTITY_VARIABLES, INTERFACE_VARIABLES, OPEN_MPI_CLASHES

_WORKED_OUT = (
    *IDENTITY_VARIABLES,
    "MASTER_ADDR",
    "DMLC_PS_ROOT_URI",
    "DMLC_NODE_HOST",
    *OPEN_MPI_CLASHES,
)
_PORTS = ("MASTER_PORT", "DMLC_PS_ROOT_PORT")


@dataclass(frozen=True)
class Draft:
    """`profile` and `environment` are plain keys, not validated: hosts may still be missing."""

    profile: dict[str, Any]
    environment: dict[str, Any]
    notes: tuple[str, ...]


def read_pasted(text: str, inventory: Inventory, aliases: Mapping[str, str]) -> Draft:
    """`aliases` maps hosts' other names and addresses to their names. Raise ValueError."""
    lines, preamble = statements(text) or [""], Preamble()
    position = _launch_among(lines)
    for statement in lines[:position]:
        preamble.take(statement)
    reading = read_launch(preamble.take_launch(lines[position]), preamble)
    environment = preamble.environment()
    notes = [*preamble.notes, *reading.notes, *_unexported(preamble)]
    notes += (
        f"`{line}` comes after the launch, and was left out." for line in lines[position + 1 :]
    )
    keys = {**reading.keys, "command": shlex.join(reading.command)}
    if preamble.workdir:
        keys.setdefault("workdir", preamble.workdir)
    elif "workdir" not in keys:
        notes.append("The lines do not say which folder they run in. Set the working folder.")
    _take_hosts(reading, keys, inventory, aliases, notes)
    _take_variables(dict(preamble.exported), keys, notes)
    return Draft(keys, environment, tuple(map(mask_text, notes)))


def _launch_among(lines: list[str]) -> int:
    """The first line with a launcher, or else the last that runs Python, or else the last."""
    launching = (n for n, line in enumerate(lines) if _is_launch(line.split()))
    running = [n for n, line in enumerate(lines) if re.search(r"(^|[\s/])python[\d.]* ", line)]
    return next(launching, running[-1] if running else len(lines) - 1)


def _is_launch(words: list[str]) -> bool:
    is_setup = words[:1] in (["module"], ["pip"], ["cd"], ["which"]) or "activate" in words
    return not is_setup and find_launcher(words) is not None


def _unexported(preamble: Preamble) -> list[str]:
    notes = []
    for name, value in preamble.unexported().items():
        notes.append(
            f"{name} is set but never exported, so it did not reach the job. It was left out."
        )
        if name in _PORTS and value.isdigit() and int(value) < 1024:
            notes.append(
                f"Had it taken effect, port {value} would have failed: a job cannot listen there."
            )
    return notes


def _take_hosts(
    reading: Reading,
    keys: dict[str, Any],
    inventory: Inventory,
    aliases: Mapping[str, str],
    notes: list[str],
) -> None:
    known = {**aliases, **{h.address: h.name for h in inventory.hosts if h.address}}
    known |= {name: name for name in inventory.names}
    counts: dict[str, int] = {}
    indexes: dict[str, list[int]] = {}
    for given, count in reading.hosts:
        if name := known.get(given) or known.get(re.sub(r"\.\D.*", "", given)):
            counts[name] = counts.get(name, 0) + count
            indexes[name] = reading.indexes.get(given, [])
        elif given in ("localhost", "127.0.0.1") and given in reading.indexes:
            keys["gpus"] = reading.indexes[given]
        elif given not in ("localhost", "127.0.0.1"):
            notes.append(f"{given} is not in the inventory, so it was left out.")
    keys["hosts"] = list(counts)
    if len(counts) < reading.host_count:
        wanted = "its host" if reading.host_count == 1 else f"its {reading.host_count} hosts"
        notes.append(f"The lines do not name all of {wanted}. Choose them in the profile.")
    for name, count in counts.items():
        if (gpus := indexes[name] or count) and keys.setdefault("gpus", gpus) != gpus:
            keys.setdefault("host", {})[name] = {"gpus": gpus}
    if isinstance(keys.get("gpus"), int) and keys["gpus"]:
        notes.append("Each process was given a GPU. For a CPU job, set GPUs to 0, and Processes.")


def _take_variables(variables: dict[str, str], keys: dict[str, Any], notes: list[str]) -> None:
    if re.fullmatch(r"\d+(,\d+)*", devices := variables.get("CUDA_VISIBLE_DEVICES", "")):
        count = keys["gpus"] if isinstance(keys.get("gpus"), int) else None
        keys["gpus"] = [int(index) for index in devices.split(",")][: count or None]
        del variables["CUDA_VISIBLE_DEVICES"]
    dropped = [name for name in variables if name in (*_WORKED_OUT, *INTERFACE_VARIABLES, *_PORTS)]
    if "RANK" in dropped and keys["launcher"] == "command":
        keys["launcher"] = "env"
    if dropped:
        notes.append(f"Left out, since each host is given its own: {listed(dropped)}.")
    if kept := {name: value for name, value in variables.items() if name not in dropped}:
        keys["variables"] = kept
