"""What logins leave behind for the next one, in this process and in later ones."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from gpudeck.model.login import LoginNotes, Refusal
from gpudeck.model.status import HostState, Step
from gpudeck.transport.attempt import Attempt
from gpudeck.transport.login.prompts import Prompts
from gpudeck.transport.login.secrets import Secrets
from gpudeck.transport.ssh_config import Target
from gpudeck.transport.stream import ConnectError

FIRST_PAUSE_S = 60.0
LONGEST_PAUSE_S = 3600.0


class Notebook(Protocol):
    def read(self, account: str) -> LoginNotes: ...
    def write(self, account: str, notes: LoginNotes) -> None: ...


class Refused(ConnectError):
    """`final`: a password or a code was refused. `unasked`: one was needed, and not given."""

    def __init__(
        self,
        detail: str,
        fix: str,
        *,
        final: bool = False,
        unasked: bool = False,
        obstacle: str | None = None,
        try_system_ssh: bool = False,
    ) -> None:
        super().__init__(
            detail, fix, HostState.NEEDS_LOGIN, obstacle=obstacle, try_system_ssh=try_system_ssh
        )
        self.final, self.unasked = final, unasked


@dataclass(frozen=True)
class Logins:
    """Shared by all hosts."""

    notebook: Notebook
    prompts: Prompts = field(default_factory=Prompts)
    secrets: Secrets = field(default_factory=Secrets)

    def note(self, account: str, **changes: Any) -> None:
        notes = self.notebook.read(account)
        if (changed := replace(notes, **changes)) != notes:
            self.notebook.write(account, changed)

    def recall(self, account: str, name: str) -> str | None:
        return self.secrets.recall(name, name in self.notebook.read(account).saved)

    def keep(self, account: str, name: str, value: str, save: bool) -> None:
        self.secrets.keep(name, value)
        if save and self.secrets.save(name):
            self.note(account, saved=tuple(sorted({*self.notebook.read(account).saved, name})))

    def forget(self, account: str, name: str) -> None:
        saved = self.notebook.read(account).saved
        self.secrets.forget(name, name in saved)
        self.note(account, saved=tuple(each for each in saved if each != name))

    @contextmanager
    def once(self, target: Target, basis: str, attempt: Attempt) -> Iterator[None]:
        """Repeat a remembered refusal and do not connect: sshd locks out those who keep trying."""
        account = target.account
        before = self.notebook.read(account).refusal
        if before and before.basis != basis:
            before = None
        if before and self._stands(before, attempt):
            attempt.reach(Step.LOGIN)
            raise _repeated(before, target.how_to_log_in)
        try:
            yield
        except Refused as error:
            self.note(account, refusal=_refusal(error, basis, before.count + 1 if before else 1))
            raise
        self.note(account, refusal=None)

    def _stands(self, refusal: Refusal, attempt: Attempt) -> bool:
        if attempt.wish.insists or (refusal.unasked and self.prompts.can_ask(attempt)):
            return False
        return refusal.until is None or time.time() < refusal.until


def _repeated(refusal: Refusal, retry: str) -> Refused:
    trouble = refusal.trouble
    return Refused(
        trouble.detail if refusal.unasked else f"{trouble.detail} It was not tried again.",
        trouble.fix if retry in trouble.fix else f"{trouble.fix} {retry}".strip(),
        obstacle=trouble.obstacle,
        try_system_ssh=trouble.try_system_ssh,
    )


def _refusal(error: Refused, basis: str, count: int) -> Refusal:
    """Refused keys are tried again after a pause that doubles: the host may have been mended."""
    pause_s = min(FIRST_PAUSE_S * 2 ** min(count - 1, 10), LONGEST_PAUSE_S)
    until = None if error.final else time.time() + pause_s
    return Refusal(basis, error.trouble, count, until, error.unasked)
