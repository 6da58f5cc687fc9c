"""Whether a host's driver works, and whether its GPUs answer."""

from dataclasses import replace
from functools import partial

from gpudeck.checks.connection import could_not_check
from gpudeck.checks.xids import xid_evidence, xids_of
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.sample import Gpu, NvmlState
from gpudeck.model.status import Node
from gpudeck.model.wording import counted, some
from gpudeck.rules.availability import driver_differs
from gpudeck.rules.desktops import workloads

_GPU_TITLES = {"lost": "fell off the bus", "reset-required": "needs a reset", "hung": "hangs"}
OPEN_DRIVERS = ("nouveau", "nova_core", "NovaCore")
BLOCK_NOUVEAU = (
    "Put `blacklist nouveau` in /etc/modprobe.d/blacklist-nouveau.conf, rebuild the initramfs "
    "(`sudo update-initramfs -u` or `sudo dracut -f`), and reboot."
)


def check_driver(node: Node) -> list[Finding]:
    """Report a driver that does not work. A host without NVIDIA hardware is healthy."""
    return [] if has_no_card(node) else _check_mismatch(node) or _check_nvml(node)


def has_no_card(node: Node) -> bool:
    """Whether the driver is unloaded only because the host has no NVIDIA card of its own."""
    is_unloaded = node.sample.nvml is NvmlState.DRIVER_NOT_LOADED
    return is_unloaded and node.vitals.sees_pci and not node.vitals.own_cards


def gpu_subject(node: Node, gpu: Gpu) -> str:
    """Name a GPU as the subject of a finding.

    It goes by the PCI address, which stays the same when the GPU stops answering or another goes.
    """
    return f"GPU {gpu.bus or gpu.index} of {node.name}"


def driver_evidence(node: Node) -> dict[str, object]:
    on_disk = node.vitals.module_on_disk
    return {
        "kernel_module": node.facts.driver_module,
        **({"module_on_disk": on_disk} if on_disk else {}),
        "library": node.facts.driver_library,
    }


def _about_driver(node: Node) -> "partial[Finding]":
    return partial(
        Finding,
        cause=Cause.NO_GPU_VISIBLE,
        severity=Severity.ERROR,
        hosts=(node.name,),
        subject=f"driver of {node.name}",
    )


def _check_mismatch(node: Node) -> list[Finding]:
    if not driver_differs(node):
        return []
    module = node.facts.driver_module
    library = node.facts.driver_library
    differ = module and library and module != library
    versions = f"kernel module {module} and library {library}" if differ else "module and library"
    evidence = driver_evidence(node)
    why = "This usually follows a driver upgrade without a reboot."
    if upgrade := node.vitals.upgrade:
        why = f"{upgrade.package} became {upgrade.after} at {upgrade.when}"
        why += f", through {upgrade.command}." if upgrade.command else "."
        evidence["upgraded_from"] = upgrade.before
    return [
        _about_driver(node)(
            code="driver-library-mismatch",
            cause=Cause.DRIVER_LIBRARY_MISMATCH,
            title="Driver and library differ",
            message=f"On {node.name}, the NVIDIA {versions} differ, so no new process can use a "
            f"GPU. {why}",
            evidence=evidence | _hurt_by_reboot(node),
            fix=_mend_mismatch(node),
        )
    ]


def reboot_mends_driver(node: Node) -> bool:
    """Whether the kernel that boots next has a module that fits the library, as far as is known."""
    kernel = node.vitals.newest_kernel
    library = node.facts.driver_library
    return not (kernel and library) or (kernel.has_module and kernel.module in (None, library))


def _mend_mismatch(node: Node) -> str:
    kernel = node.vitals.newest_kernel
    if kernel and not reboot_mends_driver(node):
        has = f"module {kernel.module}" if kernel.has_module else "no NVIDIA module"
        return (
            f"A reboot alone will not mend it, since kernel {kernel.release} has {has}. Install "
            f"module and libraries of one version, then reboot {node.name}."
        )
    return (
        f"Reboot {node.name} once its running jobs have ended. `gpudeck hosts reboot {node.name} "
        "--when-empty` drains it, waits for that, and checks it afterwards."
    )


def _hurt_by_reboot(node: Node) -> dict[str, object]:
    """Give evidence of whose work a reboot would end.

    Those are the users of the GPUs, if NVML still says, and people with large processes.
    """
    on_gpus = [each for gpu in node.sample.gpus for each in workloads(gpu, node.desktop_programs)]
    by_user = {p.user or "unknown": p for p in (*(node.vitals.occupants or ()), *on_gpus)}
    people = [f"{user} ({(p.command or f'pid {p.pid}')[:60]})" for user, p in by_user.items()]
    if not people and node.vitals.occupants is None:
        return {}
    return {"a_reboot_would_hurt": some(people) or "nobody that this login can see"}


