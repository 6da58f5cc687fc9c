"""Works out where and how `ssh NAME` would connect."""

import getpass
import os
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import paramiko

from gpudeck.model.host import Host
from gpudeck.transport.stream import ConnectError

RESOLVE_LIMIT_S = 10
Options = dict[str, list[str]]

_DEFAULTS: Options = {
    "port": ["22"],
    "identityfile": ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"],
    "userknownhostsfile": ["~/.ssh/known_hosts"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
    "stricthostkeychecking": ["ask"],
}


@dataclass(frozen=True)
class Target:
    """`key_name` is the name under which known_hosts lists it. `agent` None is the default one."""

    hostname: str
    port: int
    user: str
    identities: tuple[Path, ...]
    identities_only: bool
    agent: str | None
    key_name: str
    user_known_hosts: tuple[Path, ...]
    global_known_hosts: tuple[Path, ...]
    key_checking: str
    hash_known_hosts: bool
    jump: str | None
    proxy_command: str | None

    def __str__(self) -> str:
        return self.hostname if self.port == 22 else f"{self.hostname} port {self.port}"


@dataclass(frozen=True)
class SshConfig:
    """`path` stands in for the user's own config, as `ssh -F` does."""

    path: Path | None = None

    @classmethod
    def locate(cls) -> "SshConfig":
        path = os.environ.get("GPUDECK_SSH_CONFIG")
        return cls(Path(path).expanduser() if path else None)

    def resolve(self, host: Host) -> Target:
        name = host.address or host.name
        return self._resolve(name, host.user, host.port, host.jump, host.identity)

    def resolve_jump(self, hops: str) -> Target:
        """Resolve the last hop of a ProxyJump list; the earlier ones become its own jump."""
        earlier, _, last = hops.rpartition(",")
        try:
            hop = urlsplit(last if "://" in last else f"ssh://{last}")
            name = hop.netloc.rpartition("@")[2].removesuffix(f":{hop.port}").strip("[]")
        except ValueError:
            raise ConnectError(f"The jump host {last} is not [user@]host[:port].") from None
        return self._resolve(name, hop.username, hop.port, earlier or None, None)

    def _resolve(
        self, name: str, user: str | None, port: int | None, jump: str | None, identity: str | None
    ) -> Target:
        given = {"user": user, "port": port and str(port), "proxyjump": jump}
        overrides = {key: value for key, value in given.items() if value}
        ssh = shutil.which("ssh")
        options = self._ask_ssh(ssh, name, overrides) if ssh else self._read(name, overrides)
        options = {**_DEFAULTS, **options}
        if identity:
            options["identityfile"] = [identity, *options["identityfile"]]
        return _target(name, options)

    def _ask_ssh(self, ssh: str, name: str, overrides: dict[str, str]) -> Options:
        argv = [ssh, "-G", *(["-F", str(self.path)] if self.path else [])]
        argv += [f"-o{key}={value}" for key, value in overrides.items()]
        fix = f"Run `ssh -G {name}` to see what is wrong."
        try:
            result = subprocess.run(
                [*argv, "--", name],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=RESOLVE_LIMIT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ConnectError(f"ssh could not read its config: {error}.", fix) from None
        if result.returncode:
            reason = " ".join(os.fsdecode(result.stderr).split())
            raise ConnectError(f"ssh could not read its config: {reason}", fix)
        options: Options = {}
        for line in os.fsdecode(result.stdout).splitlines():
            key, _, value = line.partition(" ")
            options.setdefault(key, []).append(value)
        return options

    def _read(self, name: str, overrides: dict[str, str]) -> Options:
        """Without OpenSSH, paramiko's reader has to do. It does not follow Include."""
        path = self.path or Path.home() / ".ssh" / "config"
        try:
            config = paramiko.SSHConfig.from_text(path.read_text() if path.exists() else "")
        except (OSError, ValueError, paramiko.SSHException) as error:
            raise ConnectError(f"{path} could not be read: {error}.") from None
        found = {"user": getpass.getuser(), **config.lookup(name), **overrides}
        return {k: v if isinstance(v, list) else [v] for k, v in found.items() if v is not None}


def _target(name: str, options: Options) -> Target:
    def get(key: str) -> str | None:
        value = options.get(key, ["none"])[0]
        return None if value == "none" else value

    hostname, port, user = options["hostname"][0], int(options["port"][0]), options["user"][0]
    local = socket.gethostname()
    tokens = {"h": hostname, "p": str(port), "r": user, "n": name, "d": str(Path.home()), "%": "%"}
    tokens |= {"u": getpass.getuser(), "l": local, "L": local.partition(".")[0]}
    tokens["k"] = get("hostkeyalias") or name

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), text)

    def paths(texts: list[str]) -> tuple[Path, ...]:
        return tuple(Path(os.path.expanduser(expand(text))) for text in texts if text != "none")

    def path_list(key: str) -> tuple[Path, ...]:
        # `ssh -G` drops the quotes around a path with spaces, but each path starts with / or ~.
        return paths(
            [text.strip('"') for text in re.split(r' +(?="?[/~%]|"?\w:)', options[key][0])]
        )

    agent = options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
    command = get("proxycommand")
    return Target(
        hostname=hostname,
        port=port,
        user=user,
        identities=paths(options["identityfile"]),
        identities_only=get("identitiesonly") == "yes",
        agent=None
        if agent == "SSH_AUTH_SOCK"
        else os.path.expanduser(os.path.expandvars(expand(agent))),
        key_name=get("hostkeyalias") or (hostname if port == 22 else f"[{hostname}]:{port}"),
        user_known_hosts=path_list("userknownhostsfile"),
        global_known_hosts=path_list("globalknownhostsfile"),
        key_checking=options["stricthostkeychecking"][0],
        hash_known_hosts=get("hashknownhosts") == "yes",
        jump=get("proxyjump"),
        proxy_command=command and expand(command),
    )
