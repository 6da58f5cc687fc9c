"""Keeps one host connected, and its status true."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gpudeck.model.clock import steady_time
from gpudeck.model.host import Host
from gpudeck.model.sample import Sample
from gpudeck.model.status import HostState, HostStatus, Step, Trouble
from gpudeck.services.history import History
from gpudeck.services.pacing import SampleClock, Turnstile
from gpudeck.services.reader import Reader
from gpudeck.services.threads import start_thread
from gpudeck.transport.attempt import Attempt, Wish
from gpudeck.transport.connector import Connector
from gpudeck.transport.session import Frame, Session
from gpudeck.transport.stream import ConnectError, Resources

CONNECT_LIMIT_S = 25.0
# These two are for a sample each second. A longer interval adds to them.
STALE_AFTER_S = 3.5
RECONNECT_AFTER_S = 12.0
PING_INTERVAL_S = 10.0
RETRY_DELAYS_S = (0.5, 1.0, 2.0, 4.0)
# After a login that worked, the fault is on the node and will not go by itself in seconds.
RETRY_AFTER_BAD_NODE_S = 30.0
# A longer gap between two looks means that this computer has slept.
NAP_S = 5.0

log = logging.getLogger(__name__)
Observe = Callable[[HostStatus, Sequence[float]], None]


@dataclass
class _Contact:
    """How far one connection has come. Times are steady ones."""

    session: Session
    steps: tuple[Step, ...]
    sampled_at: float
    pinged_at: float
    clock: SampleClock = field(default_factory=SampleClock)
    has_sample: bool = False
    has_facts: bool = False
    interval_s: int = 1
    slack_s: int = 0

    @property
    def is_ping_due(self) -> bool:
        return steady_time() - self.pinged_at > PING_INTERVAL_S


class Watcher:
    def __init__(
        self,
        host: Host,
        wish: Wish,
        connector: Connector,
        turnstile: Turnstile,
        notify: Callable[[], None],
        interval_s: Callable[[], int] = lambda: 1,
        reader: Reader | None = None,
        observe: Observe = lambda status, row: None,
    ) -> None:
        self._interval_s, self._reader, self._observe = interval_s, reader, observe
        self.status = HostStatus(host)
        self.history = History()
        self.session: Session | None = None
        self._connector, self._turnstile, self._notify = connector, turnstile, notify
        self._lock = threading.Lock()
        self._resources = Resources()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._wish = wish
        self._failures = 0
        self._looked_at = self._woke_at = -math.inf
        self.thread = start_thread(f"watch {host.name}", self._run)

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.status = replace(self.status, **changes)
        self._notify()

    def reconnect(self, wish: Wish) -> None:
        """Try now, if the host is waiting to be tried again."""
        if self.status.failed:
            self._wish = wish
            self.update(state=HostState.CONNECTING, trouble=Trouble(), steps=())
            self._wake.set()

    def close(self) -> None:
        """Return at once. The thread ends within a moment."""
        self._closing.set()
        self._wake.set()
        if self.session is None:
            self._resources.close()

    def hang_up(self) -> None:
        """After `close`, so that the thread need not wait for its next sample. This may block."""
        self._resources.close()

    def _run(self) -> None:
        if self.status.host.maintenance:
            trouble = Trouble("It is in maintenance.", "End maintenance from the host's menu.")
            self.update(state=HostState.MAINTENANCE, trouble=trouble)
            return
        while True:
            self._resources = Resources()
            self._wake.clear()
            if self._closing.is_set():
                return
            wish, self._wish = self._wish, self._wish.for_retry()
            self._wake.wait(self._try(Attempt(wish, self._resources, CONNECT_LIMIT_S, self._tell)))

    def _try(self, attempt: Attempt) -> float | None:
        """Connect, and watch until that fails. Return the time to wait; None waits for the user."""
        session = None
        try:
            self._watch(session := self._connect(attempt), attempt.steps)
        except ConnectError as error:
            failure = error
            failure.__traceback__ = failure.__context__ = None  # They would hold this frame.
        except Exception as error:  # One host's bug must not end its watch for good.
            log.exception("Watching %s failed", self.status.name)
            failure = ConnectError(f"Unexpected error: {error!r}")
        else:
            return 0.0
        finally:
            was_connected, self.session = self.session is not None, None
            self._resources.close()
        if self._wake.is_set():  # A newer wish is waiting, and this failure is no answer to it.
            return 0.0
        if was_connected and self._has_just_woken():  # The host only gave up waiting for us.
            self.update(state=HostState.CONNECTING, trouble=Trouble(), steps=())
            return 0.0
        # A link that goes quiet once the probe has been sent is no fault of the host's Python.
        steps = () if was_connected or (session and not failure.lasting) else attempt.steps
        if failure.trouble != self.status.trouble:
            log.info("%s is %s: %s", self.status.name, failure.state, failure)
        self.update(state=failure.state, trouble=failure.trouble, steps=steps)
        if failure.state is not HostState.UNREACHABLE:
            return None
        self._failures += 1
        delay_s = RETRY_DELAYS_S[min(self._failures, len(RETRY_DELAYS_S)) - 1]
        return (RETRY_AFTER_BAD_NODE_S if failure.lasting else delay_s) * random.uniform(0.8, 1.2)

    def _connect(self, attempt: Attempt) -> Session:
        host, resources = self.status.host, attempt.resources
        try:
            with ExitStack() as deadline:
                with self._turnstile.turn(resources.closed):
                    deadline.enter_context(attempt)
                    session = Session(self._connector.open(host, attempt), resources)
                session.start(host, self._connector.shipment(host), attempt.reach)
        except ConnectError as error:
            if attempt.expired and error.state is HostState.UNREACHABLE:
                fix = "Check its load, its home folder's mount, and what its shell runs at login."
                raise ConnectError(f"No answer came within {attempt.limit_s:.0f} s.", fix) from None
            if attempt.steps[-1:] == (Step.SHELL,) and not error.trouble.fix:
                fix = "Check that this account has a shell that runs commands."
                raise ConnectError(str(error), fix, lasting=True) from None
            raise
        return session

    def _tell(self, steps: tuple[Step, ...], hint: str) -> None:
        """A retry in the background leaves the last failure on show."""
        if self.status.state is HostState.CONNECTING:
            self.update(steps=steps, trouble=Trouble(hint))

    def _watch(self, session: Session, steps: tuple[Step, ...]) -> None:
        """All that may block is done on this thread, so that it holds up no other host."""
        self._looked_at = now = steady_time()
        contact = _Contact(session, (*steps, Step.DRIVER), sampled_at=now, pinged_at=now)
        self.update(vitals=None)  # Those of the last connection may be from before a reboot.
        while not self._closing.is_set():
            if contact.interval_s != self._interval_s():
                contact.interval_s = self._interval_s()
                session.tell("set_interval", seconds=contact.interval_s)
            elif contact.is_ping_due:
                session.ping()
                contact.pinged_at = steady_time()
            else:
                self._take(contact, session.read())
            if self._reader and session.ringing:
                self._reader.cover(session.ringing.on_arrival, partial(self._take_at_once, contact))

    def _take_at_once(self, contact: _Contact) -> bool:
        """On the reader's thread. Return whether ours can sleep on."""
        if self._closing.is_set() or (frames := contact.session.read_at_once()) is None:
            return False
        self._take(contact, frames)
        return contact.interval_s == self._interval_s() and not contact.is_ping_due

    def _take(self, contact: _Contact, frames: list[Frame]) -> None:
        for frame in frames:
            if frame.facts:
                contact.has_facts = True
                self.update(facts=frame.facts)
            if frame.vitals:
                self.update(vitals=frame.vitals)
            if frame.sample:
                age_s = contact.clock.age_s(frame.sample.monotonic, steady_time())
                contact.sampled_at, contact.has_sample = steady_time() - age_s, True
                contact.slack_s = contact.interval_s - 1
                self._accept(frame.sample, age_s)
        now = self._look_at_clock()
        silent_s = now - contact.sampled_at - contact.slack_s
        if silent_s > RECONNECT_AFTER_S and now - self._woke_at > STALE_AFTER_S:
            raise ConnectError("It stopped answering.", "Check that the host is on.")
        if contact.has_sample and contact.has_facts:
            self.session, self._failures = contact.session, 0
            self._judge_age(silent_s, contact.steps)
            self._observe(self.status, self.history.last_row)

    def _look_at_clock(self) -> float:
        before, self._looked_at = self._looked_at, steady_time()
        if self._looked_at - before > NAP_S:
            self._woke_at = self._looked_at
        return self._looked_at

    def _has_just_woken(self) -> bool:
        is_fresh = self._look_at_clock() - self._woke_at < NAP_S
        self._woke_at = -math.inf
        return is_fresh

    def _accept(self, sample: Sample, age_s: float) -> None:
        taken_at = time.time() - age_s
        self.history.add(taken_at, sample, self.status.facts)
        self.update(sample=sample, sampled_at=taken_at, sampled_steady=steady_time() - age_s)

    def _judge_age(self, age_s: float, steps: tuple[Step, ...]) -> None:
        state = HostState.STALE if age_s > STALE_AFTER_S else HostState.ONLINE
        if state is not self.status.state:
            detail = "Its readings have stopped arriving." if state is HostState.STALE else ""
            self.update(state=state, trouble=Trouble(detail), steps=steps)
