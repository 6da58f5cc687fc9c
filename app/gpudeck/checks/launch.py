"""Whether the command suits its launcher, its workers will synchronise, and no file interferes."""

import re
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath

from gpudeck.model.finding import Cause, Finding, Remedy, Severity
from gpudeck.model.inspection import Inspection, Script
from gpudeck.model.profile import Job
from gpudeck.model.variables import mask_text
from gpudeck.model.wording import counted

LAUNCH_PROGRAMS = (
    "torchrun", "torch.distributed.run", "torch.distributed.launch", "mpirun", "mpiexec",
    "horovodrun", "deepspeed", "accelerate", "platoon-launcher",
)  # fmt: skip
# A script that imports nothing else does all of its own synchronising, or none.
_PLAIN_IMPORTS = {
    *sys.stdlib_module_names, "numpy", "tqdm", "torch", "torchvision", "mxnet", "tensorflow",
}  # fmt: skip
_LOCAL_STORE = re.compile(r"(--kv[-_]?store[= ]+)(local\w*|device|nccl)\b")
_TORCH_LAUNCHERS = ("torchrun", "env", "deepspeed", "accelerate")
_launch = partial(Finding, cause=Cause.MISSING_LAUNCH_ENV, severity=Severity.ERROR)


def check_command(job: Job) -> list[Finding]:
    command, launcher = job.command, job.profile.launcher
    inner = command.module or PurePosixPath(command.argv[0]).name
    if launcher != "command" and inner in LAUNCH_PROGRAMS:
        return [
            _launch(
                code="launcher-in-command",
                hosts=job.host_names,
                title="Launched twice",
                message=f"The command starts with {inner}, so every worker would start more.",
                fix="Give the command of one process, or use “New profile from a command”.",
            )
        ]
    if launcher == "platoon" and not (command.script or "").endswith("_worker.py"):
        return [
            _launch(
                code="platoon-worker-name",
                hosts=job.host_names,
                title="Not a Platoon worker",
                message="Platoon's controller can only start a script named NAME_worker.py.",
                fix="Give the worker's command, such as `python lstm_worker.py`.",
            )
        ]
    return []


def check_synchronising(job: Job, workers: int, script: Script | None) -> list[Finding]:
    if workers < 2:
        return []
    launcher, text = job.profile.launcher, job.profile.command
    alone = partial(
        Finding,
        cause=Cause.NOT_SYNCHRONISED,
        severity=Severity.WARNING,
        hosts=job.host_names,
        title="Workers train alone",
    )
    effect = f"so each of the {counted(workers, 'worker')} would train its own model, in silence."
    if script and "local-by-default" in script.mentions and "--kv" not in text:
        text += f" --kv{'_' if 'underscored-option' in script.mentions else '-'}store local"
    if store := _LOCAL_STORE.search(text):
        if launcher == "horovod" or (script and any("horovod" in name for name in script.imports)):
            return []
        mended = _LOCAL_STORE.sub(r"\1dist_sync", text)
        return [
            alone(
                code="local-kvstore",
                message=f"The key-value store is {store[2]}, {effect}",
                fix="Use --kv-store dist_sync, with the mxnet launcher.",
                remedy=Remedy("Use dist_sync", {("command",): mended, ("launcher",): "mxnet"}),
            )
        ]
    if script and (lack := _what_it_lacks(launcher, script, text)):
        return [
            alone(
                code="script-does-not-synchronise",
                message=f"The script {lack[0]}, {effect}",
                fix=f"{lack[1]}, or run one worker.",
            )
        ]
    return []


def _what_it_lacks(launcher: str, script: Script, command: str) -> tuple[str, str] | None:
    imports, mentions = script.imports.keys(), script.mentions
    if not imports <= _PLAIN_IMPORTS:
        return None
    if launcher in _TORCH_LAUNCHERS and "torch" in imports and "process-group" not in mentions:
        return "never joins a process group", "Call init_process_group and use DDP"
    if launcher == "tensorflow" and "tensorflow" in imports and "tf-strategy" not in mentions:
        return "uses no multi-worker strategy", "Use MultiWorkerMirroredStrategy"
    if launcher == "mxnet" and "dist-store" not in mentions and "dist_" not in command:
        return "names no dist_ key-value store", "Create the store as dist_sync"
    return None


def check_config_files(job: Job, host: str, inspection: Inspection, on_gpus: bool) -> list[Finding]:
    launcher = job.profile.launcher
    applies = "These settings apply to the job, where no variable or option overrules them."
    effects: Mapping[str, tuple[bool, Severity, str]] = {
        "nccl.conf": (on_gpus, Severity.INFO, applies),
        "mca-params.conf": (inspection.mpi is not None, Severity.INFO, applies),
        "default_config.yaml": (launcher == "accelerate", Severity.INFO, applies),
        "theanorc": (inspection.framework("pygpu") is not None, Severity.INFO, applies),
        "deepspeed_env": (
            launcher == "deepspeed",
            Severity.WARNING,
            "DeepSpeed reads it only when it logs in to the hosts itself, so not here.",
        ),
        "platoonrc": (
            launcher == "platoon",
            Severity.WARNING,
            "It changes what platoon-launcher does: with two hosts in it, even a run on one "
            "becomes a multi-node run. Launches from here use the profile's hosts and GPUs.",
        ),
    }
    return [
        Finding(
            code="config-file",
            cause=Cause.MISSING_LAUNCH_ENV,
            severity=severity,
            hosts=(host,),
            title=f"Has {PurePosixPath(path).name}",
            message=f"{host} has {path}. {effect}",
            evidence={"path": path, "settings": mask_text(text)},
            fix="Move what you need of it into the profile, and remove the file.",
        )
        for path, text in inspection.config_files.items()
        for name, (is_read, severity, effect) in effects.items()
        if is_read and path.endswith(name)
    ]
