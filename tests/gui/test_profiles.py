import subprocess
import sys
import threading
import tomllib

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QTextEdit

from gpudeck.gui.marks import host_mark
from gpudeck.launchers import LAUNCHERS
from gpudeck.services import Goal
from tests.gui.user import cells
from tests.lab import Gpu, GpuProcess, Scenario, tools


@pytest.fixture
def user(lab, home, open_window):
    for name in ("ws01", "ws02"):
        lab.add_loopback_host(name)
    home.hosts("ws01", "ws02")
    home.write("profiles/a.toml", '# Why\nhosts = ["ws01", "ws02"]\ncommand = "true"\n')
    home.profile("b", hosts=["ws01"], command="false")
    user = open_window()
    user.wait_for_host("ws01"), user.wait_for_host("ws02")
    user.click("Profiles")
    return user


@pytest.fixture
def tab(user):
    return user.window.profiles.launch


def saved(home, name="profiles/a"):
    return tomllib.loads(home.read(f"{name}.toml"))


def shown(form):
    return {key for key, field in form.fields.items() if field.isVisible()}


def test_the_form_folds_what_is_not_set_and_the_preview_folds_the_wrapper(user, tab, home):
    main = {"command", "hosts", "gpus", "environment", "workdir"}
    assert shown(tab.form) == main and "Stopping it" not in user.text()
    user.fill(tab.form, max_time="soon", launcher="torchrun · " + LAUNCHERS["torchrun"].summary)
    assert {"rendezvous", "retries"} <= shown(tab.form) and "slurm" not in shown(tab.form)
    user.click("Fewer settings")
    assert shown(tab.form) == main | {"launcher", "max_time"} and "Stopping it" in user.text()
    user.fill(tab.form, max_time="1h", command="python a.py")

    def commands():
        return [box.toPlainText() for box in tab.preview.findChildren(QTextEdit) if box.isVisible()]

    user.wait(lambda: len(commands()) == 2)
    assert all(text.endswith("--no_python -- python a.py") for text in commands())
    tab.editor.change({("before",): "echo 'a b'", ("after",): "echo done"})
    steps = "# Run first:\necho 'a b'\n# The job:\n"
    user.wait(lambda: commands() and steps in commands()[0])
    assert commands()[0].endswith("-- python a.py\n# After it succeeds:\necho done")
    assert "sh -c" not in commands()[0]
    user.click("Show wrapper")
    user.wait(lambda: commands() == [block.text for block in tab.preview.blocks])
    assert "sh -c 'log=" in commands()[0]

    user.click("Remove ws02")
    menu = tab.form.hosts.add_button.menu()
    menu.aboutToShow.emit()
    ws02 = user.window.bridge.fleet.hosts["ws02"]
    state = host_mark(ws02.status, ws02.findings).word
    assert [each.text() for each in menu.actions()] == [f"ws02\t2 of 2 GPUs free · {state}"]


def test_no_python_on_two_hosts_is_one_card_that_offers_a_venv(user, tab, lab, home):
    for host in lab.hosts.values():
        venv = host.home / "vision/.venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (lab.hosts["ws02"].home / "old").symlink_to(venv)
    home.environment("vision", variables={"PATH": "/nowhere"})
    keys = {"hosts": ["ws01", "ws02"], "command": "python -V", "environment": "vision"}
    home.profile("a", **keys)
    user.wait(lambda: tab.form.command.text() == "python -V")
    user.click("Check")
    user.see("Fix 1 error to launch")
    (card,) = tab.preflight.finding_views
    assert card.finding.hosts == ("ws01", "ws02")
    assert "The same on ws02." in user.text(tab.preflight)
    user.click("Use ~/vision/.venv")
    user.wait(lambda: (report := tab.control.report()) and report.passed)
    assert saved(home, "environments/vision-2") == {"venv": "~/vision/.venv"}
    user.fill(tab.form, environment="~/old · only on ws02")
    assert (tab.editor.value.environment, saved(home, "environments/old")) == (
        "old",
        {"venv": "~/old"},
    )


