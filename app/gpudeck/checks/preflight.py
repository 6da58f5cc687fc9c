"""Puts the checks of a job together into the cells of the preflight grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gpudeck.checks import cuda, interfaces, software
from gpudeck.checks.connection import check_connections, could_not_check
from gpudeck.checks.driver import check_driver
from gpudeck.checks.gpus import check_gpus, count_free
from gpudeck.checks.reach import check_port, check_reach
from gpudeck.checks.skew import check_driver_skew, check_framework_skew
from gpudeck.model.finding import Finding, Severity
from gpudeck.model.inspection import Inspection
from gpudeck.model.plan import HostPlan, Placement, Plan
from gpudeck.model.preflight import Topic, Verdict
from gpudeck.model.profile import HostJob, Job
from gpudeck.model.status import HostStatus, Node
from gpudeck.rules.networks import Link, is_one_machine


@dataclass(frozen=True)
class Answers:
    """What the hosts have said so far. A string is the reason why there is no answer.

    `reach` holds, for each host that listened, the callers that failed and why.
    """

    inspections: Mapping[str, Inspection | str] = field(default_factory=dict)
    reach: Mapping[str, Mapping[str, str] | str] = field(default_factory=dict)


def judge_connections(statuses: Sequence[HostStatus]) -> Iterator[Verdict]:
    findings = check_connections(statuses)
    for name in (status.name for status in statuses):
        yield Verdict(Topic.HOST, name, "Online", tuple(f for f in findings if name in f.hosts))


@dataclass(frozen=True)
class Judge:
    """`connects` says that the job's ranks need to reach each other."""

    job: Job
    nodes: Mapping[str, Node]
    plan: Plan
    connects: bool

    def verdicts(self, answers: Answers) -> Iterator[Verdict]:
        """Yield the cells that can be filled from what is known so far."""
        inspected = {h: i for h, i in answers.inspections.items() if isinstance(i, Inspection)}
        gpu_nodes = [self.nodes[each.host] for each in self.plan.hosts if each.placement.gpus]
        driver_skew = check_driver_skew(gpu_nodes)
        skew = check_framework_skew(inspected, bool(gpu_nodes)) if self.connects else []
        for part, host_plan in zip(self.job.hosts, self.plan.hosts, strict=True):
            node, placement = self.nodes[part.host.name], host_plan.placement
            inspection = answers.inspections.get(node.name)
            yield self._gpus(node, part, placement)
            yield self._interface(node, part, placement, inspected.get(node.name))
            yield self._port(node)
            yield from self._reach(node, part, placement, answers)
            yield from self._cuda(node, part, placement, inspection, driver_skew)
            if inspection is not None:
                yield from self._software(node, inspection, skew)

    def listeners(self) -> list[HostPlan]:
        """List the hosts that it is worth asking the peers to connect to."""
        return [
            host
            for part, host in zip(self.job.hosts, self.plan.hosts, strict=True)
            if len(self.nodes) > 1
            and not self._interface_faults(self.nodes[host.host], part, host.placement)
        ]

    @cached_property
    def _has_peers(self) -> bool:
        return not is_one_machine([node.facts for node in self.nodes.values()])

    def _peers_of(self, node: Node) -> list[Node]:
        return [each for each in self.nodes.values() if each is not node and self._has_peers]

    @cached_property
    def _common(self) -> dict[str, Link]:
        return interfaces.common_links(self.nodes)

    def _gpus(self, node: Node, part: HostJob, placement: Placement) -> Verdict:
        if part.gpus == 0 and not part.own("CUDA_VISIBLE_DEVICES"):
            return Verdict(Topic.GPUS, node.name, "Runs on the CPU")
        if check_driver(node):
            return Verdict(Topic.GPUS, node.name, "Skipped: no driver", skipped=True)
        summary = f"Needs {len(placement.gpus)}, has {count_free(node)} free"
        return Verdict(Topic.GPUS, node.name, summary, tuple(check_gpus(node, part)))

    def _cuda(
        self,
        node: Node,
        part: HostJob,
        placement: Placement,
        inspection: Inspection | str | None,
        skew: list[Finding],
    ) -> Iterator[Verdict]:
        if part.gpus == 0:
            yield Verdict(Topic.CUDA, node.name, "Not needed", skipped=True)
        elif broken := check_driver(node):
            yield Verdict(Topic.CUDA, node.name, findings=tuple(broken))
        elif isinstance(inspection, Inspection) and not inspection.activation_error:
            findings = (*cuda.check_job_cuda(node, inspection, placement.gpus), *_about(node, skew))
            summary = cuda.summarise_cuda(node, inspection) if node.driver else "Skipped: no GPU"
            yield Verdict(Topic.CUDA, node.name, summary, findings, skipped=not node.driver)
        elif inspection is not None:
            yield Verdict(Topic.CUDA, node.name, "Skipped: no environment", skipped=True)

    def _interface_faults(self, node: Node, part: HostJob, placement: Placement) -> list[Finding]:
        better = self._common.get(node.name)
        return interfaces.check_interface(
            node, part.interface, placement.endpoint, better, self._has_peers
        )

    def _interface(
        self, node: Node, part: HostJob, placement: Placement, inspection: Inspection | None
    ) -> Verdict:
        findings = []
        if self.connects or part.interface != "auto":
            findings += self._interface_faults(node, part, placement)
        own = {assignment.name for assignment in part.assignments}
        for name, value in inspection.variables.items() if inspection else ():
            is_used = name.startswith("GLOO") or part.gpus != 0
            if name in own and value and is_used:
                findings += interfaces.check_interface_variable(
                    node, name, value, self._peers_of(node)
                )
        if self._has_peers:
            findings += interfaces.check_hostname(node, Severity.INFO)
        summary = interfaces.summarise_interface(node, placement.endpoint)
        return Verdict(Topic.INTERFACE, node.name, summary, tuple(findings))

    def _reach(
        self, node: Node, part: HostJob, placement: Placement, answers: Answers
    ) -> Iterator[Verdict]:
        name, answer = node.name, answers.reach.get(node.name)
        if len(self.nodes) == 1:
            yield Verdict(Topic.REACH, name, "Not needed", skipped=True)
        elif self._interface_faults(node, part, placement):
            yield Verdict(Topic.REACH, name, "Skipped: no interface", skipped=True)
        elif isinstance(answer, str):
            yield Verdict(
                Topic.REACH, name, findings=(could_not_check(name, "the network", answer),)
            )
        elif answer is not None and placement.endpoint:
            needed = self.connects or part.interface != "auto"
            findings = check_reach(node, placement.endpoint, answer, self._common.get(name), needed)
            yield Verdict(Topic.REACH, name, "Reached by peers", tuple(findings))

    def _port(self, node: Node) -> Verdict:
        if node.name != self.plan.hosts[0].host:
            return Verdict(Topic.PORT, node.name, "Not needed", skipped=True)
        findings = check_port(node, self.plan.port)
        return Verdict(Topic.PORT, node.name, f"{self.plan.port} free", tuple(findings))

    def _software(
        self, node: Node, inspection: Inspection | str, skew: list[Finding]
    ) -> Iterator[Verdict]:
        name = node.name
        if isinstance(inspection, str):
            unknown = could_not_check(name, "the environment", inspection)
            yield Verdict(Topic.ENVIRONMENT, name, findings=(unknown,))
        else:
            findings = (*software.check_environment(name, inspection), *_about(node, skew))
            summary = software.summarise_environment(inspection)
            yield Verdict(Topic.ENVIRONMENT, name, summary, findings)
        if isinstance(inspection, str) or inspection.activation_error:
            yield Verdict(Topic.FILES, name, "Skipped: no environment", skipped=True)
        else:
            files = software.check_files(name, inspection, self.job.command)
            files += software.check_single_launch(self.job)
            summary = "Script found" if inspection.script_exists else "Folder found"
            yield Verdict(Topic.FILES, name, summary, tuple(files))


def _about(node: Node, findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if node.name in finding.hosts]
