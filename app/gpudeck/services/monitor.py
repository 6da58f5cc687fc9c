"""The live status of hosts, and the way to ask them things."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from gpudeck.model.base import Reported
from gpudeck.model.facts import NodeFacts
from gpudeck.model.host import Host
from gpudeck.model.login import Answer, Question
from gpudeck.model.status import HostStatus, KeyOffer
from gpudeck.services.history import History
from gpudeck.services.pacing import Turnstile
from gpudeck.services.reader import Reader
from gpudeck.services.threads import Listeners, join_all, start_thread
from gpudeck.services.watcher import Observe, Watcher
from gpudeck.transport.attempt import Wish
from gpudeck.transport.connector import Connector
from gpudeck.transport.login.prompts import Prompts
from gpudeck.transport.session import CallError

R = TypeVar("R", bound=Reported)

REFRESH_LIMIT_S = 8.0
FRESH_SAMPLE_WAIT_S = 1.5


class Monitor:
    """`observe` gets a host's status and row of history at each look, and must return at once."""

    def __init__(self, connector: Connector, prompts: Prompts) -> None:
        self.changed = Listeners()
        self.interval_s = 1
        self.observe: Observe = lambda status, row: None
        self._connector, self._prompts = connector, prompts
        self._ask: Callable[[Question], Answer | None] | None = None
        self._turnstile, self._reader = Turnstile(), Reader()
        self._lock = threading.Lock()
        self._progress = threading.Condition()
        self._watchers: dict[str, Watcher] = {}  # Replaced whole, so that readers need no lock.
        self._retired: list[threading.Thread] = []
        self._closed = False

    def watch_only(self, hosts: Sequence[Host]) -> None:
        """Watch exactly these hosts, in this order. Connections that still fit are kept."""
        with self._lock:
            self._replace(hosts)
        self._notify()

    def watch_also(self, hosts: Iterable[Host], insist: bool = False) -> None:
        """With `insist`, log in even where that was refused before."""
        with self._lock:
            if new := [host for host in hosts if host.name not in self._watchers]:
                self._replace([*(status.host for status in self.statuses()), *new], insist)

    def ask_while_settling(self, ask: Callable[[Question], Answer | None]) -> None:
        """For a front end with one thread: have `settle` put logins' questions to the user."""
        self._ask = ask
        self._prompts.attend(self._notify)

    def statuses(self) -> tuple[HostStatus, ...]:
        return tuple(watcher.status for watcher in self._watchers.values())

    def status(self, name: str) -> HostStatus | None:
        watcher = self._watchers.get(name)
        return watcher.status if watcher else None

    def history(self, name: str) -> History:
        watcher = self._watchers.get(name)
        return watcher.history if watcher else History()

    def settle(self, hosts: Sequence[Host], timeout_s: float) -> list[HostStatus]:
        """Watch these hosts, and wait until each has answered or failed, or the time is up."""
        self.watch_also(hosts)

        def current() -> list[HostStatus]:
            return [self.status(host.name) or HostStatus(host) for host in hosts]

        def has_question() -> bool:
            pending = self._prompts.pending
            return bool(self._ask and pending and not pending.done.is_set())

        while True:
            self._wait_for(lambda: has_question() or all(s.settled for s in current()), timeout_s)
            if not (self._ask and has_question() and (pending := self._prompts.pending)):
                return current()
            self._prompts.reply(pending, self._ask(pending.question))

    def await_vitals(self, hosts: Sequence[Host], timeout_s: float) -> list[HostStatus]:
        """After `settle`: wait for the slow facts of the hosts that are online."""

        def has_all() -> bool:
            statuses = filter(None, (self.status(host.name) for host in hosts))
            return all(status.vitals or not status.online for status in statuses)

        self._wait_for(has_all, timeout_s)
        return self.settle(hosts, 0)

    def refresh(self, name: str) -> None:
        """Bring a host's facts and sample up to this moment. Raise `CallError` if it is offline."""
        watcher, asked_at = self._watchers.get(name), time.time()
        facts = self.call(name, "refresh", NodeFacts, REFRESH_LIMIT_S)
        if watcher:
            watcher.update(facts=facts)
            self._wait_for(
                lambda: (watcher.status.sampled_at or 0) >= asked_at, FRESH_SAMPLE_WAIT_S
            )

    def call(
        self, name: str, method: str, answer: type[R], timeout_s: float, /, **arguments: object
    ) -> R:
        watcher = self._watchers.get(name)
        session = watcher.session if watcher else None
        if session is None:
            raise CallError("It is not connected.")
        return session.call(method, answer, timeout_s, **arguments)

    @contextmanager
    def visit(self, host: Host, timeout_s: float) -> Iterator["Monitor"]:
        """Connect to a host in maintenance for a moment, while it stays in maintenance here."""
        visitor = Monitor(self._connector, self._prompts)
        try:
            visitor.settle([host.model_copy(update={"maintenance": False})], timeout_s)
            yield visitor
        finally:
            visitor.close()

    def reconnect(self, name: str) -> None:
        """At the user's request: try the host now, and with it all that the same thing held up."""
        status, wish = self.status(name), Wish(insists=True)
        obstacle = status.trouble.obstacle if status else None
        for other, watcher in self._watchers.items():
            if other == name or (obstacle and watcher.status.trouble.obstacle == obstacle):
                watcher.reconnect(wish)

    def trust(self, offer: KeyOffer) -> None:
        """Add an approved key to known_hosts. Raise `ConnectError` if that cannot be written."""
        from gpudeck.transport import known_hosts

        known_hosts.trust(offer)
        for status in self.statuses():
            if status.key_offer == offer:
                self.reconnect(status.name)

    def close(self) -> None:
        with self._lock:
            watchers, self._closed = self._watchers.values(), True
            self._replace(())
        self._notify()

        def hang_up() -> None:
            for watcher in watchers:
                watcher.hang_up()

        join_all([start_thread("hang up", hang_up), *self._retired])
        self._reader.close()

    def _replace(self, hosts: Sequence[Host], insist: bool = False) -> None:
        old, new, wish = dict(self._watchers), {}, Wish(insists=insist)
        for host in () if self._closed else hosts:
            if host.name in old and old[host.name].status.host.connects_like(host):
                new[host.name] = old.pop(host.name)
                new[host.name].update(host=host)
            else:
                new[host.name] = Watcher(
                    host,
                    wish,
                    self._connector,
                    self._turnstile,
                    self._notify,
                    lambda: self.interval_s,
                    self._reader,
                    lambda status, row: self.observe(status, row),
                )
        self._watchers = new
        for watcher in old.values():
            watcher.close()
        self._retired = [
            t for t in (*self._retired, *(w.thread for w in old.values())) if t.is_alive()
        ]

    def _wait_for(self, condition: Callable[[], bool], timeout_s: float) -> None:
        with self._progress:
            self._progress.wait_for(lambda: self._closed or condition(), timeout_s)

    def _notify(self) -> None:
        with self._progress:
            self._progress.notify_all()
        self.changed.notify()