def test_a_new_profile_has_five_fields_keeps_the_cursor_and_shows_each_error(user, tab):
    user.expect("New profile", "Create")
    tab.create()
    assert shown(tab.form) == {"command", "hosts", "gpus", "environment", "workdir"}
    user.see("One process, for torchrun")
    QTest.keyClicks(tab.form.command.input, "python3 ")
    tab.editor.change({("interface",): "absent0"})  # As when an environment has been found.
    QTest.keyClicks(tab.form.command.input, "absent.py")
    assert tab.form.command.text() == "python3 absent.py"

    user.window.resize(1264, 664)
    user.click("Check")
    user.see(" errors to launch")
    cards = tab.preflight.finding_views
    assert {"interface-absent", "script-missing"} <= {card.finding.code for card in cards}
    assert all(card.isVisible() for card in cards)
    user.wait(lambda: cards[0].visibleRegion().boundingRect() == cards[0].rect())

    tab.editor.change({("executor",): "slurm", ("slurm", "qos"): "high"})
    assert shown(tab.form.slurm.form) == {"nodes", "time", "partition", "qos"}
    user.wait(lambda: tab.form.slurm.y() > tab.form.workdir.y())
    user.click("More settings")
    assert shown(tab.form.slurm.form) == set(tab.form.slurm.form.fields)


def test_a_mistake_is_shown_at_its_field_and_blocks_saving(user, tab):
    user.fill(tab.form, command="a | b", port="99999")
    assert "needs a shell" in tab.form.fields["command"].error.text()
    assert "1 to 65535" in tab.form.fields["port"].error.text()
    assert not user.buttons("Save")[0].isEnabled() and not user.buttons("Launch")[0].isEnabled()


def test_variables_and_overrides_show_in_the_preview_and_are_saved(user, tab, home):
    user.click("More settings")
    user.click("Add variable")
    row = tab.form.fields["variables"].rows[0]
    user.type(row.name, "NOTE")
    user.type(row.value, "a $(b)")
    user.choose("Add override", "ws02")
    user.fill(tab.form.overrides.forms["ws02"], gpus="[1]")
    first, second = (block.text for block in tab.preview.blocks)
    assert "NOTE='a $(b)'" in first and "CUDA_VISIBLE_DEVICES=0,1 " in first
    assert "CUDA_VISIBLE_DEVICES=1 " in second
    user.click("Save")
    assert saved(home)["variables"] == {"NOTE": "a $(b)"}
    assert saved(home)["host"] == {"ws02": {"gpus": [1]}}
    assert home.read("profiles/a.toml").startswith("# Why")


@pytest.mark.parametrize(
    ("answer", "shown", "command"),
    [("Cancel", "a", "true"), ("Discard", "b", "true"), ("Save", "b", "date")],
)
def test_leaving_unsaved_changes_asks(user, tab, home, answer, shown, command):
    user.fill(tab.form, command="date")
    user.expect("Save a?", answer)
    user.pick(tab.view.list, "b")
    assert (tab.editor.name, saved(home)["command"]) == (shown, command)


def test_closing_the_window_on_unsaved_changes_asks(user, tab):
    user.fill(tab.form, command="date")
    user.expect("Save a?", "Cancel")
    assert not user.window.close()


def test_duplicate_and_delete(user, tab, home):
    user.expect("Duplicate a", "Duplicate", name="c")
    user.choose("More", "Duplicate…")
    assert (tab.editor.name, home.read("profiles/c.toml")) == ("c", home.read("profiles/a.toml"))
    user.expect("Delete c?", "Delete")
    user.choose("More", "Delete…")
    assert [row.key for row in tab.view.list.items] == ["a", "b"]


def test_outside_edits_are_taken_up_and_a_broken_file_costs_only_itself(user, tab, home):
    home.profile("a", hosts=["ws01"], command="uptime")
    broken = home.write("profiles/b.toml", 'hosts = ["ws01"]\ncomand = "x"\n').read_text()
    user.wait(lambda: tab.form.fields["command"].text() == "uptime")
    user.pick(tab.view.list, "b")
    user.see("line 2, comand: Unknown key. Did you mean 'command'?")
    assert home.read("profiles/b.toml") == broken


def test_an_environment_is_made_with_an_override(user, home):
    user.window.profiles.tab_bar.setCurrentIndex(1)
    tab = user.window.profiles.environments
    user.expect("New environment", "Create", name="e")
    user.click("New environment", tab.view)
    user.fill(tab.form, venv="~/v")
    user.choose("Add override", "ws02")
    user.fill(tab.form.overrides.forms["ws02"], conda="lab")
    assert [block.text for block in tab.preview.blocks] == [
        ". ~/v/bin/activate",
        "conda activate lab",
    ]
    user.click("Save")
    assert saved(home, "environments/e") == {"venv": "~/v", "host": {"ws02": {"conda": "lab"}}}


