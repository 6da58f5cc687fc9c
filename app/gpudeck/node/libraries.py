"""Looks elsewhere on the node for a shared library that a job cannot load."""

import glob
import os
from typing import Dict, List

from .activation import CONDA_HOMES, Variables
from .cuda import LIBRARY_FOLDERS
from .wire import Json

MOST_PLACES = 5
ROOTS = ("/usr/local", "/usr/local/*", "/opt/*", "/opt/*/*", "/usr/lib/*-linux-gnu/*", "~", "~/*")
BELOW_ROOTS = ("lib", "lib64", "build/lib", "targets/*/lib", "*/lib64")
WHEELS = "lib/python*/site-packages/nvidia/*/lib"


def look_for(name: str, variables: Variables) -> Json:
    """`folders` have that very library. `others` are the paths of its other releases."""
    stem = name.partition(".so")[0]
    folders = []
    others: Dict[str, str] = {}
    for folder in _folders(variables):
        if os.path.exists(os.path.join(folder, name)):
            folders.append(folder)
        for path in glob.glob(glob.escape(os.path.join(folder, stem)) + ".so.*"):
            others[os.path.realpath(path)] = min(path, others.get(os.path.realpath(path), path))
    return {
        "name": name,
        "folders": folders[:MOST_PLACES],
        "others": sorted(others.values())[:MOST_PLACES],
    }


def _folders(variables: Variables) -> List[str]:
    own = [variables.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "PWD")]
    prefixes = [glob.escape(each) for each in own if each]
    patterns = [
        glob.escape(each) for each in variables.get("LD_LIBRARY_PATH", "").split(":") if each
    ]
    patterns += [f"{root}/{below}" for root in (*prefixes, *ROOTS) for below in BELOW_ROOTS]
    patterns += [f"{prefix}/{WHEELS}" for prefix in prefixes]
    patterns += [*LIBRARY_FOLDERS, *(home + "/envs/*/lib" for home in CONDA_HOMES)]
    found = (path for each in patterns for path in sorted(glob.glob(os.path.expanduser(each))))
    unique: Dict[str, str] = {}
    for path in found:
        unique[os.path.realpath(path)] = path
    return list(unique.values())
