"""Finds the CUDA software installed on the system, and that bundled in an environment."""

import os
import re
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

from ..common.wire import Json
from ..machine import Machine
from .cuda import LIBRARY_FOLDERS, TOOLKIT_FOLDERS, is_32_bit
from .memo import FileMemo

LIBRARY_PLACES = (*LIBRARY_FOLDERS, "/usr/local/lib", "/usr/local/cuda/lib64", "/opt/cuda/lib64")
LIBRARIES = ("libcudnn", "libnccl")
FRAMEWORKS = {
    "torch": "(?:py)?torch",
    "tensorflow": "tensorflow(?:_[cg]pu)?|tf_nightly",
    "jax": "jax",
    "mxnet": r"mxnet(?:_\w+)?",
    "horovod": "horovod",
    "deepspeed": "deepspeed",
    "accelerate": "accelerate",
    "theano": "theano",
}
BUNDLED = {
    "cuda": r"nvidia_cuda_runtime(?:_cu\d+)?|cuda_cudart|cudatoolkit",
    "cudnn": r"nvidia_cudnn(?:_cu\d+)?|(?:lib)?cudnn",
    "nccl": r"nvidia_nccl(?:_cu\d+)?|nccl",
}
# Prints a Python's version, prefix and path. It runs on 2.7 too, and imports no framework.
WHERE = "import sys; print('\\n'.join(['%d.%d.%d' % sys.version_info[:3], sys.prefix] + sys.path))"


class Software:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._memo = FileMemo(machine)

    def read(self) -> Json:
        machine = self._machine
        loader_path = os.environ.get("LD_LIBRARY_PATH", "")
        links = {path: machine.link_target(path) for path in TOOLKIT_FOLDERS if "*" not in path}
        return {
            "nvcc": self.nvcc(machine.program_path()),
            "dangling_toolkits": {
                p: to for p, to in links.items() if to and not machine.resolve(p)
            },
            "cudnn": self._library("libcudnn", loader_path),
            "nccl": self._library("libnccl", loader_path),
        }

    def nvcc(self, search_path: str) -> Optional[Json]:
        for folder in filter(os.path.isabs, search_path.split(":")):
            path = os.path.join(folder, "nvcc")
            output = self._memo.get(path, lambda path: self._machine.output([path, "--version"]))
            if output is not None:
                match = re.search(r"release (\d+\.\d+)", output)
                return {"path": path, "version": match and match.group(1)}
        return None

    def _library(self, name: str, loader_path: str) -> Optional[str]:
        for folder in (*filter(os.path.isabs, loader_path.split(":")), *LIBRARY_PLACES):
            paths = [path for path in self._list_libraries(folder) if f"/{name}.so." in path]
            usable = "\n".join(path for path in paths if not is_32_bit(self._machine, path))
            found = re.findall(r"\.so\.(\d+\.\d[\d.]*)$", usable, re.MULTILINE)
            if found:
                return str(max(found, key=lambda text: [int(n) for n in re.findall(r"\d+", text)]))
        return None

    def _list_libraries(self, pattern: str) -> Iterator[str]:
        """A system's folders of libraries are large, so each is listed only when it has changed."""
        for folder in self._machine.glob(pattern):
            yield from self._memo.get(folder, self._find_libraries) or ()

    def _find_libraries(self, folder: str) -> List[str]:
        return [path for name in LIBRARIES for path in self._machine.glob(f"{folder}/{name}.so.*")]


def describe_packages(answer: str) -> Json:
    """Return CUDA library and framework versions from pip's and conda's records.

    `answer` is what `WHERE` printed.
    """
    python, folders = _parse_where(answer)
    if python is None:
        return {}
    installed = _installed(folders)
    bundled = {key: _version(installed, pattern) for key, pattern in BUNDLED.items()}
    frameworks = {key: _version(installed, pattern) for key, pattern in FRAMEWORKS.items()}
    for folder in folders:  # Older PyTorch wheels keep the runtime inside, with no record.
        match = re.search(r"(?m)^cuda\b.*'(\d+\.\d+)", Machine().read(folder + "/torch/version.py"))
        bundled["cuda"] = bundled["cuda"] or (match and match.group(1))
    return dict(bundled, python=python, frameworks={k: v for k, v in frameworks.items() if v})


def list_packages(answer: str) -> Dict[str, str]:
    """Every package's version, given what `WHERE` printed."""
    return _installed(_parse_where(answer)[1])


def _parse_where(answer: str) -> Tuple[Optional[str], List[str]]:
    lines = answer.splitlines()
    start = next((n for n, line in enumerate(lines) if re.fullmatch(r"[\d.]+", line)), None)
    if start is None or len(lines) < start + 2:
        return None, []
    python, prefix, *folders = lines[start:]
    return python, [*filter(os.path.isabs, folders), prefix + "/conda-meta"]


def _installed(folders: Sequence[str]) -> Dict[str, str]:
    installed: Dict[str, str] = {}
    for folder in (each for each in folders if os.access(each + "/.", os.R_OK)):
        for name in sorted(os.listdir(folder)):
            match = re.match(r"(.+?)-(\d[^-]*?)(?:-.*)?\.(?:dist-info|egg-info|json)$", name)
            if match:
                installed.setdefault(match.group(1).lower().replace("-", "_"), match.group(2))
    return installed


def _version(installed: Dict[str, str], pattern: str) -> Optional[str]:
    return next((v for name, v in installed.items() if re.fullmatch(pattern, name)), None)
