"""Checks one node of a Slurm job before its tasks start, and fails the job at a certain fault.

No desktop need be open, so the node decides. It keeps its readings, from which a desktop later
works out the cause and the fix.
"""

import contextlib
import ipaddress
import os
import sys
from typing import Iterable, List, Optional

from ..common import run_folder
from ..common.wire import Json
from ..inspector.main import Inspector
from ..loader import CodeBundle
from ..probe.facts import read_facts
from ..probe.nvml_watch import NvmlWatch
from ..probe.sampler import Sampler
from . import job_folder
from .peer_check import Unreachable, await_peers, meet_leader, source_address
from .visible_gpus import visible_gpus

DRIVER_WAIT_S = 1.0


class NodeFault(Exception):
    """A reason why the job cannot work on this node. Its text follows the node's name."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind = kind


class NodeCheck:
    """`report` grows as the check goes on."""

    def __init__(self, bundle: CodeBundle, order: Json) -> None:
        self._bundle = bundle
        self._machine = bundle.machine()
        self._order = order
        self._facts = read_facts(self._machine)
        self.report: Json = {"facts": self._facts}

    def run(self) -> None:
        """The network comes first, so that the nodes meet before any is held up by its driver."""
        self._check_network()
        if self._order["gpus"]:
            self._check_driver()
        inspector = Inspector(self._machine, self._bundle.sources, self._machine.children)
        inspection = inspector.inspect(self._order["process"], self._order["wanted"])
        self.report["inspection"] = inspection
        _check_environment(inspection)
        if inspection.get("lacks_python"):  # Nothing more can be tried inside this image.
            return
        if self._order["nodes"] > 1:
            self._check_interface_variables(inspection["variables"])
        if self._order["gpus"]:
            _check_cuda(inspection, self.report["sample"], self._order["gpus"])

    def _check_network(self) -> None:
        leader = os.environ["GPUDECK_LEADER_ADDRESS"]
        is_first = os.environ["SLURM_NODEID"] == "0"
        choice = self._order["interface"]
        address = self._own_address(choice, leader)
        if address is None and (leader or is_first):
            where = "that leads to the other nodes" if choice == "auto" else f"on {choice}"
            raise NodeFault("interface", f"has no address {where}. It has {self._addresses()}")
        if address is None or not leader or self._order["nodes"] == 1:
            return
        port = int(os.environ["GPUDECK_PORT"])
        try:
            if is_first:
                await_peers(leader, port, self._order["nodes"] - 1)
            else:
                meet_leader(leader, port, address)
        except Unreachable as error:
            raise NodeFault("peer", f"is cut off: {error}") from None
        except OSError as error:
            raise NodeFault("port", f"cannot listen on port {port}: {error.strerror}") from None

    def _own_address(self, choice: str, leader: str) -> Optional[str]:
        """Find the address that the script's tasks will use, and export its interface."""
        source = source_address(leader) if leader else None
        for interface in self._usable_interfaces():
            for address in map(ipaddress.IPv4Interface, interface["addresses"]):
                if "/" in choice:
                    fits = address.ip in ipaddress.IPv4Network(choice, strict=False)
                else:
                    fits = (
                        str(address.ip) == source
                        if choice == "auto"
                        else interface["name"] == choice
                    )
                if fits:
                    os.environ["GPUDECK_INTERFACE"] = interface["name"]
                    self.report["address"] = f"{address.ip} on {interface['name']}"
                    return str(address.ip)
        return None

    def _usable_interfaces(self) -> List[Json]:
        return [each for each in self._facts["interfaces"] if each["up"] and each["addresses"]]

    def _addresses(self) -> str:
        usable = (each for each in self._usable_interfaces() if each["name"] != "lo")
        return ", ".join(f"{each['name']} ({each['addresses'][0]})" for each in usable) or "none"

    def _check_interface_variables(self, variables: Json) -> None:
        """NCCL takes a list of beginnings, or with = of whole names. Gloo takes whole names."""
        names = [each["name"] for each in self._usable_interfaces()]
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")[
            : 1 + bool(self._order["gpus"])
        ]:
            value = variables.get(variable, "")
            asked = value.lstrip("=").split(",")
            is_exact = value.startswith("=") or variable.startswith("GLOO")
            is_found = any(n in asked if is_exact else n.startswith(tuple(asked)) for n in names)
            if value.lstrip("=") and not value.startswith("^") and not is_found:
                text = f"has no interface for {variable}={value}. It has {self._addresses()}"
                raise NodeFault("interface", text)

    def _check_driver(self) -> None:
        with contextlib.closing(NvmlWatch(self._bundle, self._machine)) as nvml:
            reading = nvml.read(DRIVER_WAIT_S)
            while reading.state in ("pending", "slow"):  # It ends as hung if need be.
                reading = nvml.read(DRIVER_WAIT_S)
        sample = {**reading.values, **Sampler(self._machine).sample(reading)}
        self.report["sample"] = sample
        if reading.state != "ok":
            raise NodeFault("cuda", f"has no working driver ({reading.state})")
        gpus = visible_gpus(sample["gpus"])
        self.report["gpus"] = [gpu["index"] for gpu in gpus]
        for gpu in gpus:
            if gpu.get("error") in ("lost", "reset-required", "hung"):
                raise NodeFault("cuda", f"has a fault on GPU {gpu['index']} ({gpu['error']})")


