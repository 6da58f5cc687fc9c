"""Keeps one host connected, and its status true."""

import logging
import random
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gpudeck.model.host import Host
from gpudeck.model.sample import Sample
from gpudeck.model.status import HostState, HostStatus
from gpudeck.services.history import History
from gpudeck.services.pacing import SampleClock, Turnstile
from gpudeck.services.threads import start_thread
from gpudeck.transport.connector import Connector
from gpudeck.transport.session import Session
from gpudeck.transport.stream import ConnectError, Resources

CONNECT_LIMIT_S = 25.0
STALE_AFTER_S = 3.5
RECONNECT_AFTER_S = 12.0
PING_INTERVAL_S = 10.0
RETRY_DELAYS_S = (0.5, 1.0, 2.0, 4.0, 6.0)
# After a login that worked, the fault is on the node and will not go by itself in seconds.
RETRY_AFTER_BAD_NODE_S = 30.0

log = logging.getLogger(__name__)


class Watcher:
    def __init__(
        self, host: Host, connector: Connector, turnstile: Turnstile, notify: Callable[[], None]
    ) -> None:
        self.status = HostStatus(host)
        self.history = History()
        self.session: Session | None = None
        self._connector, self._turnstile, self._notify = connector, turnstile, notify
        self._lock = threading.Lock()
        self._resources = Resources()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._failures = 0
        self.thread = start_thread(f"watch {host.name}", self._run)

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.status = replace(self.status, **changes)
        self._notify()

    def reconnect(self) -> None:
        """Try now, if the host is waiting to be tried again."""
        if self.session is None and not self.status.host.maintenance:
            self.update(state=HostState.CONNECTING, detail="", fix="", key_offer=None)
            self._wake.set()

    def close(self) -> None:
        """Return at once. The thread ends within a moment."""
        self._closing.set()
        self._wake.set()
        if self.session is None:
            self._resources.close()

    def _run(self) -> None:
        if self.status.host.maintenance:
            fix = "End maintenance in the host's settings."
            self.update(state=HostState.MAINTENANCE, detail="It is in maintenance.", fix=fix)
            return
        while True:
            self._resources = Resources()
            self._wake.clear()
            if self._closing.is_set():
                return
            self._wake.wait(self._attempt())

    def _attempt(self) -> float | None:
        """Connect, and watch until that fails. Return the time to wait; None waits for the user."""
        try:
            self._watch(self._connect())
        except ConnectError as error:
            failure = error
        except Exception as error:  # One host's bug must not end its watch for good.
            log.exception("Watching %s failed", self.status.name)
            failure = ConnectError(f"Unexpected error: {error!r}")
        else:
            return 0.0
        finally:
            self.session = None
            self._resources.close()
        self.update(
            state=failure.state, detail=str(failure), fix=failure.fix, key_offer=failure.key_offer
        )
        if failure.state is not HostState.UNREACHABLE:
            return None
        self._failures += 1
        delay_s = RETRY_DELAYS_S[min(self._failures, len(RETRY_DELAYS_S)) - 1]
        return (RETRY_AFTER_BAD_NODE_S if failure.lasting else delay_s) * random.uniform(0.8, 1.2)

    def _connect(self) -> Session:
        host, resources = self.status.host, self._resources
        deadline = threading.Timer(CONNECT_LIMIT_S, resources.close)
        deadline.daemon = True
        try:
            with self._turnstile.turn(resources.closed):
                deadline.start()
                session = Session(self._connector.open(host, resources), resources)
            session.start(host, self._connector.shipment(host))
        except ConnectError:
            if deadline.finished.is_set():
                detail = f"It did not finish logging in within {CONNECT_LIMIT_S:.0f} s."
                raise ConnectError(detail, "Check its load, and its home folder's mount.") from None
            raise
        finally:
            deadline.cancel()
        return session

    def _watch(self, session: Session) -> None:
        clock, facts = SampleClock(), None
        sampled_at = pinged_at = time.monotonic()
        has_sample = False
        while not self._closing.is_set():
            for frame in session.read():
                if frame.facts:
                    self.update(facts=(facts := frame.facts))
                if frame.sample:
                    age_s = clock.age_s(frame.sample.monotonic, time.monotonic())
                    sampled_at, has_sample = time.monotonic() - age_s, True
                    self._accept(frame.sample, age_s)
            now = time.monotonic()
            if now - sampled_at > RECONNECT_AFTER_S:
                raise ConnectError("It stopped answering.", "Check that the host is on.")
            if has_sample and facts:
                self.session, self._failures = session, 0
                self._judge_age(now - sampled_at)
            if now - pinged_at > PING_INTERVAL_S:
                session.ping()
                pinged_at = now

    def _accept(self, sample: Sample, age_s: float) -> None:
        taken_at = time.time() - age_s
        self.history.add(taken_at, sample, self.status.facts)
        self.update(sample=sample, sampled_at=taken_at)

    def _judge_age(self, age_s: float) -> None:
        state = HostState.STALE if age_s > STALE_AFTER_S else HostState.ONLINE
        if state is not self.status.state:
            detail = "Its readings have stopped arriving." if state is HostState.STALE else ""
            self.update(state=state, detail=detail, fix="", key_offer=None)
