"""Asks a job's hosts, all at once, whether it would run."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from gpudeck.checks.preflight import Answers, Judge, judge_connections
from gpudeck.launchers import LAUNCHERS, plan_job
from gpudeck.model.base import NodeText, Reported
from gpudeck.model.inspection import Inspection
from gpudeck.model.plan import HostPlan
from gpudeck.model.preflight import Report
from gpudeck.model.profile import Job
from gpudeck.model.status import HostStatus, Node
from gpudeck.services.monitor import Monitor
from gpudeck.services.orders import process_order
from gpudeck.services.threads import for_each
from gpudeck.transport.session import CallError

INSPECT_LIMIT_S = 300.0
NETWORK_LIMIT_S = 6.0
Progress = Callable[[Report], None]


class _Listener(Reported):
    port: int


class _Reached(Reported):
    errors: dict[str, NodeText]


class Preflight:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def preview(self, job: Job) -> Report:
        """Plan, and check what can be, from the last readings. This asks no host and is quick."""
        statuses = self._statuses(job)
        return _report(job, statuses, _judge(job, statuses), Answers(), complete=False)

    def run(self, job: Job, timeout_s: float, progress: Progress = lambda report: None) -> Report:
        """`progress` is called, from any thread, as answers arrive."""
        self._monitor.settle([part.host for part in job.hosts], timeout_s)
        for_each(job.host_names, self._refresh)
        statuses = self._statuses(job)
        judge = _judge(job, statuses)
        if judge is None:
            return _report(job, statuses, None, Answers(), complete=True)
        lock = threading.Lock()
        inspections: dict[str, Inspection | str] = {}
        answers = Answers(inspections)

        def publish() -> None:
            progress(_report(job, statuses, judge, answers, complete=False))

        def inspect(host: HostPlan) -> None:
            inspection = self._inspect(job, host)
            with lock:
                inspections[host.host] = inspection
                publish()

        def test_network() -> None:
            nonlocal answers
            reach = self._test_network(judge)
            with lock:
                answers = Answers(inspections, reach)
                publish()

        publish()
        tasks: list[Callable[[], None]] = [partial(inspect, host) for host in judge.plan.hosts]
        for_each([test_network, *tasks], lambda task: task())
        return _report(job, statuses, judge, answers, complete=True)

    def _statuses(self, job: Job) -> list[HostStatus]:
        return [self._monitor.status(p.host.name) or HostStatus(p.host) for p in job.hosts]

    def _refresh(self, name: str) -> None:
        with suppress(CallError):  # The host's status says why.
            self._monitor.refresh(name)

    def _inspect(self, job: Job, host: HostPlan) -> Inspection | str:
        launcher, command, process = LAUNCHERS[job.profile.launcher], job.command, host.processes[0]
        try:
            return self._monitor.call(
                *(host.host, "inspect", Inspection, INSPECT_LIMIT_S),
                process=process_order(process),
                programs=sorted({process.argv[0], command.argv[0]}),
                python=None
                if command.hides and not launcher.frameworks
                else launcher.python(command),
                script=command.script,
                module=command.module,
                frameworks=launcher.frameworks,
            )
        except CallError as error:
            return str(error)

    def _test_network(self, judge: Judge) -> dict[str, dict[str, str] | str]:
        """Have each host with a usable interface listen there, and all the others call it."""
        names = judge.job.host_names
        results: dict[str, dict[str, str] | str] = {}
        listeners: list[dict[str, object]] = []
        failures: dict[str, dict[str, str]] = {name: {} for name in names}

        def listen(host: HostPlan) -> None:
            assert host.placement.endpoint is not None
            place = {"address": host.placement.endpoint.ip, "token": secrets.token_hex(8)}
            try:
                port = self._monitor.call(
                    host.host, "listen", _Listener, NETWORK_LIMIT_S, callers=len(names) - 1, **place
                ).port
            except CallError as error:
                results[host.host] = str(error)
            else:
                results[host.host] = failures[host.host]
                listeners.append({"host": host.host, "port": port, **place})

        def call_peers(name: str) -> None:
            peers = [each for each in listeners if each["host"] != name]
            try:
                reached = self._monitor.call(name, "reach", _Reached, NETWORK_LIMIT_S, peers=peers)
            except CallError as error:
                results[name] = str(error)
            else:
                for peer in reached.errors.keys() & failures.keys():
                    failures[peer][name] = reached.errors[peer]

        for_each(judge.listeners(), listen)
        for_each(names if listeners else (), call_peers)
        return results


def _judge(job: Job, statuses: Iterable[HostStatus]) -> Judge | None:
    """There is no plan to judge while a host is missing."""
    nodes = {node.name: node for node in map(Node.of, statuses) if node}
    if len(nodes) < len(job.hosts):
        return None
    return Judge(job, nodes, plan_job(job, nodes), LAUNCHERS[job.profile.launcher].connects)


def _report(
    job: Job, statuses: Sequence[HostStatus], judge: Judge | None, answers: Answers, complete: bool
) -> Report:
    verdicts = (*judge_connections(statuses), *(judge.verdicts(answers) if judge else ()))
    return Report(job, judge.plan if judge else None, verdicts, time.time(), complete)
