"""A lab of twelve hosts on the smallest screen: the table, the grid and a host's panel."""

import pytest
from PySide6.QtWidgets import QLabel

from gpudeck.checks.engines_in_use import uses_ps_lite
from gpudeck.gui import marks
from gpudeck.gui.fleet.host_row import COLUMNS, host_cells
from gpudeck.gui.health.availability_list import AvailabilityList
from gpudeck.gui.widgets.dialogs import Dialog
from gpudeck.gui.widgets.finding import EvidenceSize, FindingView
from gpudeck.gui.widgets.text import ElidedLabel
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.incident import IncidentReview
from gpudeck.services.health.evaluation import Health
from tests.builders import fleet_of, node, online, reading

COMMAND = "python /data/" + "long" * 40 + "/train.py --lr 0.1"
TRAINING = {
    "pid": 7,
    "user": "carol",
    "command": COMMAND,
    "memory_mib": 10240,
    "container": {"engine": "docker", "id": "ab" * 32, "name": "train"},
}


def host(number):
    busy = {"processes": [TRAINING], "memory_used_mib": 10240, "memory_total_mib": 24576}
    gpus = [busy | {"utilization_pct": 90}, busy | {"utilization_pct": 70}, {}]
    disks = [
        {"mount": "/", "total_gib": 100, "free_gib": 90},
        {"mount": "/data", "total_gib": 1000, "free_gib": 300},
    ]
    system = {"cpu_pct": 12, "memory_used_mib": 8192, "memory_total_mib": 65536, "disks": disks}
    return online(reading(node(f"ws{number}", gpus=gpus), **system))


def finding(severity=Severity.WARNING, **keys):
    texts = {"title": "Title", "message": "Message", "fix": "Fix"} | keys
    return Finding(code="x", cause=Cause.UNKNOWN, severity=severity, hosts=("a_s",), **texts)


@pytest.fixture
def user(open_window, monkeypatch):
    fleet = fleet_of(map(host, range(12, 0, -1)))
    monkeypatch.setattr(Health, "evaluate", lambda self: fleet)
    user = open_window()
    user.window.resize(1280, 720)
    user.wait(lambda: user.window.fleet.table.rect_of("ws12").isValid())
    return user


def test_twelve_hosts_fit_in_the_table_and_fill_the_grid(user):
    table, grid = user.window.fleet.table, user.window.fleet.grid
    assert [each.status.name for each in table.items] == [f"ws{n}" for n in range(1, 13)]
    assert table.rect_of("ws12").bottom() < table.viewport().height()
    assert list(table.spans) == list(COLUMNS)
    assert {column.title: cell.words for column, cell in host_cells(table.items[0]).items()} == {
        "Host": "ws1",
        "GPUs": "3 × RTX 4090",
        "Load": "80%",
        "Memory, GB": "20/48",
        "Owners": "carol (train)",
        "CPU": "12%",
        "RAM, GB": "8/64",
        "Disk free": "300 GB",
        "State": "Healthy",
    }
    user.click("Grid")
    user.wait(lambda: 0 < grid.viewport().height() - grid.rect_of("ws12").bottom() < 10)
    assert grid.is_roomy
    user.window.resize(1440, 900)
    user.wait(lambda: grid.width() > 1200 and grid.width() - grid.rect_of("ws12").right() < 30)


def test_a_panel_begins_with_whole_commands_and_lists_a_process_once(user):
    user.pick(user.window.fleet.table, "ws3")
    detail = user.window.fleet.detail
    (entry,) = detail.processes.entries
    assert entry.figures.text() == "GPU 0, 1 · 20.0 GB · PID 7"
    assert (entry.owner.text(), entry.command.text()) == ("carol (train)", COMMAND)
    metrics = entry.command.fontMetrics()
    needed = metrics.horizontalAdvance(COMMAND) * metrics.height()
    user.wait(lambda: entry.command.width() * entry.command.height() >= needed)
    user.wait(lambda: detail.processes.y() < detail.history.y())
    assert user.buttons("Ask the owner…", entry)


def test_beside_a_panel_the_counts_stay_whole_and_the_focus_stays_on_the_page(user):
    page = user.window.fleet
    user.pick(page.table, "ws3")
    words = [each for each in page.toolbar.findChildren(ElidedLabel) if each.isVisible()]
    user.wait(lambda: page.toolbar.width() < 800)
    assert words and all(each.width() >= each.sizeHint().width() for each in words)
    page.table.setFocus()
    user.click("Cards")
    assert user.window.focusWidget() is user.window.pages


def test_other_pages_sort_hosts_naturally_too(user):
    user.click("Network")
    box = user.window.network.map.host
    assert [box.itemText(n) for n in range(box.count())] == [f"ws{n}" for n in range(1, 13)]
    rows = AvailabilityList()
    rows.show_review(IncidentReview(0, 1, (), (), dict.fromkeys(["ws10", "ws2"]), {}))
    assert list(rows.items) == ["ws2", "ws10"]


def test_a_dialog_that_grows_stays_on_the_screen(qtbot):
    body = QLabel()
    dialog = Dialog(None, "Title", body, [])
    qtbot.addWidget(dialog)
    dialog.show()
    screen = dialog.screen().availableGeometry()
    dialog.move(screen.center() - dialog.rect().center())
    body.setFixedSize(screen.width() - 100, screen.height() - 200)
    qtbot.waitUntil(lambda: dialog.height() > body.height())
    qtbot.waitUntil(lambda: screen.contains(dialog.frameGeometry()))


def test_a_finding_shows_commands_as_code_and_evidence_in_words(qtbot):
    evidence = {"free_gib": 3, "a_s": "up", "NCCL_DEBUG": True, "by_rank": {0: [1, 2]}}
    message = "undefined reference to `a' in `<b>'"
    shown = finding(message=message, fix="Run `df -h` in `/data`.", evidence=evidence)
    view = FindingView(shown, EvidenceSize.LINE)
    qtbot.addWidget(view)
    assert {label.text() for label in view.findChildren(QLabel)} - {""} == {
        "Title",
        message,
        "free: 3 GiB · a_s: up · NCCL_DEBUG: yes · by rank: 0: 1, 2",
        "Run df -h in /data.",
        "df -h",
    }


def test_a_count_of_problems_is_red_only_with_an_error():
    assert marks.problems_mark([finding()]) is marks.WARNING
    assert marks.problems_mark([finding(), finding(Severity.ERROR)]) is marks.ERROR


@pytest.mark.parametrize(("script", "is_used"), [("train_mxnet.py", True), ("train.py", False)])
def test_a_job_started_by_hand_shows_that_ps_lite_is_used(script, is_used):
    running = node(gpus=[{"processes": [{"pid": 7, "command": f"python {script}"}]}])
    assert uses_ps_lite([None], [running]) is is_used
