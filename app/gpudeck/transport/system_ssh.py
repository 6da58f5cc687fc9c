"""Reaches a host through the system's ssh, for logins that paramiko cannot make."""

import os
import re
import selectors
import socket
from contextlib import ExitStack

from gpudeck.model.host import Host
from gpudeck.model.login import Prompt, Question
from gpudeck.model.status import HostState, Step
from gpudeck.transport.askpass import Asked, Askpass
from gpudeck.transport.attempt import POLL_S, Attempt
from gpudeck.transport.local import Complaints, open_process
from gpudeck.transport.login.by_secret import lines_of
from gpudeck.transport.login.keys import find_identities
from gpudeck.transport.login.memory import Logins, Refused
from gpudeck.transport.login.procedure import basis_of
from gpudeck.transport.login.prompts import Floor
from gpudeck.transport.ssh import TCP_LIMIT_S
from gpudeck.transport.ssh_config import SshConfig, Target
from gpudeck.transport.stream import SHELL, ConnectError, GivenUp, Resources, Stream

_GREETING = b"gpudeck-connected"
# It uses a running ControlMaster but never becomes one, or the user's terminals would end with us.
_OPTIONS = (
    "ControlMaster=no", "ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no",
    "PermitLocalCommand=no", "RemoteCommand=none", "RequestTTY=no", "NumberOfPasswordPrompts=1",
)  # fmt: skip
# The first that matches names the step. A jump host's own complaint looks like the host's.
_COMPLAINTS = (
    (Step.HOST_KEY, "Host key verification failed|REVOKED HOST KEY|no matching .* found"),
    (Step.LOGIN, "Permission denied \\(|Too many authentication failures"),
    (Step.NAME, "Could not resolve hostname"),
    (
        Step.TCP,
        "connect to host|open failed|kex_exchange|banner exchange|Connection (closed|reset)",
    ),
)
_FIXES = {
    Step.NAME: "Check the spelling, or give the host an address.",
    Step.TCP: "Check that the host is on, and that sshd runs there.",
    Step.SHELL: "Check that this account has a shell that runs commands.",
}


def open_system_ssh(host: Host, config: SshConfig, logins: Logins, attempt: Attempt) -> Stream:
    target = config.resolve(host)
    with ExitStack() as stack:
        basis = "system " + basis_of(target, find_identities(target, stack))
    timeout = f"-oConnectTimeout={target.timeout_s or TCP_LIMIT_S:.0f}"
    with logins.once(target, basis, attempt):
        return _Run(target, logins, attempt).start(
            [*config.command(host, timeout, *(f"-o{each}" for each in _OPTIONS)), *SHELL]
        )


class _Run:
    def __init__(self, target: Target, logins: Logins, attempt: Attempt) -> None:
        self._target, self._prompts, self._attempt = target, logins.prompts, attempt
        self._floor = Floor(logins.prompts, attempt)
        self._complaints = Complaints(attempt.resources)
        self._secret_sent = False

    def start(self, argv: list[str]) -> Stream:
        """ssh does not say how far it has come, so until it fails or answers, it is logging in."""
        attempt = self._attempt
        pipes = Resources()
        try:
            askpass = Askpass(pipes) if hasattr(os, "mkfifo") else None
            if askpass is None or not self._prompts.can_ask(attempt):
                argv.insert(1, "-oBatchMode=yes")
            variables = os.environ | (askpass.variables if askpass else {})
            connection = open_process(argv, attempt.resources, variables, self._complaints)
            self._reach(Step.LOGIN)
            self._await_shell(connection, askpass)
        except ConnectError as error:
            # Before the pipes go: ssh would take their end for an empty password, and send that.
            attempt.resources.close()
            if attempt.expired and self._secret_sent:
                detail = "Your answer was not accepted in time."
                raise Refused(detail, self._target.how_to_log_in, final=True) from error
            raise
        finally:
            self._floor.leave()
            pipes.close()
        self._reach(Step.SHELL)
        return connection

    def _await_shell(self, connection: socket.socket, askpass: Askpass | None) -> None:
        heard = b""
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(connection, selectors.EVENT_READ)
                if askpass:
                    selector.register(askpass.questions, selectors.EVENT_READ, askpass)
                connection.sendall(b"echo " + _GREETING + b"\n")
                while _GREETING not in heard:
                    if self._attempt.resources.closed.is_set():
                        raise GivenUp
                    for ready, _ in selector.select(POLL_S):
                        if ready.data:
                            for asked in ready.data.read():
                                self._pass_on(asked, ready.data)
                        elif chunk := connection.recv(4096):
                            heard = heard[-200:] + chunk
                        else:
                            raise self._failure(heard)
        except (OSError, ValueError):
            raise self._failure(heard) from None

    def _pass_on(self, asked: Asked, askpass: Askpass) -> None:
        target, attempt = self._target, self._attempt
        message, _, last = lines_of(asked.text).rpartition("\n")
        if asked.kind == "none":
            attempt.allow_for_a_person()
            attempt.hint(last)
            return
        is_about_key = "(yes/no" in last
        is_open = is_about_key or asked.kind == "confirm"
        prompt = Prompt(last.rstrip(": ") + " (yes/no)" * (asked.kind == "confirm"), is_open)
        answer = None
        if self._prompts.can_ask(attempt):
            self._floor.take()
            question = Question(target.name, target.account, (prompt,), message)
            answer = self._prompts.ask(question, attempt, target.account)
        if answer is None and not is_about_key:
            raise Refused(f"ssh asked “{prompt.text}”.", target.how_to_log_in, unasked=True)
        self._secret_sent |= not is_open
        attempt.allow_for_a_person()
        askpass.answer(answer.values[0] if answer else "no")

    def _failure(self, heard: bytes) -> ConnectError:
        said, target = self._complaints.lines(), self._target
        step, line = next(
            ((step, line) for step, like in _COMPLAINTS for line in said if re.search(like, line)),
            (Step.SHELL, (lines_of(os.fsdecode(heard)).splitlines() or said or ["nothing"])[-1]),
        )
        if self._secret_sent and step is Step.TCP:
            step = Step.LOGIN
        self._reach(step)
        detail = f"ssh said: {line}"
        if step is Step.LOGIN:
            unasked = not self._prompts.can_ask(self._attempt)
            return Refused(detail, target.how_to_log_in, final=self._secret_sent, unasked=unasked)
        if step is Step.HOST_KEY:
            fix = f"Run ssh in a terminal to see the key, or for a new one: {target.how_to_log_in}"
            return ConnectError(detail, fix, HostState.HOST_KEY_REFUSED)
        return ConnectError(detail, _FIXES[step], lasting=step is Step.SHELL)

    def _reach(self, last: Step) -> None:
        for step in list(Step)[: list(Step).index(last) + 1]:
            if step is not Step.JUMP or self._target.jump:
                self._attempt.reach(step)
