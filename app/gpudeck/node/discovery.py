"""Finds the virtual and conda environments that a user has on the node."""

import glob
import os
from typing import Iterable, List

from .activation import CONDA_HOMES, registered_prefixes
from .wire import Json

MOST = 200
VENVS = (
    "~/*", "~/.*", "~/*/*", "~/*/.venv", "~/*/*/.venv", "~/*/*/venv", "~/.virtualenvs/*",
    "~/.venvs/*", "~/.local/share/virtualenvs/*", "~/.cache/pypoetry/virtualenvs/*",
    "~/.pyenv/versions/*/envs/*", "/opt/*", "/opt/*/*",
)  # fmt: skip


def discover() -> Json:
    condas = [*CONDA_HOMES, *(home + "/envs/*" for home in (*CONDA_HOMES, "~/.conda"))]
    return {
        "venvs": _having("pyvenv.cfg", VENVS),
        "condas": _having("conda-meta", [*condas, *map(glob.escape, registered_prefixes())]),
    }


def _having(marker: str, patterns: Iterable[str]) -> List[str]:
    """Paths below the home are given from `~`, so that they compare between hosts."""
    home = os.path.expanduser("~").rstrip("/") + "/"
    wholes = (glob.escape(home) + p[2:] if p.startswith("~/") else p for p in patterns)
    found = {os.path.dirname(path) for each in wholes for path in glob.glob(f"{each}/{marker}")}
    return sorted("~/" + p[len(home) :] if p.startswith(home) else p for p in found)[:MOST]
