"""Whether a host has the GPUs that a job asks for."""

from functools import partial

from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.profile import GpuChoice, HostJob
from gpudeck.model.sample import Gpu, GpuUse
from gpudeck.model.status import Node
from gpudeck.model.wording import counted, listed
from gpudeck.rules.devices import gpu_choice, own_indexes


def check_gpus(node: Node, part: HostJob) -> list[Finding]:
    if part.gpus == 0 or own_indexes(part, node.sample.gpus) != ():
        return check_gpu_choice(node, gpu_choice(part, node.sample.gpus))
    value = part.own("CUDA_VISIBLE_DEVICES")
    return [
        Finding(
            code="gpus-hidden",
            cause=Cause.NO_GPU_VISIBLE,
            severity=Severity.ERROR,
            hosts=(node.name,),
            title="GPUs are hidden",
            message=f'CUDA_VISIBLE_DEVICES="{value}" hides every GPU of {node.name} from the job.',
            fix="Remove it from the variables, or set GPUs to 0 to run on the CPU.",
        )
    ]


def check_gpu_choice(node: Node, choice: GpuChoice) -> list[Finding]:
    if choice == 0:
        return []
    name, gpus = node.name, node.sample.gpus
    error = partial(
        Finding,
        severity=Severity.ERROR,
        hosts=(name,),
        evidence={f"GPU {gpu.index}": _describe(gpu) for gpu in gpus},
    )
    if not gpus:
        return [
            error(
                code="no-gpu",
                cause=Cause.NO_GPU_VISIBLE,
                title="No GPU",
                message=f"{name} shows no GPU.",
                fix=f"Set GPUs to 0 for {name} to run on its CPU, or choose another host.",
            )
        ]
    if isinstance(choice, tuple):
        by_index = {gpu.index: gpu for gpu in gpus}
        return [
            error(
                code="gpu-not-free" if gpu else "gpu-index-unknown",
                cause=_cause([gpu]) if gpu else Cause.GPU_ASSIGNMENT,
                title=f"GPU {index} is {gpu.use}" if gpu else f"No GPU {index}",
                message=f"GPU {index} of {name} is {_describe(gpu) if gpu else 'not there'}.",
                fix="Name other GPUs, or give a count so that free ones are picked.",
            )
            for index, gpu in ((index, by_index.get(index)) for index in choice)
            if gpu is None or gpu.use is not GpuUse.FREE
        ]
    wanted, free = 1 if choice == "free" else choice, count_free(node)
    if free >= wanted:
        return []
    return [
        error(
            code="too-few-free-gpus",
            cause=Cause.GPU_ASSIGNMENT if wanted > len(gpus) else _cause(list(gpus)),
            title=f"Needs {wanted}, has {free} free",
            message=f"The job needs {counted(wanted, 'GPU')} on {name}, which has {free} free of "
            f"{len(gpus)}.",
            fix="Ask for fewer GPUs, wait until some are free, or choose another host.",
        )
    ]


def count_free(node: Node) -> int:
    return sum(gpu.use is GpuUse.FREE for gpu in node.sample.gpus)


def _cause(gpus: list[Gpu]) -> Cause:
    uses = {gpu.use for gpu in gpus}
    if GpuUse.BUSY in uses:
        return Cause.GPU_BUSY
    return Cause.GPU_HARDWARE if GpuUse.FAULTY in uses else Cause.NO_GPU_VISIBLE


def _describe(gpu: Gpu) -> str:
    if gpu.use is GpuUse.BUSY:
        return f"in use by {listed(gpu.owners)}" if gpu.owners else "claimed by another run"
    return "not readable" if gpu.use is GpuUse.UNKNOWN else str(gpu.use)
