import tomllib

import pytest


def test_a_profile_and_its_environment_from_a_command(home, gpudeck):
    home.hosts("ws01")
    lines = "conda activate lab\nexport HF_TOKEN=hush\ntorchrun --nproc_per_node 2 a.py"
    assert "--host" in gpudeck.error("profiles", "from-command", "p", lines)
    assert "hush" not in gpudeck("profiles", "from-command", "p", lines, "--host", "ws01").out
    saved = tomllib.loads(home.read("profiles/p.toml"))
    assert (saved["environment"], saved["variables"]) == ("p", {"HF_TOKEN": "hush"})
    assert home.read("environments/p.toml").strip() == 'conda = "lab"'
    assert "already" in gpudeck.error("profiles", "from-command", "p", lines, "--host", "ws01")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_variables_from_a_dotenv_file(home, gpudeck, encoding):
    home.write("environments/e.toml", '# mine\nvenv = "~/v"\n')
    text = "# note\r\nexport A=é b # why\r\nB='$5'\r\nC=\"${HOME}/x\\ny\"\r\n"
    gpudeck.json("environments", "import", "e", home.write(".env", text.encode(encoding)))
    assert tomllib.loads(saved := home.read("environments/e.toml"))["variables"] == {
        "A": "é b",
        "B": "$$5",
        "C": "${HOME}/x\ny",
    }
    bad = home.write(".env", "D=1\n\nnot a setting\n")
    assert "line 3" in gpudeck.error("environments", "import", "e", bad)
    assert home.read("environments/e.toml") == saved and saved.startswith("# mine")
