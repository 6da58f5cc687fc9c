"""One command line on several hosts, with equal outcomes put together."""

import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpudeck.model.base import Reported, plain_text
from gpudeck.services.monitor import Monitor
from gpudeck.services.threads import for_each
from gpudeck.transport.session import CallError, Done

REPLY_WAIT_S = 5.0


class _Ran(Reported):
    status: int | None
    text: str
    cut: bool


@dataclass(frozen=True)
class Outcome:
    """`status` is None where the command did not run to its end, and `error` says why."""

    status: int | None = None
    output: str = ""
    cut: bool = False
    error: str = ""

    @property
    def summary(self) -> str:
        text = self.error or f"Exit status {self.status}."
        return f"{text} Only the first 64 KB are shown." if self.cut else text


Groups = list[tuple[list[str], Outcome]]


class Broadcast:
    def __init__(self, monitor: Monitor, hosts: Sequence[str], line: str, limit_s: float) -> None:
        self.hosts = hosts
        self._monitor, self._line, self._limit_s = monitor, line, limit_s
        self._token = secrets.token_hex(8)
        self._cancelled = False

    def run(self, progress: Callable[[Groups], object] = lambda groups: None) -> Groups:
        """`progress` is called, from any thread, as outcomes arrive. The commonest comes first."""
        outcomes: dict[str, Outcome] = {}
        lock = threading.Lock()

        def run_on(name: str) -> None:
            outcome = self._run_on(name)
            with lock:
                outcomes[name] = outcome
                progress(self._grouped(outcomes))

        for_each(self.hosts, run_on)
        return self._grouped(outcomes)

    def cancel(self) -> None:
        def cancel_on(name: str) -> None:
            with suppress(CallError):
                self._monitor.call(name, "cancel_command", Done, REPLY_WAIT_S, token=self._token)

        self._cancelled = True
        for_each(self.hosts, cancel_on)

    def _run_on(self, name: str) -> Outcome:
        status = self._monitor.status(name)
        if status is None or not status.online:
            return Outcome(error=f"Not run: {status.state if status else 'removed'}.")
        order = {"token": self._token, "line": self._line, "limit_s": self._limit_s}
        try:
            ran = self._monitor.call(
                name, "run_command", _Ran, self._limit_s + REPLY_WAIT_S, **order
            )
        except CallError as error:
            return Outcome(error=f"Outcome unknown. {error}")
        output = "\n".join(map(plain_text, ran.text.splitlines()))
        killed = "Cancelled." if self._cancelled else f"Killed after {self._limit_s:g} s."
        return Outcome(ran.status, output, ran.cut, killed if ran.status is None else "")

    def _grouped(self, outcomes: Mapping[str, Outcome]) -> Groups:
        groups: dict[Outcome, list[str]] = {}
        for name in filter(outcomes.__contains__, self.hosts):
            groups.setdefault(outcomes[name], []).append(name)
        return sorted(((hosts, each) for each, hosts in groups.items()), key=lambda g: -len(g[0]))
