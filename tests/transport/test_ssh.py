import os
import shutil
import socket
import subprocess

import pytest

from gpudeck.model.host import Host
from gpudeck.transport.ssh_config import SshConfig
from tests.lab.processes import wait_until


@pytest.fixture
def host(lab, home):
    home.hosts("ws01")
    return lab.add_loopback_host("ws01")


def status(gpudeck, name="ws01"):
    return gpudeck.json("status", name)["hosts"][0]


def configure(lab, text):
    """The first value wins in an SSH config, so these go in front."""
    lab.ssh_config.write_text(f"{text}\nHost *\n{lab.ssh_config.read_text()}")


def keygen(*arguments):
    return subprocess.check_output(
        ["ssh-keygen", *map(str, arguments)], text=True, stderr=subprocess.DEVNULL
    )


@pytest.fixture
def agent(lab):
    """An agent that holds the lab's key, while the key's file needs a passphrase."""
    path = lab.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(path.exists, "the agent")
            variables = os.environ | {"SSH_AUTH_SOCK": str(path)}
            subprocess.run(["ssh-add", "-q", lab.identity], env=variables, check=True)
            keygen("-p", "-P", "", "-N", "a passphrase", "-f", lab.identity)
            yield path
        finally:
            process.terminate()


def test_names_resolve_through_include_and_match(lab, host, home, gpudeck):
    included = lab.folder / "more config"
    included.write_text(f"Match originalhost alias\n HostName 127.0.0.1\n Port {host.port}\n")
    configure(lab, f'Include "{included}"')
    home.hosts("alias")
    assert status(gpudeck, "alias")["state"] == "online"


def test_keys_in_the_inventory_need_no_ssh_config(lab, host, home, gpudeck):
    home.hosts(other={"address": "127.0.0.1", "port": host.port, "identity": str(lab.identity)})
    assert status(gpudeck, "other")["state"] == "online"


def test_without_openssh_the_config_is_still_read(lab, host, monkeypatch):
    config = SshConfig(lab.ssh_config)
    with_ssh = config.resolve(Host(name="ws01"))
    monkeypatch.setattr(shutil, "which", lambda name: None)
    without = config.resolve(Host(name="ws01"))
    assert (without.port, without.user, without.identities[0]) == (
        host.port,
        with_ssh.user,
        lab.identity,
    )
    assert without.user_known_hosts == with_ssh.user_known_hosts == (lab.known_hosts,)


def test_a_jump_host_and_a_proxy_command_work(lab, host, home, gpudeck):
    lab.add_loopback_host("ws02")
    lab.add_loopback_host("gate")
    configure(lab, f"Host ws02\n ProxyCommand ssh -F {lab.ssh_config} -W %h:%p gate")
    home.hosts("ws02", ws01={"jump": "gate"})
    assert [each["state"] for each in gpudeck.json("status")["hosts"]] == ["online", "online"]
    lab.hosts["gate"].stop()
    assert [each["state"] for each in gpudeck.json("status")["hosts"]] == ["unreachable"] * 2


def test_a_locked_key_is_used_through_the_agent(lab, host, agent, gpudeck, monkeypatch):
    refused = status(gpudeck)
    assert (refused["state"], "ssh-add" in refused["detail"]) == ("needs-login", True)
    configure(lab, f"IdentityAgent {agent}")
    assert status(gpudeck)["state"] == "online"
    configure(lab, "IdentityAgent SSH_AUTH_SOCK")
    monkeypatch.setenv("SSH_AUTH_SOCK", str(agent))
    assert status(gpudeck)["state"] == "online"


def test_a_key_that_the_host_does_not_know_is_a_refused_login(lab, host, gpudeck):
    keygen("-t", "ed25519", "-N", "", "-f", lab.folder / "stranger")
    (lab.folder / "stranger").replace(lab.identity)
    assert status(gpudeck)["state"] == "needs-login"


def test_a_closed_port_is_unreachable(home, gpudeck):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        home.hosts(ws01={"address": "127.0.0.1", "port": unused.getsockname()[1]})
        seen = status(gpudeck)
    assert (seen["state"], seen["age_s"], seen["gpus"]) == ("unreachable", None, [])
    assert "Connection refused" in seen["detail"]


def test_a_new_key_is_refused_until_its_fingerprint_is_approved(lab, home, gpudeck):
    host = lab.add_loopback_host("ws01", known=False)
    lab.known_hosts.write_text("# no newline after this")
    (lab.folder / "key.pub").write_text(host.public_key)
    fingerprint = keygen("-lf", lab.folder / "key.pub").split()[1]
    home.hosts("ws01")
    seen = status(gpudeck)
    assert (seen["state"], fingerprint in seen["detail"]) == ("host-key-refused", True)
    assert "Not approved" in gpudeck.error("hosts", "trust", "ws01", "--fingerprint", "SHA256:no")
    assert lab.known_hosts.read_text() == "# no newline after this"
    gpudeck.json("hosts", "trust", "ws01", "--fingerprint", fingerprint)
    assert status(gpudeck)["state"] == "online"
    assert keygen("-F", f"[127.0.0.1]:{host.port}", "-f", lab.known_hosts)


def test_accept_new_takes_a_new_key_and_still_refuses_a_changed_one(lab, home, gpudeck):
    host = lab.add_loopback_host("ws01", known=False)
    configure(lab, "StrictHostKeyChecking accept-new\nHashKnownHosts yes")
    home.hosts("ws01")
    assert status(gpudeck)["state"] == "online"
    recorded = lab.known_hosts.read_text()
    assert recorded.startswith("|1|")
    host.change_host_key()
    seen = status(gpudeck)
    assert (seen["state"], seen["detail"].count("SHA256:")) == ("host-key-refused", 2)
    assert "no new key to approve" in gpudeck.error("hosts", "trust", "ws01")
    assert lab.known_hosts.read_text() == recorded


@pytest.mark.parametrize(
    ("lines", "state"),
    [
        ("junk\n|1|bad a b\n@cert-authority * {key}\n[127.0.0.?]:*  {key} note", "online"),
        ("*,![127.0.0.1]:* {key}", "host-key-refused"),
        ("* {key}\n@revoked * {key}", "host-key-refused"),
    ],
)
def test_known_hosts_as_people_have_it(lab, host, gpudeck, lines, state):
    lab.known_hosts.write_text(lines.format(key=" ".join(host.public_key.split()[:2])))
    assert status(gpudeck)["state"] == state
