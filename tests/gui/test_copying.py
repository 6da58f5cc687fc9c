import tomllib

import pytest

from tests.drivers import WAIT
from tests.gui.user import cells
from tests.services.launch.test_copy_safety import backups, write


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "source/go.py", "print('ran')").parent


@pytest.fixture
def there(lab):
    return lab.add_loopback_host("ws01").home / "job"


@pytest.fixture
def user(there, source, home, open_window):
    home.hosts("ws01")
    keys = {"workdir": "~/job", "command": "python3 go.py", "gpus": 0}
    home.profile("p", hosts=["ws01"], copy_from=str(source), **keys)
    user = open_window()
    user.wait_for_host("ws01")
    user.click("Profiles")
    return user


@pytest.fixture
def tab(user):
    return user.window.profiles.launch


def test_a_conflict_in_the_script_is_answered_with_a_button(user, tab, there):
    write(there / "go.py", "print('stale')", age_s=3 * 86400 + 60)
    user.click("Launch")
    user.see("The code differs")
    assert (
        "host: 14 B, 3 days old; source: 12 B" in tab.preflight.finding_views[0].finding.as_text()
    )
    user.click("Replace")
    user.see("1 file to replace")
    assert (there / "go.py").read_text() == "print('stale')"
    user.click("Launch")
    user.wait(user.deck.jobs.all)
    assert ((there / "go.py").read_text(), backups(there)) == ("print('ran')", ["print('stale')"])


def test_each_conflict_gets_its_own_answer(user, tab, there, source):
    names = ("a <b>kept", "b replaced", "c [1], *")
    for name in names:
        write(source / name, "ours")
        write(there / name, "theirs")

    def answer(dialog):
        assert [row[0] for row in cells(dialog.sheet)] == [*names, "go.py"]
        for number in range(3):
            user.follow(dialog.sheet, number, 3 + number)
        user.click("Apply", dialog)

    user.expect("What will be sent", answer)
    user.choose("More ways to try it", "Show what will be sent…")
    user.wait(lambda: tab.editor.is_dirty and user.buttons("Check again"))
    assert not (there / "go.py").exists()
    user.choose("More ways to try it", "Copy the folder now")
    user.wait(lambda: (there / "go.py").exists() and user.buttons("Check again"))
    assert [(there / name).read_text() for name in names] == ["theirs", "ours", "theirs"]
    assert not any(each.is_problem for each in tab.control.report().findings)


def test_the_window_asks_before_it_copies_under_a_live_run(user, there, source, gpudeck):
    write(source / "go.py", WAIT)
    gpudeck.start("p", 1)
    write(source / "go.py", "print('new')")
    user.expect("Copy under a live run?", "Cancel")
    user.click("Launch")
    user.wait_for_dialogs()
    assert (there / "go.py").read_text() == WAIT and len(user.deck.jobs.all()) == 1
    user.expect("Copy under a live run?", "Copy and launch")
    user.click("Launch")
    user.wait(lambda: len(user.deck.jobs.all()) == 2)
    assert (there / "go.py").read_text() == "print('new')"


def test_ignored_files_are_skipped_by_new_profiles_and_on_request(user, tab, source, home):
    write(source / ".venv/pyvenv.cfg", "")
    user.click("Check")
    user.click("Leave them out")
    user.click("Save")
    user.expect("New profile", "Create", name="new")
    user.choose("New profile", "New profile…")
    user.click("Save")
    for name in ("p", "new"):
        assert tomllib.loads(home.read(f"profiles/{name}.toml"))["copy_skip_ignored"] is True
    assert tomllib.loads(home.read("profiles/new.toml"))["gpus"] == 1
