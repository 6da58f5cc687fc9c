"""Reads the shipped sources from standard input, makes them importable, and starts one role."""

import contextlib
import ctypes
import functools
import gc
import importlib
import importlib.util
import json
import os
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Dict, List, Optional

M_ARENA_MAX = -8
ROLES = {
    "gpudeck-probe": "gpudeck.node.probe.main",
    "gpudeck-nvml": "gpudeck.node.gpu_reader.main",
    "gpudeck-check": "gpudeck.node.slurm.node_check",
    "gpudeck-task": "gpudeck.node.slurm.task",
}


class CodeBundle:
    """The source code that the desktop sent. It is also the import hook that loads it."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        contents = _unpack(packed)
        self._names = set(contents["sources"])
        self._machine = contents["machine"]
        self._python_arguments = contents["python_arguments"]

    @property
    def sources(self) -> Dict[str, str]:
        """The text of each module. It stays decompressed only until `release_memory`."""
        sources: Dict[str, str] = _unpack(self._packed)["sources"]
        return sources

    def find_spec(self, name: str, path: Any, target: Any = None) -> Optional[ModuleSpec]:
        if name not in self._names:
            return None
        is_package = any(other.startswith(name + ".") for other in self._names)
        loader: Any = self
        return importlib.util.spec_from_loader(name, loader, is_package=is_package)

    def get_source(self, name: str) -> str:
        return self.sources[name]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        module.__file__ = "<" + module.__name__ + ">"
        code = compile(source, module.__file__, "exec", optimize=2)
        exec(code, module.__dict__)

    def machine(self) -> Any:
        """Build the `Machine` that the desktop chose for this node."""
        module, factory, arguments = self._machine
        return getattr(importlib.import_module(module), factory)(**arguments)

    def command(self, role: str) -> List[str]:
        """Return the command for a fresh interpreter in `role`. It must be given `as_input`."""
        return [sys.executable, *self._python_arguments, role]

    def as_input(self) -> bytes:
        """Return what a fresh interpreter must read to load this code."""
        parts = (self.sources["gpudeck.node.loader"].encode(), self._packed)
        return b"".join(b"%d\n%s" % (len(part), part) for part in parts)


@functools.lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed).decode())


def release_memory() -> None:
    """Return the memory that loading code used to the system. musl has no malloc_trim."""
    _unpack.cache_clear()
    gc.collect()
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def main() -> None:
    with contextlib.suppress(AttributeError):  # Otherwise glibc gives each thread its own heap.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    stdin = sys.stdin.buffer
    sys.modules["gpudeck.node.loader"] = sys.modules[__name__]  # So that it is not loaded twice.
    bundle = CodeBundle(stdin.read(int(stdin.readline())))
    sys.meta_path.insert(0, bundle)
    os.chdir("/")  # Hold no mount busy, and depend on none.
    importlib.import_module(ROLES[sys.argv[1]]).main(bundle)


if __name__ == "__main__":
    main()
