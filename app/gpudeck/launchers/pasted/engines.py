"""Reads each engine's own command line."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from gpudeck.launchers.pasted.preamble import Preamble
from gpudeck.model.command import split_words
from gpudeck.model.variables import literal


@dataclass
class Reading:
    """`hosts` come with their numbers of processes, 0 where that is not said."""

    keys: dict[str, Any]
    command: list[str]
    hosts: list[tuple[str, int]] = field(default_factory=list)
    host_count: int = 1
    notes: list[str] = field(default_factory=list)


class _Options:
    """A launcher's options up to its command. Names lose their dashes, and `_` becomes `-`."""

    def __init__(self, words: Sequence[str], flags: str, pairs: str = "") -> None:
        self._found: list[tuple[str, list[str], list[str]]] = []
        self.rest = list(words)
        while self.rest and self.rest[0].startswith("-"):
            if (word := self.rest.pop(0)) == "--":
                break
            name, has_value, value = word.partition("=")
            name = name.lstrip("-").replace("_", "-")
            count = 0 if has_value or name in flags.split() else 2 if name in pairs.split() else 1
            taken, self.rest = self.rest[:count], self.rest[count:]
            self._found.append((name, [value] if has_value else taken, [word, *taken]))

    def all(self, names: str, where: str = "") -> list[list[str]]:
        """Take out every use of these options whose first value matches `where`."""
        taken = [
            f for f in self._found if f[0] in names.split() and re.search(where, "".join(f[1][:1]))
        ]
        self._found = [each for each in self._found if each not in taken]
        return [values for _, values, _ in taken]

    def one(self, names: str) -> str:
        return next((values[0] for values in reversed(self.all(names)) if values), "")

    def number(self, names: str) -> int:
        digits = re.fullmatch(r"(?:\d+:)?(\d{1,6})", self.one(names))
        return int(digits[1]) if digits else 0

    def others(self) -> dict[str, str]:
        words = [word for _, _, typed in self._found for word in typed]
        return {"launcher_args": shlex.join(words)} if words else {}


def read_launch(words: list[str], preamble: Preamble) -> Reading:
    for position, word in enumerate(words):
        if reader := _READERS.get(PurePosixPath(word).name):
            python = next((w for w in words[:position] if "python" in w), "python")
            is_launch_py = word.endswith("launch.py")
            if not is_launch_py or {"-n", "--num-workers"} & {w.partition("=")[0] for w in words}:
                reading = reader(words[position + 1 :], python, preamble)
                if not reading.command or reading.command == [python]:
                    raise ValueError(f"No script follows the options of {word}.")
                return reading
    reading = Reading({"launcher": "command"}, words)
    reading.notes.append("No launcher was recognised, so the command is run as it is.")
    return reading


def _python_command(options: _Options, python: str) -> list[str]:
    start = (
        [python, "-m"] if options.all("m module") else [] if options.all("no-python") else [python]
    )
    return [*start, *options.rest]


def _per_host(reading: Reading, count: int) -> Reading:
    reading.keys |= {"gpus": count} if count else {}
    return reading


