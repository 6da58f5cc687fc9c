"""Whether a host's driver works, and whether its GPUs answer."""

from functools import partial

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.sample import NvmlState
from gpudeck.model.status import Node
from gpudeck.model.version import parse_version

_GPU_TITLES = {"lost": "fell off the bus", "reset-required": "needs a reset"}


def check_driver(node: Node) -> list[Finding]:
    """A host without NVIDIA hardware is healthy."""
    return _check_mismatch(node) or _check_nvml(node)


def _check_mismatch(node: Node) -> list[Finding]:
    module, library = node.facts.driver_module, node.facts.driver_library
    # The files are compared as well, since an NVML that was open before an upgrade keeps working.
    differ = module and library and parse_version(module) != parse_version(library)
    if not differ and node.sample.nvml is not NvmlState.VERSION_MISMATCH:
        return []
    versions = f"kernel module {module} and library {library}" if differ else "module and library"
    return [
        Finding(
            code="driver-library-mismatch",
            cause=Cause.DRIVER_LIBRARY_MISMATCH,
            severity=Severity.ERROR,
            hosts=(node.name,),
            title="Driver and library differ",
            message=f"On {node.name}, the NVIDIA {versions} differ, so no new process can use a "
            "GPU. This usually follows a driver upgrade without a reboot.",
            evidence={"kernel_module": module, "library": library},
            fix=f"Reboot {node.name} once its running jobs have ended.",
        )
    ]


def _check_nvml(node: Node) -> list[Finding]:
    state, name = node.sample.nvml, node.name
    finding = partial(
        Finding,
        code=f"nvml-{state}",
        cause=Cause.NO_GPU_VISIBLE,
        severity=Severity.ERROR,
        hosts=(name,),
        evidence={"nvml": node.sample.nvml_detail, "kernel_module": node.facts.driver_module},
    )
    if state is NvmlState.DRIVER_NOT_LOADED:
        message = f"{name} has NVIDIA's libraries, but the kernel module is not loaded."
        fix = "Run `sudo modprobe nvidia`. If that fails, install the module for this kernel."
        return [finding(title="Driver not loaded", message=message, fix=fix)]
    if state is NvmlState.NO_LIBRARY and node.facts.driver_module:
        message = f"{name} has the NVIDIA kernel module loaded, but no libnvidia-ml.so.1."
        fix = f"Install the libraries of driver {node.facts.driver_module}."
        return [finding(title="Driver library missing", message=message, fix=fix)]
    if state is NvmlState.PENDING:
        message = f"NVML has not answered on {name}, so its GPUs cannot be read."
        fix = "Check again, with a longer timeout. If it stays so, `nvidia-smi` will hang too."
        return [finding(title="NVML is silent", message=message, fix=fix, cause=Cause.GPU_HARDWARE)]
    if state in (NvmlState.HUNG, NvmlState.CRASHED, NvmlState.FAILED):
        message = f"NVML {state} on {name}, so its GPUs cannot be read."
        fix = f"Run `nvidia-smi` on {name}, and look for NVRM lines in `sudo dmesg`."
        return [finding(title=f"NVML {state}", message=message, fix=fix, cause=Cause.GPU_HARDWARE)]
    return []


def check_gpu_errors(node: Node) -> list[Finding]:
    if node.sample.nvml is not NvmlState.OK:
        return []
    return [
        Finding(
            code="gpu-error",
            cause=Cause.GPU_HARDWARE,
            severity=Severity.ERROR,
            hosts=(node.name,),
            title=f"GPU {gpu.index} {_GPU_TITLES.get(gpu.error, 'does not answer')}",
            message=f"GPU {gpu.index} of {node.name} "
            f"{_GPU_TITLES.get(gpu.error, f'gives an error: {gpu.error}')}.",
            evidence={"index": gpu.index, "name": gpu.name, "uuid": gpu.uuid, "error": gpu.error},
            fix=f"Look for Xid lines in `sudo dmesg`, then reboot {node.name}. If it happens "
            "again, check the card's power and seating.",
        )
        for gpu in node.sample.gpus
        if gpu.error
    ]
