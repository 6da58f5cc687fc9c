"""Reads each engine's own command line."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import PurePosixPath
from typing import Any

from gpudeck.launchers.pasted.options import Options
from gpudeck.launchers.pasted.preamble import Preamble
from gpudeck.model.command import split_words


@dataclass
class Reading:
    """`hosts` come with their numbers of processes, 0 where that is not said.

    `indexes` are the GPUs that it names for a host.
    """

    keys: dict[str, Any]
    command: list[str]
    hosts: list[tuple[str, int]] = field(default_factory=list)
    host_count: int = 1
    indexes: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_launcher(words: Sequence[str]) -> int | None:
    """Return its position. Behind a script, such a word is only an argument."""
    for position, word in enumerate(words):
        name = PurePosixPath(word).name
        has_workers = {"-n", "--num-workers"} & {each.partition("=")[0] for each in words}
        if name in _READERS and (name != "launch.py" or has_workers):
            return position
        if word.endswith(".py"):
            break
    return None


def read_launch(words: list[str], preamble: Preamble) -> Reading:
    if (position := find_launcher(words)) is None:
        note = "No launcher was recognised, so the command is run as it is."
        return Reading({"launcher": "command"}, words, notes=[note])
    before, word = words[:position], words[position]
    python = next((w for w in before if "python" in w), "python")
    reading = _READERS[PurePosixPath(word).name](words[position + 1 :], python, preamble)
    if not reading.command or reading.command == [python]:
        raise ValueError(f"No script follows the options of {word}.")
    wrapper = [w for w in before if w not in (python, "-m", "-u")]
    if conda := re.fullmatch(r"conda run .*?(?:-n|-p|--name|--prefix) (\S+).*", " ".join(wrapper)):
        preamble.take(f"conda activate {shlex.quote(conda[1])}")
    elif wrapper:
        reading.notes.append(f"`{shlex.join(wrapper)}` was left out. It may go before the command.")
    if (own := re.fullmatch(r"(.*(?:env|conda|~).*)/bin/[\w.-]+", word)) and python == "python":
        preamble.take(f"source {shlex.quote(own[1])}/bin/activate")
    return reading


def _python_command(options: Options, python: str) -> list[str]:
    start = (
        [python, "-m"] if options.all("m module") else [] if options.all("no-python") else [python]
    )
    return [*start, *options.rest]


def _indexes(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,4}", text)]


def _per_host(reading: Reading, count: int) -> Reading:
    reading.keys |= {"gpus": count} if count else {}
    return reading


def _host_list(reading: Reading, options: Options, names: str, files: str, total: int) -> Reading:
    for entry in filter(None, options.one(names).split(",")):
        host, _, count = entry.partition(":")
        reading.hosts.append((host, int(count) if count.isdigit() else 0))
    reading.host_count = len(dict(reading.hosts)) or 1
    if reading.host_count < len(reading.hosts):  # Each mention is a slot.
        reading.hosts = [(host, count or 1) for host, count in reading.hosts]
    if 0 < total < (slots := sum(count for _, count in reading.hosts)):
        reading.notes.append(f"It fills only {total} of {slots} slots, from the first host on.")
        taken = (min(end, total) for end in accumulate(n for _, n in reading.hosts))
        counts = (end - start for start, end in pairwise((0, *taken)))
        reading.hosts = [(h, n) for (h, _), n in zip(reading.hosts, counts, strict=True) if n]
        reading.host_count = len(dict(reading.hosts))
    if path := options.one(files):
        reading.notes.append(
            f"The hostfile {path} cannot be read from here. Import it on the Fleet page."
        )
    elif not any(count for _, count in reading.hosts):
        _per_host(reading, total // reading.host_count)
    return reading


def _torchrun(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    options = Options(words, "standalone m module no-python run-path use-env")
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
    options = Options(words, flags, "mca gmca prtemca genv env")
    for name, *value in (
        v if len(v) == 2 else v[0].split("=", 1) for v in options.all("x genv env")
    ):
        preamble.export(name, value[0] if value else None)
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
    options = Options(words, flags)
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
    options = Options(words, flags)
    reading = Reading({"launcher": "deepspeed"}, _python_command(options, python))
    for entry in filter(None, options.one("i include").split("@")):
        host, _, slots = entry.partition(":")
        reading.hosts.append((host, 0))
        if indexes := _indexes(slots):
            reading.indexes[host] = indexes
    count = options.number("num-nodes") or len(reading.hosts) or 1
    _host_list(reading, options, "", "H hostfile", 0).host_count = count
    if not options.all("no-local-rank"):
        reading.notes.append(
            "The script gets LOCAL_RANK as a variable, and no --local_rank option."
        )
    if excluded := options.one("e exclude"):
        reading.notes.append(f"--exclude {excluded} was left out. Choose hosts and GPUs instead.")
    options.all("no-ssh no-ssh-check node-rank master-addr master-port launcher force-multi")
    _per_host(reading, options.number("num-gpus num-accelerators")).keys |= options.others()
    return reading


def _accelerate(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    flags = "multi-gpu cpu same-network use-deepspeed use-fsdp m module no-python debug q quiet"
    options = Options(words[1:], flags)
    leader, machines = options.one("main-process-ip"), options.number("num-machines") or 1
    reading = Reading({"launcher": "accelerate"}, _python_command(options, python))
    reading.hosts, reading.host_count = [(leader, 0)] if leader else [], machines
    options.all("multi-gpu same-network machine-rank main-process-port rdzv-backend")
    _per_host(reading, count := options.number("num-processes") // machines)
    if options.all("cpu"):
        reading.keys |= {"gpus": 0, "processes": count or 1}
    elif indexes := _indexes(options.one("gpu-ids")):
        reading.keys["gpus"] = indexes
    reading.keys |= options.others()
    return reading


def _mxnet(words: Sequence[str], python: str, preamble: Preamble) -> Reading:
    options = Options(words, "")
    workers, servers = options.number("n num-workers"), options.number("s num-servers")
    command = list(split_words(options.rest[0])) if len(options.rest) == 1 else options.rest
    keys: dict[str, Any] = {"launcher": "mxnet", "servers": servers or workers or 1}
    if folder := options.one("sync-dst-dir"):
        keys |= {"copy_from": "first-host"}
    for name, *value in (re.split("[:=]", v[0], maxsplit=1) for v in options.all("env env-worker")):
        preamble.export(name, value[0] if value else None)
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
    if "d" in lists:
        reading.keys["gpus"] = _indexes(" ".join(lists["d"])) or 0
    return reading


_READERS: dict[str, Callable[[Sequence[str], str, Preamble], Reading]] = {
    **dict.fromkeys(("torchrun", "torch.distributed.run", "torch.distributed.launch"), _torchrun),
    **dict.fromkeys(("mpirun", "mpiexec", "orterun", "mpirun.openmpi", "mpirun.mpich"), _mpirun),
    "horovodrun": _horovodrun,
    "deepspeed": _deepspeed,
    "accelerate": _accelerate,
    "launch.py": _mxnet,
    "platoon-launcher": _platoon,
}