def _host_list(reading: Reading, options: _Options, names: str, files: str, total: int) -> Reading:
    for entry in filter(None, options.one(names).split(",")):
        host, _, count = entry.partition(":")
        reading.hosts.append((host, int(count) if count.isdigit() else 0))
    reading.host_count = len(dict(reading.hosts)) or 1
    if path := options.one(files):
        reading.notes.append(
            f"The hostfile {path} cannot be read from here. Import it on the Fleet page."
        )
    elif not any(count for _, count in reading.hosts):
        _per_host(reading, total // reading.host_count)
    return reading


def _torchrun(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    options = _Options(words, "standalone m module no-python run-path use-env")
    leader = options.one("master-addr") or options.one("rdzv-endpoint").partition(":")[0]
    keys = {"launcher": "torchrun"} | (
        {"rendezvous": "c10d"} if options.one("rdzv-backend") == "c10d" else {}
    )
    options.all("standalone use-env node-rank master-port rdzv-id rdzv-endpoint local-addr")
    reading = Reading(keys, _python_command(options, python), [(leader, 0)] if leader else [])
    reading.host_count = options.number("nnodes") or 1
    _per_host(reading, options.number("nproc-per-node nproc")).keys |= options.others()
    return reading


def _mpirun(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    flags = (
        "allow-run-as-root oversubscribe tag-output timestamp-output report-bindings display-map "
        "use-hwthread-cpus pernode nolocal noprefix v verbose q l prepend-rank genvall envall"
    )
    options = _Options(words, flags, "mca gmca prtemca genv env")
    for name, *value in (
        v if len(v) == 2 else v[0].split("=", 1) for v in options.all("x genv env")
    ):
        preamble.export(name, literal(value[0]) if value else None)
    keys = {"launcher": "mpi"} | ({"workdir": path} if (path := options.one("wdir wd")) else {})
    reading = Reading(keys, options.rest)
    _host_list(reading, options, "H host hosts", "hostfile machinefile f", options.number("n np c"))
    _per_host(reading, options.number("N npernode ppn"))
    options.all(
        "allow-run-as-root oversubscribe tag-output bind-to map-by prefix iface genvall envall"
    )
    options.all("mca gmca prtemca", where="_if_(in|ex)clude$|^plm_")
    reading.keys |= options.others()
    return reading


def _horovodrun(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    flags = "gloo mpi jsrun verbose disable-cache autotune timeline-mark-cycles no-stall-check tcp"
    options = _Options(words, flags)
    keys = {"launcher": "horovod"} | ({"controller": "gloo"} if options.all("gloo") else {})
    reading = Reading(keys, options.rest)
    _host_list(reading, options, "H hosts", "hostfile", options.number("np num-proc"))
    reading.keys |= {"launcher_args": extra} if (extra := options.one("mpi-args")) else {}
    options.all(
        "mpi network-interface network-interfaces p ssh-port start-timeout disable-cache verbose"
    )
    if others := options.others():
        reading.notes.append(
            f"horovodrun is not used, so this was left out: {others['launcher_args']}"
        )
    return reading


def _deepspeed(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    flags = (
        "module no-python no-local-rank no-ssh no-ssh-check force-multi save-pid bind-cores-to-rank"
    )
    options = _Options(words, flags)
    reading = Reading({"launcher": "deepspeed"}, _python_command(options, python))
    for entry in filter(None, options.one("i include").split("@")):
        host, _, slots = entry.partition(":")
        reading.hosts.append((host, len(slots.split(",")) if slots else 0))
    count = options.number("num-nodes") or len(reading.hosts) or 1
    _host_list(reading, options, "", "H hostfile", 0).host_count = count
    if not options.all("no-local-rank"):
        reading.notes.append(
            "The script gets LOCAL_RANK as a variable, and no --local_rank option."
        )
    options.all(
        "no-ssh no-ssh-check node-rank master-addr master-port launcher force-multi e exclude"
    )
    _per_host(reading, options.number("num-gpus num-accelerators")).keys |= options.others()
    return reading


def _accelerate(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    flags = "multi-gpu cpu same-network use-deepspeed use-fsdp m module no-python debug q quiet"
    options = _Options(words[1:], flags)
    leader, machines = options.one("main-process-ip"), options.number("num-machines") or 1
    reading = Reading({"launcher": "accelerate"}, _python_command(options, python))
    reading.hosts, reading.host_count = [(leader, 0)] if leader else [], machines
    options.all("multi-gpu same-network machine-rank main-process-port rdzv-backend gpu-ids cpu")
    _per_host(reading, options.number("num-processes") // machines).keys |= options.others()
    return reading


def _mxnet(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    options = _Options(words, "")
    workers, servers = options.number("n num-workers"), options.number("s num-servers")
    command = list(split_words(options.rest[0])) if len(options.rest) == 1 else options.rest
    keys: dict[str, Any] = {"launcher": "mxnet", "servers": servers or workers or 1}
    if folder := options.one("sync-dst-dir"):
        keys |= {"copy_from": "first-host"}
    for name, *value in (re.split("[:=]", v[0], maxsplit=1) for v in options.all("env env-worker")):
        preamble.export(name, literal(value[0]) if value else None)
    reading = _host_list(Reading(keys, command), options, "", "H hostfile", workers)
    reading.notes.append(f"It started {workers} workers in all. Set the processes for each host.")
    if folder:
        reading.notes.append(
            f"The folder is copied to the same path on each host, not to {folder}."
        )
    if workers > 1 and re.search(r"kv[-_]?store[= ](local|device)", " ".join(command)):
        reading.notes.append("With a local store, each worker trains alone. Use dist_sync.")
    return reading


def _platoon(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    lists: dict[str, list[str]] = {"": []}
    current = ""
    for word in words:
        if current not in ("w", "c") and (
            option := re.fullmatch(r"--?([DHwcdh])[\w-]*(?:=(.*))?", word, re.S)
        ):
            current, word = option[1].lower(), option[2]
            lists[current] = []
        if word is not None:
            lists[current].append(word)
            current = "" if current in ("w", "c") else current
    name = next(iter(lists[""]), "")
    command = [python, f"{name}_worker.py", *split_words(" ".join(lists.get("w", ())))]
    reading = Reading({"launcher": "platoon"}, command if name else [])
    reading.hosts = [(host, 0) for host in lists.get("h", ())]
    reading.host_count = len(reading.hosts) or 1
    reading.keys |= {"launcher_args": lists["c"][0]} if lists.get("c") else {}
    return _per_host(reading, len(lists.get("d", ())))


_READERS: dict[str, Callable[[Sequence[str], str, Preamble], Reading]] = {
    **dict.fromkeys(("torchrun", "torch.distributed.run", "torch.distributed.launch"), _torchrun),
    **dict.fromkeys(("mpirun", "mpiexec", "orterun", "mpirun.openmpi", "mpirun.mpich"), _mpirun),
    "horovodrun": _horovodrun,
    "deepspeed": _deepspeed,
    "accelerate": _accelerate,
    "launch.py": _mxnet,
    "platoon-launcher": _platoon,
}
