"""Keeps one host connected, and its status true."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gpudeck.model.clock import steady_time
from gpudeck.model.host import Host
from gpudeck.model.split_sample import SplitSample
from gpudeck.model.status import ConnectionProblem, HostState, HostStatus, Step
from gpudeck.services.fleet.sample_clock import SampleClock
from gpudeck.services.fleet.sample_reader import SampleReader
from gpudeck.services.history.recent import RecentHistory, split_row_of
from gpudeck.services.threads import start_thread
from gpudeck.transport.attempt import Attempt, ConnectRequest
from gpudeck.transport.client import NodeClient
from gpudeck.transport.connector import Connector
from gpudeck.transport.login.limiter import LoginLimiter
from gpudeck.transport.session import HostNews, Session
from gpudeck.transport.stream import ConnectError, Resources

CONNECT_LIMIT_S = 25.0
# These two are for a sample each second. A longer interval adds to them.
STALE_AFTER_S = 3.5
RECONNECT_AFTER_S = 12.0
PING_INTERVAL_S = 35.0  # A probe ends when it has heard nothing for twice as long.
RETRY_DELAYS_S = (0.5, 1.0, 2.0, 4.0)
# After a login that worked, the fault is on the node and will not go by itself in seconds.
RETRY_AFTER_BAD_NODE_S = 30.0
# A longer gap between two looks means that this computer has slept.
NAP_S = 5.0

log = logging.getLogger(__name__)
Observe = Callable[[HostStatus, Sequence[float]], None]


@dataclass
class _Contact:
    """The state of one connection. Its times are from `steady_time`."""

    session: Session
    steps: tuple[Step, ...]
    sampled_at: float
    clock: SampleClock = field(default_factory=SampleClock)
    has_sample: bool = False
    has_facts: bool = False
    interval_s: int = 1
    slack_s: int = 0

    @property
    def is_ping_due(self) -> bool:
        return steady_time() - self.session.written_at > PING_INTERVAL_S


class Watcher:
    """The thread that connects to one host, reconnects to it, and keeps its `status` current."""

    def __init__(
        self,
        host: Host,
        request: ConnectRequest,
        connector: Connector,
        limiter: LoginLimiter,
        notify: Callable[[], None],
        interval_s: Callable[[], int] = lambda: 1,
        reader: SampleReader | None = None,
        observe: Observe = lambda status, row: None,
        previous: "Watcher | None" = None,
    ) -> None:
        """Start watching. The last readings are taken over from `previous`, if it is given."""
        self._interval_s = interval_s
        self._reader = reader
        self._observe = observe
        self.status: HostStatus = (
            _with_readings_of(previous.status, host) if previous else HostStatus(host)
        )
        self.history: RecentHistory = previous.history if previous else RecentHistory()
        self.session: Session | None = None
        self._connector = connector
        self._limiter = limiter
        self._notify = notify
        self._lock = threading.Lock()
        self._resources = Resources()
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._request = request
        self._failures = 0
        self._looked_at = self._woke_at = -math.inf
        self.thread = start_thread(f"watch {host.name}", self._run)

    def update(self, **changes: Any) -> None:
        if "sample" in changes:
            sample = changes.pop("sample")
            changes["split"] = sample and SplitSample.of(sample)
        with self._lock:
            self.status = self.status.with_changes(changes)
        self._notify()

    def reconnect(self, request: ConnectRequest) -> None:
        """Try now, if the host is waiting to be tried again."""
        if self.status.failed:
            self._request = request
            self.update(state=HostState.CONNECTING, problem=ConnectionProblem(), steps=())
            self._wake.set()

    def close(self) -> None:
        """Ask the thread to end, without waiting for it."""
        self._closing.set()
        self._wake.set()
        if self.session is None:
            self._resources.close()

    def hang_up(self) -> None:
        """Close the connection after `close`, so that the thread ends at once. This may block."""
        self._resources.close()

    def _run(self) -> None:
        if self.status.host.maintenance:
            problem = ConnectionProblem(
                "It is in maintenance.", "End maintenance from the host's menu."
            )
            self.update(state=HostState.MAINTENANCE, problem=problem)
            return
        while True:
            self._resources = Resources()
            self._wake.clear()
            if self._closing.is_set():
                return
            request = self._request
            self._request = request.for_retry()
            attempt = Attempt(request, self._resources, CONNECT_LIMIT_S, self._show_progress)
            delay_s = self._try(attempt)
            self._wake.wait(delay_s)

    def _try(self, attempt: Attempt) -> float | None:
        """Connect, and watch until that fails. Return the time to wait; None waits for the user."""
        session = None
        try:
            session = self._connect(attempt)
            self._watch(session, attempt.steps)
        except ConnectError as error:
            failure = error
            failure.__traceback__ = failure.__context__ = None  # They would hold this frame.
        except Exception as error:  # One host's bug must not end its watch for good.
            log.exception("Watching %s failed", self.status.name)
            failure = ConnectError(f"Unexpected error: {error!r}")
        else:
            return 0.0
        finally:
            was_connected = self.session is not None
            self.session = None
            self._resources.close()
        if self._wake.is_set():  # A newer request is waiting, and this failure is no answer to it.
            return 0.0
        if was_connected and self._has_just_woken():  # The host only gave up waiting for us.
            self.update(state=HostState.CONNECTING, problem=ConnectionProblem(), steps=())
            return 0.0
        # A link that goes quiet once the probe has been sent is no fault of the host's Python.
        steps = () if was_connected or (session and not failure.lasting) else attempt.steps
        if failure.problem != self.status.problem:
            log.info("%s is %s: %s", self.status.name, failure.state, failure)
        self.update(state=failure.state, problem=failure.problem, steps=steps)
        if failure.state is not HostState.UNREACHABLE:
            return None
        self._failures += 1
        delay_s = RETRY_DELAYS_S[min(self._failures, len(RETRY_DELAYS_S)) - 1]
        return (RETRY_AFTER_BAD_NODE_S if failure.lasting else delay_s) * random.uniform(0.8, 1.2)

    def _connect(self, attempt: Attempt) -> Session:
        host = self.status.host
        resources = attempt.resources
        try:
            with ExitStack() as deadline:
                with self._limiter.turn(resources.closed):
                    deadline.enter_context(attempt)
                    session = Session(self._connector.open(host, attempt), resources)
                session.start(host, self._connector.bundle(host), attempt.reach)
        except ConnectError as error:
            if attempt.expired and error.state is HostState.UNREACHABLE:
                fix = "Check its load, its home folder's mount, and what its shell runs at login."
                raise ConnectError(f"No answer came within {attempt.limit_s:.0f} s.", fix) from None
            if attempt.steps[-1:] == (Step.SHELL,) and not error.problem.fix:
                fix = "Check that this account has a shell that runs commands."
                raise ConnectError(str(error), fix, lasting=True) from None
            raise
        return session

    def _show_progress(self, steps: tuple[Step, ...], hint: str) -> None:
        """Show the steps of a first attempt. A retry leaves the last failure on show."""
        if self.status.state is HostState.CONNECTING:
            self.update(steps=steps, problem=ConnectionProblem(hint))

    def _watch(self, session: Session, steps: tuple[Step, ...]) -> None:
        """Read from a session until it fails. Whatever may block is done on this host's thread."""
        self._looked_at = now = steady_time()
        contact = _Contact(session, (*steps, Step.DRIVER), sampled_at=now)
        self.update(vitals=None)  # Those of the last connection may be from before a reboot.
        while not self._closing.is_set():
            if contact.interval_s != self._interval_s():
                contact.interval_s = self._interval_s()
                NodeClient(session).set_interval(contact.interval_s)
            elif contact.is_ping_due:
                session.ping()
            else:
                self._take(contact, session.read())
            if self._reader and session.non_blocking:
                self._reader.cover(
                    session.non_blocking.on_arrival, partial(self._take_at_once, contact)
                )

    def _take_at_once(self, contact: _Contact) -> bool:
        """Take in what has arrived, on the shared thread. Return whether ours may stay asleep."""
        if self._closing.is_set() or (frames := contact.session.read_at_once()) is None:
            return False
        self._take(contact, frames)
        return contact.interval_s == self._interval_s() and not contact.is_ping_due

    def _take(self, contact: _Contact, frames: list[HostNews]) -> None:
        now = self._check_for_sleep()
        for frame in frames:
            if frame.facts:
                contact.has_facts = True
                self.update(facts=frame.facts)
            if frame.vitals:
                self.update(vitals=frame.vitals)
            if sample := frame.split:
                age_s = contact.clock.age_s(sample.rest.monotonic, now)
                contact.sampled_at = now - age_s
                contact.has_sample = True
                contact.slack_s = contact.interval_s - 1
                self._accept(sample, time.time() - age_s, contact.sampled_at)
        silent_s = now - contact.sampled_at - contact.slack_s
        if silent_s > RECONNECT_AFTER_S and now - self._woke_at > STALE_AFTER_S:
            raise ConnectError("It stopped answering.", "Check that the host is on.")
        if contact.has_sample and contact.has_facts:
            self.session = contact.session
            self._failures = 0
            self._judge_age(silent_s, contact.steps)
            self._observe(self.status, self.history.last_row)

    def _check_for_sleep(self) -> float:
        """Note whether this computer has slept since the last call, and return the time."""
        before = self._looked_at
        self._looked_at = steady_time()
        if self._looked_at - before > NAP_S:
            self._woke_at = self._looked_at
        return self._looked_at

    def _has_just_woken(self) -> bool:
        is_fresh = self._check_for_sleep() - self._woke_at < NAP_S
        self._woke_at = -math.inf
        return is_fresh

    def _accept(self, sample: SplitSample, taken_at: float, taken_steady: float) -> None:
        self.history.add_row(taken_at, split_row_of(sample, self.status.facts))
        self.update(split=sample, sampled_at=taken_at, sampled_steady=taken_steady)

    def _judge_age(self, age_s: float, steps: tuple[Step, ...]) -> None:
        state = HostState.STALE if age_s > STALE_AFTER_S else HostState.ONLINE
        if state is not self.status.state:
            detail = "Its readings have stopped arriving." if state is HostState.STALE else ""
            self.update(state=state, problem=ConnectionProblem(detail), steps=steps)


def _with_readings_of(last: HostStatus, host: Host) -> HostStatus:
    return HostStatus(
        host,
        sample=last.sample,
        facts=last.facts,
        sampled_at=last.sampled_at,
        sampled_steady=last.sampled_steady,
    )