def _check_environment(inspection: Json) -> None:
    for problem in _environment_problems(inspection):
        raise NodeFault("environment", problem)


def _environment_problems(inspection: Json) -> Iterable[str]:
    if inspection.get("activation_error"):
        yield f"cannot activate the environment: {inspection['activation_error'].rstrip('.')}"
    if not inspection.get("workdir_exists", True):
        yield f"does not have the working folder {inspection['workdir']}"
    for program in (
        *inspection.get("missing_programs", ()),
        *inspection.get("broken_programs", ()),
    ):
        yield f"cannot run {program}"
    for framework in inspection.get("frameworks", ()):
        if framework["required"] and framework.get("state", "ok") not in ("ok", "timeout"):
            yield f"cannot import {framework['name']}: {framework.get('error')}"


def _check_cuda(inspection: Json, sample: Json, gpus: int) -> None:
    start = inspection["cuda_start"]
    if start.get("state", "ok") != "ok":
        raise NodeFault("cuda", f"cannot start CUDA ({start.get('code') or start['state']})")
    if (start.get("devices") or 0) < min(gpus, len(start["visible"].split(","))):
        raise NodeFault("cuda", f"gives CUDA {start.get('devices') or 0} of the job's {gpus} GPUs")
    # A newer libcuda than the driver's is cuda-compat, which lifts the driver's limit.
    if not sample.get("cuda") or start.get("version") not in (None, sample.get("driver")):
        return
    required = (each for each in inspection["frameworks"] if each["required"] and each.get("cuda"))
    needs = [_major(each["cuda"]) for each in required]
    if needs and min(needs) > _major(sample["cuda"]):
        raise NodeFault("cuda", f"has driver {sample['driver']}, too old for CUDA {min(needs)}")


def _major(version: str) -> int:
    return int(version.partition(".")[0])


def main(bundle: CodeBundle) -> None:
    order = run_folder.read_json(os.environ["GPUDECK_JOB_FOLDER"], job_folder.ORDER)
    if not order["check_nodes"]:
        return
    name = os.environ["SLURMD_NODENAME"]
    check = NodeCheck(bundle, order)
    try:
        check.run()
        verdict = {"fault": "", "text": f"{name} has passed its check."}
    except NodeFault as fault:
        verdict = {"fault": fault.kind, "text": f"{name} {fault}."}
    report = dict(check.report, node=name, **verdict)
    file = f"check-{os.environ['SLURM_NODEID']}.json"
    run_folder.write_json(os.environ["GPUDECK_START_FOLDER"], file, report)
    address = (
        f" It uses {report['address']}." if "address" in report and not report["fault"] else ""
    )
    sys.stdout.buffer.write(os.fsencode(f"gpudeck: {verdict['text']}{address}\n"))
    sys.stdout.flush()
    os._exit(1 if verdict["fault"] else 0)
