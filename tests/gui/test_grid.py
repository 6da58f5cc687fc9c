import time

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from gpudeck.gui.fleet.grid_view import GridView, Heading
from gpudeck.gui.fleet.page import FleetPage
from gpudeck.services import HostHealth
from gpudeck.services.health.evaluation import Health
from tests.builders import BUSY, fleet_of, interface, node, online


def host(number):
    link = interface("eth0", f"10.0.0.{number}/24")
    gpus = [BUSY] * (number % 9) + [{}] * (8 - number % 9)
    return online(node(f"ws{number}", link, gpus=gpus, driver=f"570.{number % 2}"))


@pytest.fixture
def user(open_window, monkeypatch):
    fleet = fleet_of(map(host, range(200, 0, -1)))
    monkeypatch.setattr(Health, "evaluate", lambda self: fleet)
    user = open_window()
    user.wait(lambda: len(user.window.fleet.grid.items) == 200)
    return user


def names(page: FleetPage):
    return [
        each.title if isinstance(each, Heading) else each.status.name for each in page.grid.items
    ]


def test_1600_gpus_fit_on_the_smallest_screen(user):
    user.window.resize(1280, 720)
    grid = user.window.fleet.grid
    user.wait(lambda: grid.viewport().rect().contains(grid.rect_of("ws200")))
    user.see("200 hosts · 1,600 GPUs")
    user.pick(grid, "ws8")
    assert user.window.fleet.detail.host.status.name == "ws8"
    assert "GPU 7: busy" in grid.item_tooltip(user.window.fleet.detail.host)


def test_the_grid_is_searched_sorted_and_divided(user):
    page, arrange = user.window.fleet, "Sort, and divide into sections"
    user.type(page.toolbar.search, "ws19")
    user.choose(arrange, "By name")
    assert names(page)[:3] == ["ws19", "ws190", "ws191"]
    user.choose(arrange, "Most free first")
    user.choose(arrange, "By driver")
    assert names(page)[:3] == ["570.0", "ws198", "ws190"] and "570.1" in names(page)


@pytest.mark.parametrize("away", ["showMinimized", "hide"])
def test_a_window_that_nobody_sees_paints_nothing(lab, home, open_window, away):
    class Counter(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Paint:
                paints.append(type(watched).__name__)
            return False

    def wait_for_readings():
        seen = time.time()
        user.wait(lambda: user.window.bridge.fleet.hosts["ws01"].status.sampled_at > seen + 1.5)

    lab.add_loopback_host("ws01")
    home.hosts("ws01")
    user, paints, counter = open_window(), [], Counter()
    user.wait_for_host("ws01")
    user.pick(user.window.fleet.cards, "ws01")
    getattr(user.window, away)()
    wait_for_readings()
    QApplication.instance().installEventFilter(counter)
    try:
        wait_for_readings()
        assert paints == []
        user.window.showNormal()
        user.wait(lambda: paints and user.host("ws01").status.age_s < 3)
    finally:
        QApplication.instance().removeEventFilter(counter)


def test_a_scrolled_or_resized_grid_paints_like_a_new_one(qtbot):
    hosts = [HostHealth(online(node(f"ws{number}"))) for number in range(1, 201)]

    def painted(grid, width, scrolled):
        grid.resize(width, 200)
        grid.show()
        grid.show_sections({"": hosts})
        grid.executeDelayedItemsLayout()
        grid.verticalScrollBar().setValue(scrolled)
        assert grid.verticalScrollBar().value() == scrolled
        return grid.viewport().grab().toImage()

    def new_grid():
        qtbot.addWidget(grid := GridView())
        return grid

    used = new_grid()
    for width, scrolled in ((600, 0), (600, 300), (420, 300)):
        assert painted(used, width, scrolled) == painted(new_grid(), width, scrolled)
