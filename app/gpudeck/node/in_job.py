"""Runs in the job's own interpreter, which may be Python 2.7, and describes one framework."""

import glob
import json
import os
import platform
import re
import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, Optional


def describe_torch(torch):
    # type: (Any) -> Dict[str, Any]
    facts = {"cuda": torch.version.cuda}
    if torch.version.cuda:
        # Unlike get_arch_list(), this answers without a working driver.
        flags = getattr(torch._C, "_cuda_getArchFlags", lambda: None)()
        facts["architectures"] = (flags or "").split()
        try:
            nccl = torch.cuda.nccl.version()
        except (AttributeError, RuntimeError):
            nccl = None
        if isinstance(nccl, tuple):
            facts["nccl"] = ".".join(str(part) for part in nccl[:3])
    return facts


def describe_tensorflow(tensorflow):
    # type: (Any) -> Dict[str, Any]
    build = getattr(tensorflow.sysconfig, "get_build_info", dict)()  # type: Any
    return {"cuda": build.get("cuda_version")}


def describe_jax(jax):
    # type: (Any) -> Dict[str, Any]
    major = installed_beside(jax, r"jax_cuda(\d+)_plugin-")
    return {"cuda": major and major + ".0"}


def describe_mxnet(mxnet):
    # type: (Any) -> Dict[str, Any]
    digits = installed_beside(mxnet, r"mxnet_cu(\d+)")
    return {"cuda": digits and digits[:-1] + "." + digits[-1]}


def installed_beside(module, pattern):
    # type: (Any, str) -> Optional[str]
    """Match the names of the distributions in a module's site folder; return the first group."""
    site = os.path.dirname(os.path.dirname(module.__file__))
    for path in sorted(glob.glob(os.path.join(site, "*-info"))):
        match = re.match(pattern, os.path.basename(path))
        if match:
            return match.group(1)
    return None


def has_module(name):
    # type: (str) -> bool
    """Look without importing, which would run the user's code."""
    if sys.version_info[0] < 3:
        return __import__("pkgutil").find_loader(name) is not None
    return __import__("importlib.util").util.find_spec(name) is not None


def describe(name):
    # type: (str) -> Dict[str, Any]
    if name == "python":
        return {"version": platform.python_version()}
    if name.startswith("-m"):
        return {"found": has_module(name[2:].partition(".")[0])}
    try:
        module = __import__(name)
        facts = globals()["describe_" + name](module)  # type: Dict[str, Any]
    except Exception as error:  # noqa: BLE001 - whatever the import raises is the finding
        absent = re.match("No module named '?%s'?$" % name, str(error))
        message = "%s: %s" % (type(error).__name__, error)
        return {"state": "absent" if absent else "failed", "error": message[:1000]}
    facts.update(state="ok", version=str(getattr(module, "__version__", "")) or None)
    return facts


if __name__ == "__main__":
    sys.stdout.write("\n\x1eGPUDECK " + json.dumps(describe(sys.argv[1])) + "\n")
    sys.stdout.flush()
    os._exit(0)  # Some frameworks take seconds to unload.