def _check_nvml(node: Node) -> list[Finding]:
    state = node.sample.nvml
    if state is NvmlState.OK:
        return []
    name = node.name
    finding = partial(
        _about_driver(node),
        code=f"nvml-{state}",
        evidence={"nvml": node.sample.nvml_detail, **driver_evidence(node)},
    )
    if state is NvmlState.DRIVER_NOT_LOADED:
        if _is_on_nouveau(node):
            message = f"nouveau has taken the GPUs of {name}, so NVIDIA's module cannot load."
            title = "nouveau is loaded"
            return [finding(code="nouveau-loaded", title=title, message=message, fix=BLOCK_NOUVEAU)]
        why, fix = _why_not_loaded(node)
        message = f"{name} has NVIDIA's libraries, but the kernel module is not loaded.{why}"
        return [finding(title="Driver not loaded", message=message, fix=fix)]
    if state is NvmlState.NO_LIBRARY and node.facts.driver_module:
        message = f"{name} has the NVIDIA kernel module loaded, but no libnvidia-ml.so.1."
        fix = f"Install the libraries of driver {node.facts.driver_module}."
        return [finding(title="Driver library missing", message=message, fix=fix)]
    xids = xid_evidence(node, xids_of(node, *(gpu.bus for gpu in node.sample.gpus)))
    silent = partial(
        finding, cause=Cause.GPU_HARDWARE, evidence=finding.keywords["evidence"] | xids
    )
    if state in (NvmlState.HUNG, NvmlState.CRASHED, NvmlState.FAILED):
        message = f"NVML {state} on {name}, so its GPUs cannot be read."
        fix = f"Run `nvidia-smi` on {name}, and look for NVRM lines in `sudo dmesg`."
        return [silent(title=f"NVML {state}", message=message, fix=fix)]
    return []


def _is_on_nouveau(node: Node) -> bool:
    return any(card.driver in OPEN_DRIVERS for card in node.vitals.pci_gpus)


def _why_not_loaded(node: Node) -> tuple[str, str]:
    kernel = node.vitals.running_kernel
    if kernel and not kernel.has_module:
        return (
            f" The running kernel, {kernel.release}, has none.",
            "Install the module for it. With DKMS, install that kernel's headers and run "
            "`sudo dkms autoinstall`. Then run `sudo modprobe nvidia`.",
        )
    if node.vitals.secure_boot:
        return (
            " Secure Boot is on, and refuses a module whose key is not enrolled.",
            "Run `sudo modprobe nvidia`. If its key is rejected, enrol that with `mokutil "
            "--import`, or install your distribution's signed module.",
        )
    return "", "Run `sudo modprobe nvidia`. If that fails, install the module for this kernel."


def check_driver_installed(node: Node) -> list[Finding]:
    """Report NVIDIA cards that have no NVIDIA driver.

    It is only a warning, since a card may be there for a display. A card that is passed through to
    a virtual machine is not reported.
    """
    cards = [card for card in node.vitals.pci_gpus if card.driver in (None, *OPEN_DRIVERS)]
    if not cards or node.sample.nvml is not NvmlState.NO_LIBRARY or node.facts.driver_module:
        return []
    on_nouveau = _is_on_nouveau(node)
    return [
        _about_driver(node)(
            code="driver-not-installed",
            severity=Severity.WARNING,
            title="No NVIDIA driver",
            message=f"{node.name} has {counted(len(cards), 'NVIDIA card')}, but "
            + ("only nouveau, which does not run CUDA." if on_nouveau else "no driver."),
            evidence={card.bus: card.driver or "no driver" for card in cards},
            fix="Install NVIDIA's driver from your distribution's packages, and reboot.",
        )
    ]


def check_gpu_errors(node: Node) -> list[Finding]:
    if node.sample.nvml is not NvmlState.OK:
        return []
    forbidden = [
        replace(
            could_not_check(node.name, f"GPU {gpu.index}", "this login may not open it"),
            subject=gpu_subject(node, gpu),
        )
        for gpu in node.sample.gpus
        if gpu.error == "forbidden"
    ]
    return forbidden + [
        Finding(
            code="gpu-error",
            cause=Cause.GPU_HARDWARE,
            severity=Severity.ERROR,
            hosts=(node.name,),
            gpus=(gpu.index,),
            subject=gpu_subject(node, gpu),
            title=f"GPU {gpu.index} {_GPU_TITLES.get(gpu.error, 'does not answer')}",
            message=f"GPU {gpu.index} of {node.name} "
            f"{_GPU_TITLES.get(gpu.error, f'gives an error: {gpu.error}')}.",
            evidence={
                **gpu.model_dump(include={"index", "name", "uuid", "error"}),
                **xid_evidence(node, xids_of(node, gpu.bus)),
                **_hurt_by_reboot(node),
            },
            fix=f"Reboot {node.name} once its other jobs have ended. If it happens again, check "
            "the card's power and seating.",
        )
        for gpu in node.sample.gpus
        if gpu.error and gpu.error != "forbidden"
    ]
