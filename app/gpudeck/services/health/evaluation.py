"""The fleet's findings with their past: first seen, mutes, and what hosts used to have."""

import getpass
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from gpudeck.checks.connection import could_not_check
from gpudeck.checks.desktop import (
    database_set_aside,
    history_unavailable,
    inventory_unusable,
    settings_unusable,
)
from gpudeck.checks.engines_in_use import without_unused_engines
from gpudeck.checks.health import check_fleet, check_health, node_of
from gpudeck.model.finding import Finding
from gpudeck.model.health import ChangeKind, HealthHistory, Mute, TimelineEvent, TrackedFinding
from gpudeck.model.host import Host
from gpudeck.model.masking import mask_text
from gpudeck.model.sample import Gpu, NvmlState
from gpudeck.model.status import HostStatus, Node
from gpudeck.model.wording import dated
from gpudeck.services.catalog import Catalog
from gpudeck.services.fleet.monitor import VITALS_WAIT_S, Monitor
from gpudeck.services.fleet.state import Fleet, HostHealth, gather, live_hosts, without_opening_nvml
from gpudeck.services.health.finding_tracker import FindingTracker
from gpudeck.services.health.host_judge import HostJudge
from gpudeck.services.health.snapshots import (
    FULL_SET,
    LINK_WIDTHS,
    RESET,
    known_gpus,
    known_xids,
    stored_gpus,
    update_snapshot,
)
from gpudeck.services.incidents.recorder import IncidentRecorder
from gpudeck.services.threads import Listeners
from gpudeck.store.database import LazyDatabase
from gpudeck.store.health import HealthStore
from gpudeck.store.history import HistoryStore
from gpudeck.store.problems import DatabaseError

NO_HISTORY = HealthHistory()


@dataclass(frozen=True)
class _Evaluation:
    """The result of one evaluation. Only one that had the stored history may clear findings."""

    tracked_findings: tuple[TrackedFinding, ...] = ()
    open_keys: frozenset[str] = frozenset()
    statuses: tuple[HostStatus, ...] = ()
    may_clear: bool = False
    cleared_keys: frozenset[str] = frozenset()


