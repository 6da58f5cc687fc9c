import csv
import os
from pathlib import Path

import pytest


@pytest.fixture
def imported(gpudeck, home):
    def run(text, *flags):
        return gpudeck.json("hosts", "import", home.write("list", text), *flags)

    return run


def test_importing_keeps_what_is_there_and_twice_changes_nothing(imported, home):
    home.write("hosts.toml", '# mine\n[hosts.ws01]\naddress = "10.0.0.1"\nuser = "me" # keep\n')
    text = "[gpu]\n10.0.0.1 ansible_user=lab ansible_port=22\nws02\n"
    preview = imported(text, "--dry-run")
    assert (preview["added"], preview["changed"]) == (["ws02"], ["ws01"])
    assert "ws02" not in home.read("hosts.toml")
    first = imported(text, "--group", "new")
    assert [(h["user"], h["groups"]) for h in first["hosts"]] == [
        ("me", ["gpu", "new"]),
        (None, ["gpu", "new"]),
    ]
    saved = home.read("hosts.toml")
    assert saved.startswith("# mine\n") and "# keep" in saved and "--update" in first["notes"][0]
    assert imported(text)["unchanged"] == ["ws01", "ws02"]
    assert home.read("hosts.toml") == saved
    assert imported(text, "--update")["hosts"][0]["user"] == "lab"


def test_nothing_is_half_imported(gpudeck, home):
    path = home.write("list", "ws01\nws02:x\nws03\nws04:0:\n")
    message = gpudeck.error("hosts", "import", path)
    assert "Line 2" in message and "Line 4" in message
    assert "cannot be read" in gpudeck.error("hosts", "import", home.path / "absent")
    assert "Did you mean 'csv'" in gpudeck.error("hosts", "import", path, "--format", "cvs")
    assert not (home.path / "hosts.toml").exists()


def test_the_guess_about_a_colon_says_how_to_choose(gpudeck, home):
    assert "--colon port" in gpudeck("hosts", "import", home.write("list", "ws01:4")).out


def test_from_ones_own_ssh_config_only_names_are_taken(gpudeck, home):
    config = Path(os.environ["GPUDECK_SSH_CONFIG"])
    config.write_text("Host ws01\n HostName 127.0.0.1\n")
    gpudeck.json("hosts", "import", config)
    assert home.read("hosts.toml").strip() == "[hosts.ws01]"


def test_export(gpudeck, home):
    home.hosts("ws02", ws01={"address": "10.0.0.1", "slots": 4, "note": "=1+1", "python": "@x"})
    assert gpudeck("hosts", "export", "--format", "hostfile").out == "ws02\n10.0.0.1 slots=4\n"
    gpudeck("hosts", "export", "ws01", "-o", home.path / "out.csv")
    (row,) = csv.DictReader((home.path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["name"], row["note"], row["python"]) == ("ws01", "'=1+1", "'@x")
    assert gpudeck.json("hosts", "import", home.path / "out.csv")["unchanged"] == ["ws01"]
