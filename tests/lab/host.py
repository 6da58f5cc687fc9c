"""A lab host: an sshd with a home, a python3 and an NVIDIA driver of its own."""

import secrets
import shlex
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.lab import processes
from tests.lab.driver import Driver
from tests.lab.placeholders import Placeholders
from tests.lab.processes import find_program
from tests.lab.scenario import Scenario
from tests.lab.ssh import SshClient, SshServer, is_sshd

#: Every process started on a host inherits this variable, which is how detached ones are found.
MARKER = "LAB_HOST_ID"

#: Outside any virtual environment, so that a host has none of the desktop's packages.
BASE_PYTHON = Path(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}")

# sshd starts in the account's real home, with the account's real shell. This corrects both.
LOGIN = """\
#!/bin/sh
cd "$HOME" || exit
export SHELL={shell}
set -- "$SSH_ORIGINAL_COMMAND"
unset SSH_ORIGINAL_COMMAND SHLVL
[ -n "$1" ] || exec "$SHELL"
exec "$SHELL" -c "$1"
"""


class Host:
    """Made by `Lab`. The two prefixes put the server and the client in their namespaces."""

    def __init__(
        self,
        name: str,
        folder: Path,
        client: SshClient,
        *,
        address: str,
        port: int,
        python: Path | str | None = None,
        shell: str | None = None,
        environment: Mapping[str, str] | None = None,
        sshd: str = "",
        server_prefix: Sequence[str] = (),
        client_prefix: Sequence[str] = (),
    ):
        self.name = name
        self.address = address
        self.port = port
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        #: First on the host's PATH.
        self.bin = folder / "bin"
        self.bin.mkdir()
        self._client = client
        self._client_prefix = client_prefix
        self._id = f"{name}-{secrets.token_hex(8)}"
        self._driver = Driver(name, folder)
        self._placeholders = Placeholders()

        # Not a symlink, through which a virtual environment's interpreter would lose its packages.
        interpreter = shlex.quote(str(python or BASE_PYTHON))
        _write_program(self.bin / "python3", f'#!/bin/sh\nexec {interpreter} "$@"\n')
        self._login = login = folder / "login"
        _write_program(login, LOGIN.format(shell=shlex.quote(find_program(shell or "bash"))))
        self.server = SshServer(
            folder / "sshd",
            listen=f"{address}:{port}",
            authorized_key=client.public_key,
            login=login,
            environment={**self._session_environment(), **(environment or {})},
            prefix=server_prefix,
            options=sshd,
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} at {self.address}:{self.port}>"

    @property
    def public_key(self) -> str:
        """The host key, as in known_hosts."""
        return self.server.public_key

    def set_scenario(self, scenario: Scenario | None) -> None:
        """Change what the driver reports, from each reader's next call. None uninstalls it."""
        self._driver.install(scenario and self._placeholders.start_for(scenario))

    def run(self, *argv: object) -> str:
        """Run a command through ssh and return its output. Raise LabError if it fails."""
        return processes.run(*self.command(*argv))

    def command(self, *argv: object) -> list[str]:
        """The ssh command that runs `argv` on this host."""
        return [*self._client_prefix, *self._client.command(self.name, argv)]

    def wrap_sessions(self, prefix: str) -> None:
        """Start the shell of each later session through this command, such as one of setpriv."""
        text = self._login.read_text()
        self._login.write_text(text.replace('exec "$SHELL"', f'exec {prefix} "$SHELL"'))

    def start(self) -> None:
        self.server.start()

    def stop(self) -> None:
        """End sshd and its connections. Detached jobs live on."""
        self.server.stop()

    def pause(self, *, listener: bool = False) -> None:
        """Stall the open connections in silence; with `listener`, new ones too."""
        processes.send(self.server.pids(listener=listener), signal.SIGSTOP)

    def resume(self) -> None:
        processes.send(self.server.pids(), signal.SIGCONT)

    def change_host_key(self) -> None:
        """Come back as after a reinstall: connections drop and known_hosts is out of date."""
        self.server.change_key()

    def pids(self) -> list[int]:
        """The live processes that were started through this host's sshd, without sshd itself."""
        table = processes.live_processes()
        marked = [each.pid for each in table if processes.has_variable(each.pid, MARKER, self._id)]
        found = {*processes.with_descendants(marked, table), *self.server.family(table)}
        return sorted(process.pid for process in found if not is_sshd(process))

    def close(self) -> None:
        """End everything on the host."""
        # Listed before sshd goes, as a child that cleared its environment is known only by descent.
        started = self.pids()
        self.stop()
        self._placeholders.close()
        processes.kill(started)
        while late := self.pids():
            processes.kill(late)

    def _session_environment(self) -> dict[str, str]:
        return {
            MARKER: self._id,
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/local/bin:/usr/bin:/bin",
            # Stops the bash that runs LOGIN from reading .bashrc, which would then run twice.
            "SHLVL": "1",
            **self._driver.environment,
        }


def _write_program(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)
