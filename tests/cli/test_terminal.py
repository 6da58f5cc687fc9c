"""Commands at a real terminal."""

import os
import select
import subprocess
import sys

from tests.lab import pam
from tests.lab.processes import TIMEOUT_S


def converse(arguments, *exchanges):
    """Type each answer once its cue has appeared. Return the exit status and the screen."""
    ours, theirs = os.openpty()
    argv = ["setsid", "--ctty", "--wait", sys.executable, "-m", "gpudeck", *arguments]
    screen, pending = "", list(exchanges)
    with (
        open(ours, "r+b", buffering=0) as terminal,
        subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs) as process,
    ):
        os.close(theirs)
        try:
            while select.select([terminal], [], [], TIMEOUT_S)[0]:
                screen += terminal.read(4096).decode()
                if pending and screen.endswith(pending[0][0]):
                    terminal.write(f"{pending.pop(0)[1]}\n".encode())
            process.kill()
        except OSError:  # It has let go of the terminal.
            pass
    assert not pending, screen
    return process.returncode, screen


def test_a_new_key_a_password_and_a_code_are_asked_for(lab, home):
    options = {"password": "hush-hush", "codes": ["12345678"]}
    lab.add_loopback_host("ws01", known=False, sshd=pam.INTERACTIVE, **options)
    home.hosts("ws01")
    exchanges = ("[y/N]: ", "y"), ("Password: ", "hush-hush"), ("code: ", "12345678")
    status, screen = converse(["hosts", "run", "echo $((6 * 7))", "ws01"], *exchanges)
    assert (status, screen.split()[-1], "hush-hush" in screen) == (0, "42", False)


def test_without_a_terminal_nothing_is_started_that_could_ring_a_phone(lab, home, gpudeck):
    host = lab.add_loopback_host("ws01", sshd=pam.INTERACTIVE, password="hush-hush")
    home.hosts("ws01")
    assert (gpudeck.host()["state"], host.server.logged("Postponed")) == ("needs-login", 0)
    assert converse(["status"], ("Password: ", "hush-hush"))[1].count("free") == 2
