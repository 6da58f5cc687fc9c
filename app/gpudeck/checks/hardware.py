"""Whether a host's GPUs are all there, sound, and running at full speed."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from gpudeck.checks.driver import gpu_subject, has_no_card
from gpudeck.checks.pcie import check_link
from gpudeck.checks.xids import xid_evidence, xids_of
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.health import HealthHistory
from gpudeck.model.sample import Gpu, NvmlState
from gpudeck.model.status import Node
from gpudeck.model.wording import counted, listed, reading, short_gpu_name
from gpudeck.rules.availability import needs_reset
from gpudeck.rules.throttling import Throttle, throttle_of
from gpudeck.rules.xids import Blame, meaning_of

RESET = (
    "Once its jobs have ended, reboot the host. Or start maintenance, so that GPU Deck lets go of "
    "the GPUs, and run `sudo nvidia-smi -r -i {}`."
)


def check_gpus_sound(node: Node, history: HealthHistory) -> list[Finding]:
    """Report each GPU's memory errors, Xids, throttling and narrow PCIe link.

    A GPU that does not answer is left to `check_gpu_errors`.
    """
    if node.sample.nvml is NvmlState.VERSION_MISMATCH:  # The kernel log can still be read.
        return list(filter(None, (_check_xids(node, gpu) for gpu in node.sample.gpus)))
    return [
        finding
        for gpu in node.sample.gpus
        if not gpu.error
        for finding in (
            _check_memory(node, gpu) or _check_xids(node, gpu),
            _check_throttling(node, gpu),
            check_link(node, gpu, history),
        )
        if finding
    ]


def check_chosen_gpus(node: Node, gpus: Iterable[Gpu]) -> list[Finding]:
    """Repeat the problems of a job's GPUs for preflight.

    They are only warnings, since a GPU that answers may well carry the job.
    """
    chosen = {gpu.index for gpu in gpus}
    return [
        replace(finding, severity=Severity.WARNING)
        for finding in check_gpus_sound(node, HealthHistory())
        if finding.is_problem and chosen.intersection(finding.gpus)
    ]


def check_gpu_count(node: Node, history: HealthHistory) -> list[Finding]:
    """Report GPUs that are missing, compared with the host's past or with its PCI bus.

    The PCI bus alone gives only a warning: it also lists a display card that is too old for the
    driver.
    """
    gpus = node.sample.gpus
    before = history.gpus.get(node.name, ())
    cards = node.vitals.own_cards
    given_away = len(node.vitals.pci_gpus) - len(cards)
    has_shrunk = len(gpus) + given_away < len(before)
    lacks_cards = len(gpus) < len(cards) and not node.vitals.in_container
    is_countable = node.sample.nvml is NvmlState.OK or has_no_card(node)
    if not is_countable or not (has_shrunk or lacks_cards):
        return []
    present = {gpu.bus for gpu in gpus}
    names = {card.bus: "a card" for card in cards} | {g.bus: short_gpu_name(g.name) for g in before}
    missing = [bus for bus in names if bus and bus not in present]
    expected = len(before) if has_shrunk else len(cards)
    return [
        Finding(
            code="gpus-fewer-than-before" if has_shrunk else "gpus-fewer-than-pci",
            cause=Cause.GPU_HARDWARE,
            severity=Severity.ERROR if has_shrunk else Severity.WARNING,
            hosts=(node.name,),
            subject=f"GPU count of {node.name}",
            title=f"{counted(expected - len(gpus), 'GPU')} missing",
            message=f"The driver of {node.name} shows {counted(len(gpus), 'GPU')}, but "
            + (f"it had {expected} before." if has_shrunk else f"the PCI bus has {expected}."),
            evidence={
                "missing": listed(f"{names[bus]} at {bus}" for bus in missing) or None,
                "on_pci_bus": len(cards) or None,
                **xid_evidence(node, xids_of(node, *missing)),
            },
            fix="Look for NVRM lines in `sudo dmesg`. Unless they say that the driver does not "
            "support the card, power the host off and on, and check the card's power and seating.",
        )
    ]


def check_gpu_modes(node: Node) -> list[Finding]:
    """Note the modes in which a healthy GPU runs no job. Someone may have chosen them."""
    findings = []
    for gpu in (each for each in node.sample.gpus if each.mig or each.prohibited):
        note = partial(
            _about(node, gpu, Cause.GPU_ASSIGNMENT),
            severity=Severity.INFO,
            subject=f"mode of {gpu_subject(node, gpu)}",
        )
        name = f"GPU {gpu.index} of {node.name}"
        if gpu.mig and not gpu.slices and not gpu.error and gpu.waited_s is None:
            findings.append(
                note(
                    code="mig-without-slices",
                    title=f"GPU {gpu.index} has no MIG slices",
                    message=f"{name} is in MIG mode and has no slices, so no job can use it. "
                    "Slices do not outlast a reboot.",
                    fix=f"Make slices with nvidia-smi mig, or turn MIG off: `sudo nvidia-smi -i "
                    f"{gpu.index} -mig 0`.",
                )
            )
        elif gpu.prohibited:
            findings.append(
                note(
                    code="compute-prohibited",
                    title=f"GPU {gpu.index} takes no jobs",
                    message=f"The compute mode of {name} is Prohibited, so no job can use it.",
                    fix=f"If that is not meant, run `sudo nvidia-smi -i {gpu.index} -c DEFAULT`.",
                )
            )
    return findings


def _about(node: Node, gpu: Gpu, cause: Cause = Cause.GPU_HARDWARE) -> "partial[Finding]":
    return partial(Finding, cause=cause, hosts=(node.name,), gpus=(gpu.index,))


def _check_memory(node: Node, gpu: Gpu) -> Finding | None:
    """Report faults of a GPU's memory.

    Corrected errors, and rows that have been replaced, are the card working as designed.
    """
    if not (gpu.remap_failed or gpu.ecc_uncorrected or gpu.remap_pending):
        return None
    name = f"GPU {gpu.index}"
    severity = Severity.ERROR
    fix = RESET.format(gpu.index)
    if gpu.remap_failed:
        code = "row-remap-failed"
        title = f"{name} has failing memory"
        what = "could not replace a faulty memory row"
        fix = "Save the output of `sudo nvidia-bug-report.sh`, and have the card replaced."
    elif gpu.ecc_uncorrected:
        code = "ecc-uncorrected"
        title = f"{name} has memory errors"
        what = f"has had {counted(gpu.ecc_uncorrected, 'memory error')} that ECC could not correct"
    else:
        code = "row-remap-pending"
        title = f"{name} needs a reset"
        severity = Severity.WARNING
        what = "has faulty memory that it will take out of use at its next reset"
    return _about(node, gpu)(
        code=code,
        severity=severity,
        subject=gpu_subject(node, gpu),
        title=title,
        message=f"{name} of {node.name} {what}.",
        evidence={
            "uuid": gpu.uuid,
            "uncorrected": gpu.ecc_uncorrected,
            "remapped_rows": gpu.remapped_rows,
            **xid_evidence(node, xids_of(node, gpu.bus)),
        },
        fix=fix,
    )


def _check_xids(node: Node, gpu: Gpu) -> Finding | None:
    if not (xids := xids_of(node, gpu.bus)):
        return None
    xid = xids[0]
    blame, text = meaning_of(xids[0])
    finding = partial(
        _about(node, gpu),
        evidence={**xid_evidence(node, xids), "log": xid.text or None},
        subject=gpu_subject(node, gpu),
    )
    reported = f"GPU {gpu.index} of {node.name} reported Xid {xid.code}: {text}."
    if blame is Blame.APPLICATION:
        return finding(
            code="xid-application",
            cause=Cause.SCRIPT_ERROR,
            severity=Severity.INFO,
            subject=f"programs on {gpu_subject(node, gpu)}",
            title=f"A program faulted on GPU {gpu.index}",
            message=f"{reported} That is usually the program's fault, and not the card's.",
            fix="Nothing, unless other programs fault on this GPU too.",
        )
    is_hardware = blame is Blame.HARDWARE
    return finding(
        code="xid-hardware" if is_hardware else f"xid-{blame}",
        severity=Severity.ERROR if needs_reset(node, xid) else Severity.WARNING,
        title=f"Xid {xid.code} on GPU {gpu.index}",
        message=reported,
        fix=f"{RESET.format(gpu.index)} If it returns, have the card checked."
        if is_hardware
        else "If it returns, save the output of `sudo nvidia-bug-report.sh` for your supplier.",
    )


def _check_throttling(node: Node, gpu: Gpu) -> Finding | None:
    if (throttle := throttle_of(gpu)) is None:
        return None
    if throttle is Throttle.THERMAL:
        title = "is thermally throttled"
        why = "it is too hot"
        fix = "Check the airflow, the fans and the dust filters, or lower its power limit."
    else:
        title = "is on its power brake"
        why = "the power supply has asked it to"
        fix = "Check the power supply's rating and the card's cables, or lower its power limit."
    clock = (
        f"{gpu.sm_clock_mhz} of {reading(gpu.max_sm_clock_mhz)} MHz" if gpu.sm_clock_mhz else None
    )
    return _about(node, gpu, Cause.GPU_THROTTLED)(
        code=f"throttled-{throttle.value}",
        severity=Severity.WARNING,
        subject=f"clock of {gpu_subject(node, gpu)}",
        title=f"GPU {gpu.index} {title}",
        message=f"GPU {gpu.index} of {node.name} has slowed down, because {why}. A job that "
        "spans several GPUs runs at its pace.",
        evidence={"temperature_c": gpu.temperature_c, "fan_pct": gpu.fan_pct, "clock": clock},
        fix=fix,
    )