def test_an_error_blocks_until_the_user_insists(user, tab, lab):
    lab.hosts["ws02"].set_scenario(Scenario(gpus=(Gpu(processes=(GpuProcess(1, 100),)),)))
    user.click("Check")
    user.wait(lambda: user.buttons("Start when free…") and user.buttons("Launch anyway…"))
    assert not user.buttons("Launch", user.window.profiles.launch.buttons)
    assert ["GPUs", "Needs 2, has 2 free", "Needs 1, has 0 free"] in cells(tab.preflight.grid)
    assert user.deck.jobs.all() == []
    user.expect("Launch in spite of errors?", "Launch anyway")
    user.click("Launch anyway…")
    user.wait(lambda: user.window.jobs.state.text() == "Succeeded")


def test_an_error_that_a_variable_causes_is_shown_at_that_variable(user, tab):
    tab.editor.change({("launcher",): "env", ("variables", "MASTER_PORT"): "22"})
    user.see("MASTER_PORT: ws01: 22 is not allowed", tab.form.fields["variables"])
    assert "not allowed" not in user.text(tab.form.fields["port"])
    tab.editor.change({("variables", "MASTER_PORT"): None, ("port",): 22})
    user.see("ws01: 22 is not allowed", tab.form.fields["port"])


def test_nothing_is_launched_that_the_form_did_not_show(user, tab, home):
    user.fill(tab.form, port="23456")
    home.write("profiles/a.toml", 'hosts = ["ws01", "ws02"]\ncommand = "echo unseen"\n')
    user.click("Launch")
    user.see("changed outside this window")
    assert (tab.form.fields["command"].text(), tab.control.is_checking) == ("echo unseen", False)


def test_a_launch_goes_on_when_another_profile_is_opened(user, tab):
    user.click("Launch")
    user.pick(tab.view.list, "b")
    user.wait(
        lambda: [(run.profile, run.finished) for run in user.deck.jobs.known] == [("a", True)]
    )


@pytest.mark.parametrize("turns_away", [True, False], ids=["other-profile", "edited"])
def test_a_start_that_fails_is_reported_when_the_form_has_moved_on(
    user, tab, monkeypatch, turns_away
):
    go_on = threading.Event()
    start = user.deck.jobs.start

    def start_slowly(*arguments):
        go_on.wait(30)
        return start(*arguments)

    monkeypatch.setattr(user.deck.jobs, "start", start_slowly)
    user.fill(tab.form, command="no-such-program")
    tab.control.begin(Goal.FORCE)
    user.wait(lambda: tab.control.is_starting)
    if turns_away:
        user.pick(tab.view.list, "b")
        assert not tab.control.is_starting  # So that b can be launched meanwhile.
    else:
        user.fill(tab.form, port="23456")
    go_on.set()
    user.see("a was not launched.")
    assert tab.control.outcomes == ()


def test_a_copy_that_an_edit_cancels_is_reported(user, tab):
    tab.control.begin(Goal.COPY)
    user.fill(tab.form, port="23456")
    user.see("the copy for a was cancelled")


def test_a_pasted_command_becomes_a_profile(user, tab, home):
    def paste(dialog):
        dialog.form.fields["command"].set_text(
            "conda activate lab\nA=1\nmpirun -H ws02:2 python a.py"
        )
        user.see("A is set but never exported", dialog)
        assert dialog.command.text() == "python a.py"
        user.click("Create", dialog)

    user.expect("New profile from a command", paste, name="pasted")
    user.choose("New profile", "New profile from a command…")
    user.see("The plan depends on the first host's MPI")
    user.click("Save")
    assert saved(home, "profiles/pasted") == {
        "copy_skip_ignored": True,
        "launcher": "mpi",
        "hosts": ["ws02"],
        "command": "python a.py",
        "environment": "pasted",
        "gpus": 2,
    }


def test_a_script_with_open_values_is_pasted_and_launched(user, tab, home):
    script = home.write("sweep.sh", 'case $1 in a) printenv;; b) expr "$TEXT" : ".*";; esac')

    def paste(dialog):
        dialog.open_file(script)
        user.see("This is the script's argument $1.", dialog)
        assert not dialog.buttons["Create"].isEnabled()
        user.type(dialog.values.fields["arg1"].input, "b")
        user.see("The parameter TEXT needs a value at launch", dialog)
        user.click("Create", dialog)

    user.expect("New profile from a command", paste)
    user.choose("New profile", "New profile from a command…")
    tab.editor.change({("hosts",): ["ws01"], ("gpus",): 0})
    user.see("It needs a value.")
    assert not tab.launch.isEnabled()
    user.type(tab.values.fields["TEXT"].input, "a b;c")
    user.click("Launch")
    user.wait(lambda: [run for run in user.deck.jobs.all() if run.succeeded])
    (run,) = user.deck.jobs.all()
    assert [line.text for _, line in user.deck.jobs.store.lines(run.id)] == ["5"]
    assert saved(home, "profiles/sweep")["parameters"] == {"TEXT": "???"}


