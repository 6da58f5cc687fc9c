"""Gives a host's sshd a password and one-time codes, through real PAM in a mount namespace."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from tests.lab import tools
from tests.lab.processes import run
from tests.lab.ssh import USER

SSHD_OPTIONS = "UsePAM yes\nPermitRootLogin yes\nPrintLastLog no"
#: Values for a host's `sshd`.
PASSWORD = "PasswordAuthentication yes\nAuthenticationMethods password"
INTERACTIVE = "KbdInteractiveAuthentication yes\nAuthenticationMethods keyboard-interactive"
KEY_THEN_INTERACTIVE = INTERACTIVE.replace("Methods ", "Methods publickey,")

_ENTER = 'mount --bind "$0/pam.d" /etc/pam.d; mount --bind "$0/shadow" /etc/shadow; exec "$@"'


def prepare(folder: Path, password: str, codes: Sequence[str]) -> tuple[str, ...]:
    """Return what goes before sshd's command. A code has eight digits, and works once."""
    tools.require(os.geteuid() == 0, "hosts with passwords need root")
    (folder / "pam.d").mkdir(parents=True)
    digest = run("openssl", "passwd", "-6", "-stdin", stdin=password).strip()
    (folder / "shadow").write_text(f"{USER}:{digest}:20000::::::\n")
    rules = ["auth requisite pam_unix.so nodelay"]
    if codes:
        tools.require(
            shutil.which("google-authenticator"), "packaging/test installs its PAM module"
        )
        secret = folder / "codes"
        secret.write_text("\n".join(["A" * 26, '" TOTP_AUTH', *codes, ""]))
        secret.chmod(0o600)
        rules.append(f"auth required pam_google_authenticator.so secret={secret}")
    rules += ["account required pam_permit.so", "session required pam_permit.so", ""]
    (folder / "pam.d" / "sshd").write_text("\n".join(rules))
    return ("unshare", "--mount", "sh", "-ec", _ENTER, str(folder))
