"""Packs the node code, and the shell script that starts it."""

import importlib.util
import json
import re
import shlex
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from gpudeck.transport.trimming import trim_module

SHELL_STARTED = b"gpudeck-shell"
READY = b"gpudeck-ready"
NO_PYTHON = b"gpudeck-no-python"
PYTHONS = (
    "python3", "/usr/bin/python3", "/usr/local/bin/python3", "/usr/libexec/platform-python",
    "/opt/conda/bin/python", "~/miniforge3/bin/python", "~/miniconda3/bin/python",
    "~/anaconda3/bin/python", "~/mambaforge/bin/python", "~/.local/bin/python3",
    "~/.pyenv/shims/python3", "/run/current-system/sw/bin/python3", "python",
)  # fmt: skip

_SUITS = "import sys, ctypes, zlib; sys.exit(sys.version_info < (3, 6))"
_STUB = (
    f"import sys; print({READY.decode()!r}, flush=True); "
    "i = sys.stdin.buffer; exec(i.read(int(i.readline())))"
)
_PYTHON_ARGUMENTS = ("-I", "-S", "-B", "-c", _STUB)


@dataclass(frozen=True)
class MachineFactory:
    """The callable, by name, that gives the probe the machine to read."""

    module: str = "gpudeck.node.machine"
    name: str = "Machine"
    arguments: tuple[tuple[str, object], ...] = ()


def start_script(python: str | None) -> bytes:
    """Return the shell script that finds a Python on the node and starts the probe's loader.

    It is one line, since the shell may read ahead. Nothing more is sent until it prints `READY`.
    """
    candidates = " ".join(map(_quote_path, [python] if python else PYTHONS))
    if not python:
        candidates += " /usr/bin/python3.[0-9] /usr/bin/python3.[0-9][0-9]"
    return (
        f"for python in {candidates}; do "
        f'"$python" -I -S -c {shlex.quote(_SUITS)} </dev/null >/dev/null 2>&1 && '
        f'exec "$python" {shlex.join(_PYTHON_ARGUMENTS)} gpudeck-probe; '
        f"done; echo {NO_PYTHON.decode()}; exit 1\n"
    ).encode()


def package_sources(package: str) -> dict[str, str]:
    """Read a package and those in it as text, by module name. Each `__init__` is left empty."""
    parts = package.split(".")
    sources = {".".join(parts[:depth]): "" for depth in range(1, len(parts) + 1)}
    for file in files(parts[0]).joinpath(*parts[1:]).iterdir():
        if file.joinpath("__init__.py").is_file():
            sources |= package_sources(f"{package}.{file.name}")
        elif file.name.endswith(".py") and file.name != "__init__.py":
            sources[f"{package}.{file.name.removesuffix('.py')}"] = file.read_text("utf-8")
    return sources


def pynvml_source() -> dict[str, str]:
    """Return the part of pynvml that the GPU reader names. That is a tenth of it."""
    spec = importlib.util.find_spec("pynvml")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("nvidia-ml-py is not installed")
    source = Path(spec.origin).read_text("utf-8")
    reader = "".join(package_sources("gpudeck.node.gpu_reader").values())
    used = re.findall(r"\b(?:_?nvml[A-Z]|NVML)\w*", reader)
    # pynvml makes its exceptions from these, without naming them.
    errors = re.findall(r"\nNVML_ERROR_\w+", source)
    return {"pynvml": trim_module(source, [*used, *map(str.strip, errors)])}


def pack(machine: MachineFactory, extra_sources: Mapping[str, str]) -> bytes:
    """Build what follows `READY`: the loader, then all sources, each behind its length."""
    sources = {**package_sources("gpudeck.node"), **extra_sources}
    contents = {
        "sources": sources,
        "machine": [machine.module, machine.name, dict(machine.arguments)],
        "python_arguments": _PYTHON_ARGUMENTS,
    }
    parts = (sources["gpudeck.node.loader"].encode(), zlib.compress(json.dumps(contents).encode()))
    return b"".join(b"%d\n%s" % (len(part), part) for part in parts)


def _quote_path(path: str) -> str:
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
