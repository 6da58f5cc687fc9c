import subprocess

import pytest

from tests.lab.processes import wait_until


@pytest.fixture
def host(lab, home):
    home.hosts("ws01")
    return lab.add_loopback_host("ws01")


def test_a_running_control_master_is_offered_and_used(lab, host, gpudeck, tmp_path_factory):
    socket = tmp_path_factory.mktemp("m") / "s"
    lab.configure(f"ControlPath {socket}")
    with subprocess.Popen(["ssh", "-F", lab.ssh_config, "-MN", "ws01"]) as master:
        try:
            wait_until(socket.exists, "the master")
            lab.identity.unlink()
            assert "gpudeck hosts edit ws01 --system-ssh" in gpudeck.host()["detail"]
            gpudeck.json("hosts", "edit", "ws01", "--system-ssh")
            assert gpudeck.host()["state"] == "online"
            wait_until(lambda: not host.pids(), "the probe to end")
            assert master.poll() is None
        finally:
            master.terminate()


@pytest.mark.parametrize(
    ("server", "client"),
    [("Ciphers chacha20-poly1305@openssh.com", ""), ("", "BindAddress 127.0.0.1")],
)
def test_what_paramiko_cannot_do_goes_through_ssh(lab, host, gpudeck, server, client):
    host.server.configure(server)
    lab.configure(client)
    assert "--system-ssh" in gpudeck.host()["detail"]
    gpudeck.json("hosts", "edit", "ws01", "--system-ssh")
    assert gpudeck.host()["state"] == "online"


@pytest.mark.parametrize(
    ("fault", "state", "step"),
    [
        (lambda host: host.stop(), "unreachable", "TCP"),
        (lambda host: host.change_host_key(), "host-key-refused", "host key"),
        (lambda host: host.server.configure("AuthorizedKeysFile none"), "needs-login", "login"),
        (lambda host: host.server.configure("ForceCommand /bin/false"), "unreachable", "shell"),
    ],
)
def test_its_failures_name_their_step(host, home, gpudeck, fault, state, step):
    home.hosts(ws01={"system_ssh": True})
    fault(host)
    seen = gpudeck.host()
    assert (seen["state"], seen["step"]) == (state, step)


def test_a_dead_jump_host_is_one_problem(lab, host, home, gpudeck):
    lab.add_loopback_host("gate").stop()
    home.hosts(**{name: {"address": "ws01", "jump": "gate", "system_ssh": True} for name in "ab"})
    assert gpudeck.problems("check") == [("jump-host-failed", ["a", "b"])]