class Health:
    """Evaluates the hosts' health, and keeps its history: findings' ages, mutes and snapshots.

    `evaluate` is quick and touches no file. `remember` keeps it in step with the database.
    """

    def __init__(self, catalog: Catalog, monitor: Monitor, database: LazyDatabase) -> None:
        self.changed = Listeners()
        self.incident_recorder = IncidentRecorder(catalog, database)
        self._catalog = catalog
        self._monitor = monitor
        self._database = database
        self._host_judge = HostJudge()
        self._tracker = FindingTracker()
        self._evaluation_lock = threading.Lock()
        self._store_lock = threading.Lock()
        self._history: HealthHistory | None = None
        self._stored_gpus: dict[str, tuple[Gpu, ...]] = {}
        self._evaluation = _Evaluation()
        self._problem = ""

    @property
    def store(self) -> HealthStore:
        return HealthStore(self._database.open())

    def evaluate(self) -> Fleet:
        statuses = [self._with_stored_gpus(each) for each in self._monitor.statuses()]
        history = self._history
        settings = self._catalog.contents.settings
        live = live_hosts(statuses)
        judgements = self._host_judge.judge(live, history or NO_HISTORY, settings)
        checked = {name: each.checked for name, each in judgements.items()}
        findings = without_opening_nvml(check_fleet(live, checked, settings))
        evaluation = self._judge(statuses, findings, history)
        judged = {name: each.health for name, each in judgements.items()}
        return gather(
            statuses, evaluation.tracked_findings, history, settings, evaluation.open_keys, judged
        )

    def node_of(self, status: HostStatus) -> Node | None:
        """Return an online host as the checks see it, given what `remember` last fetched."""
        return node_of(status, self._history or NO_HISTORY, self._catalog.contents.settings)

    def judge_gpus(self, status: HostStatus) -> HostHealth:
        """Return a host with the state of each GPU, and without findings."""
        self.load_history()
        return HostHealth(self._with_stored_gpus(status), node=self.node_of(status))

    def check(self, statuses: Sequence[HostStatus]) -> tuple[TrackedFinding, ...]:
        """Check hosts once, for a command. A host that has not answered yet is a problem."""
        self.remember()
        late = [s.name for s in statuses if s.online and s.vitals is None]
        findings = [
            *check_health(statuses, self._history, self._catalog.contents.settings),
            *(could_not_check(name, "the slow facts", "no answer came in time") for name in late),
        ]
        tracked_findings = self._judge(statuses, findings, self._history).tracked_findings
        self.incident_recorder.hurry()
        self.remember()
        return tracked_findings

    def check_when_ready(
        self, hosts: Sequence[Host], timeout_s: float, spent_s: float, is_patient: bool
    ) -> tuple[TrackedFinding, ...]:
        """Wait for the GPUs and slow facts of connected hosts, and then `check` them.

        `spent_s` of the time has gone into connecting. If it `is_patient`, a slow driver is
        waited for beyond `timeout_s`.
        """
        deadline = time.monotonic() + timeout_s - spent_s
        names = [host.name for host in hosts]
        self._monitor.await_gpus(names, lambda slow: is_patient or time.monotonic() < deadline)
        wait_s = max(deadline - time.monotonic(), min(timeout_s, VITALS_WAIT_S))
        return self.check(self._monitor.await_vitals(hosts, wait_s))

    def judge_when_ready(self, hosts: Sequence[Host], timeout_s: float) -> list[HostHealth]:
        """Wait for the kernel logs, which have a say in whether a GPU is free, and judge GPUs."""
        statuses = self._monitor.await_vitals(hosts, min(timeout_s, VITALS_WAIT_S))
        return [self.judge_gpus(status) for status in statuses]

    def timeline(self, host: str | None, limit: int) -> list[TimelineEvent]:
        """List the newest changes on one host, or on all."""
        return self.store.changes(host, limit)

    def load_history(self) -> None:
        """Fetch what is stored, unless that has been done. A window keeps it current itself."""
        if self._history is None:
            self.remember(self._problem)

    def remember(self, problem: str = "") -> None:
        """Store what the last evaluation found, and fetch what others have stored.

        `problem` is why the history could not be written.
        """
        before = self._history, self._problem
        try:
            with self._store_lock:
                history = self._exchange(self._evaluation)
                if history != self._history:  # A new object would have all hosts judged anew.
                    self._history = history
                self.incident_recorder.write_if_due()
                self._problem = problem
        except DatabaseError as error:
            self._problem = problem or str(error)
        if before != (self._history, self._problem):
            self.changed.notify()

    def mute(self, finding: Finding, seconds: float, reason: str) -> None:
        now = time.time()
        self.store.set_mute(finding.key, Mute.of(finding, now + seconds, mask_text(reason)), now)
        self.log(finding.hosts, f"muted “{finding.title}” until {dated(now + seconds)}: {reason}")
        self.remember()

    def unmute(self, finding: Finding) -> None:
        self.store.set_mute(finding.key, None, time.time())
        self.log(finding.hosts, f"unmuted “{finding.title}”")
        self.remember()

    def accept_gpus(self, host: str) -> None:
        """Forget the GPUs and links that a host used to have, because it was rebuilt on purpose."""
        past = (FULL_SET, LINK_WIDTHS)
        self.store.update_snapshot(
            host, lambda old: ({k: v for k, v in old.items() if k not in past}, [])
        )
        self.log([host], "accepted the host's present GPUs")
        self.remember()

    def accept_links(self, host: str) -> None:
        """Forget how wide its PCIe links used to be, because another card now shares the lanes."""
        self.store.update_snapshot(host, lambda old: (old | {LINK_WIDTHS: {}}, []))
        self.log([host], "accepted the present width of the host's PCIe links")
        self.remember()

    def note_reset(self, host: str) -> None:
        """Set aside a host's Xids up to now, because the user says that its GPUs were reset."""
        status = self._monitor.status(host)
        reset_at = time.time() - (status.clock_offset_s if status else 0.0)
        self.store.update_snapshot(host, lambda old: (old | {RESET: reset_at}, []))
        self.log([host], "said that the host's GPUs have been reset")
        self.remember()

    def log(self, hosts: Sequence[str], deed: str) -> None:
        """Put something that this computer's user did on the hosts' timelines."""
        text = mask_text(f"{_own_name()} {deed}")
        self.store.note(
            *(TimelineEvent(time.time(), host, ChangeKind.ACTION, text) for host in hosts)
        )

    def _with_stored_gpus(self, status: HostStatus) -> HostStatus:
        """Give a host that has sent no sample the GPUs that it last had, to count as unknown."""
        stored = self._stored_gpus.get(status.name)
        return replace(status, stored_gpus=stored) if stored and not status.split else status

    def _judge(
        self,
        statuses: Sequence[HostStatus],
        findings: Sequence[Finding],
        history: HealthHistory | None,
    ) -> _Evaluation:
        by_name = {status.name: status for status in statuses}
        profiles = (each.value for each in self._catalog.contents.profiles.values())
        nodes = (Node.of(status.without_fresh_gauges()) for status in statuses)
        found = without_unused_engines(findings, profiles, filter(None, nodes))
        if self._problem:
            found.append(history_unavailable(self._problem))
        if (path := self._database.set_aside) and path.exists():
            found.append(database_set_aside(path))
        if problem := self._catalog.contents.settings_problem:
            found.append(settings_unusable(problem))
        if problems := self._catalog.contents.host_problems:
            found.append(inventory_unusable(str(problems[0])))
        is_whole = by_name.keys() >= set(self._catalog.contents.inventory.names)
        with self._evaluation_lock:
            tracked_findings = self._tracker.update(
                found, by_name, history or NO_HISTORY, time.time()
            )
            self.incident_recorder.observe(statuses, found, has_history=history is not None)
            may_clear = is_whole and history is not None
            self._evaluation = _Evaluation(
                tracked_findings,
                self._tracker.keys,
                tuple(statuses),
                may_clear,
                self._tracker.cleared_keys,
            )
            return self._evaluation

    def _exchange(self, evaluation: _Evaluation) -> HealthHistory:
        """Store an evaluation's findings and snapshots, and return the stored history."""
        store = self.store
        now = time.time()
        stored = store.first_seen()
        unjudged = {s.name for s in evaluation.statuses if not s.examined}
        snapshots = store.snapshots()
        # A finding stored by an earlier process may be about a GPU that cannot be read now.
        unreadable = {
            s.name
            for s in evaluation.statuses
            if s.split
            and s.split.rest.nvml is not NvmlState.OK
            and stored_gpus(snapshots.get(s.name, {}))
        }
        cleared = [
            key
            for key, (_, hosts) in stored.items()
            if evaluation.may_clear
            and key not in evaluation.open_keys
            and unjudged.isdisjoint(hosts)
            and (key in evaluation.cleared_keys or unreadable.isdisjoint(hosts))
        ]
        opened = {
            each.finding.key: (each.first_seen, each.finding.hosts)
            for each in evaluation.tracked_findings
            if each.finding.key not in stored or each.first_seen < stored[each.finding.key][0]
        }
        if opened or cleared:
            store.save_findings(opened, cleared)
            stored = store.first_seen()
        examined = (s.without_fresh_gauges() for s in evaluation.statuses if s.examined)
        for node in filter(None, map(Node.of, examined)):
            old = snapshots.get(node.name, {})
            new, _ = update_snapshot(node, now, old)
            if new is not old:
                store.update_snapshot(node.name, partial(update_snapshot, node, now))
                snapshots[node.name] = new
        self._stored_gpus = {host: stored_gpus(snapshot) for host, snapshot in snapshots.items()}
        return HealthHistory(
            {host: known_gpus(snapshot) for host, snapshot in snapshots.items()},
            HistoryStore(self._database.open()).holds(),
            {key: first_seen for key, (first_seen, _) in stored.items()},
            store.mutes(),
            {host: known_xids(snapshot) for host, snapshot in snapshots.items()},
            {host: snapshot.get(RESET, -math.inf) for host, snapshot in snapshots.items()},
            {host: snapshot.get(LINK_WIDTHS, {}) for host, snapshot in snapshots.items()},
        )


def _own_name() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "Someone"