def test_a_forced_run_says_what_it_overrode_and_why_it_failed(user, tab):
    user.fill(tab.form, command="python3 -m nosuch")
    user.click("Launch")
    user.expect("Launch in spite of errors?", "Launch anyway")
    user.click("Launch anyway…")
    user.see("Launched in spite of: nosuch missing")
    user.see("No module named nosuch")


def test_a_remedy_renames_a_variable(user, tab, home):
    home.profile("a", hosts=["ws01"], command="true", variables={"NCCL_DEBUGS": "INFO"})
    user.click("Rename it to NCCL_DEBUG")
    user.click("Save")
    assert saved(home)["variables"] == {"NCCL_DEBUG": "INFO"}


def test_a_remedy_takes_the_job_out_of_a_standalone_wrapper(user, tab, home, tmp_path):
    (tmp_path / "run.sh").write_text("export A=1\ntorchrun --standalone --nproc_per_node 2 a.py")
    keys = {"hosts": ["ws01", "ws02"], "workdir": str(tmp_path), "gpus": 0}
    home.profile("a", command="bash run.sh", **keys)
    user.wait(lambda: tab.form.data()["command"] == "bash run.sh")
    user.click("Check")
    user.click("Use the launcher torchrun")
    user.click("Save")
    changed = {"launcher": "torchrun", "processes": 2, "variables": {"A": "1"}}
    assert saved(home) == keys | changed | {"command": "python a.py"}


def test_a_job_that_falls_silent_after_an_error_says_so(user, tab, monkeypatch):
    monkeypatch.setattr("gpudeck.services.runs.watchdog.QUIET_S", 1)
    user.fill(tab.form, command="sh -c 'echo ValueError: stuck; sleep 100'")
    user.click("Launch")
    user.see("Silent since an error")


def test_a_rehearsal_reports_its_bandwidth(user, tab, lab, home):
    for host in lab.hosts.values():
        (host.home / "a.py").write_text("from mpi4py import MPI\n")
    home.environment("mpi", venv=str(tools.engine("mpi")))
    home.profile(
        "a",
        launcher="mpi",
        hosts=["ws01", "ws02"],
        gpus=0,
        command="python a.py",
        environment="mpi",
    )
    user.see("The plan depends on the first host's MPI")
    user.choose("More ways to try it", "Rehearse an all-reduce")
    user.see("An all-reduce over 2 ranks gave the right sum")


def test_an_environment_takes_what_is_found_on_the_hosts(user, lab, home, monkeypatch):
    for host in lab.hosts.values():
        (host.home / "venvs/torch").mkdir(parents=True)
        (host.home / "venvs/torch/pyvenv.cfg").touch()
    monkeypatch.setattr(
        QFileDialog, "getOpenFileName", lambda *_: (str(home.write(".env", "A=1")), "")
    )
    user.window.profiles.tab_bar.setCurrentIndex(1)
    tab, found = user.window.profiles.environments, ["venv", "~/venvs/torch", "All hosts"]
    user.expect("New environment", "Create", name="e")
    user.click("New environment", tab.view)
    user.wait(lambda: found in cells(tab.found))
    user.see("Click one to use it")
    tab.found.cellClicked.emit(cells(tab.found).index(found), 1)
    user.expect("Import an environment", ["Open a file…", "Import"])
    user.click("Import an env.sh or .env…")
    user.click("Save")
    assert saved(home, "environments/e") == {"venv": "~/venvs/torch", "variables": {"A": "1"}}


def test_a_new_environment_from_pasted_lines(user, home):
    def paste(dialog):
        lines = dialog.form.fields["text"].input
        lines.setPlainText("module load cuda\nexport A='1")
        user.see("Line 2: This is not valid bash", dialog)
        assert not dialog.buttons["Import"].isEnabled()
        lines.setPlainText("module load cuda\n. .venv/bin/activate\nexport A=1 MASTER_ADDR=")
        user.see("as they are blank: MASTER_ADDR", dialog)
        user.click("Import", dialog)

    user.window.profiles.tab_bar.setCurrentIndex(1)
    user.expect("Import an environment", paste, path="vision/env.sh")
    user.expect("New environment", "Create", name="e")
    user.click("Import an env.sh or .env…")
    user.click("Save")
    assert saved(home, "environments/e") == {
        "setup": "module load cuda",
        "venv": "~/vision/.venv",
        "variables": {"A": "1"},
    }
