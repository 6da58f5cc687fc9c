"""The frame: its theme, memory, menus, progress, and use without a mouse or eyes."""

import itertools
import threading
from itertools import pairwise

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QScrollArea,
    QScrollBar,
    QWidget,
)

from gpudeck.demo.lab import simulated_lab
from gpudeck.gui import theme
from gpudeck.gui.bridge import BackgroundTask
from gpudeck.gui.poller import Poller
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.table import Column, Table
from gpudeck.model.validation import FieldError, Invalid


def background(user):
    return user.window.grab().toImage().pixelColor(900, 120).name().upper()


def icon_of(user):
    return user.buttons("Import a list")[0].icon().cacheKey()


def test_the_theme_follows_the_system_and_the_settings_at_once(open_window, monkeypatch):
    user = open_window()
    dark = icon_of(user)
    assert background(user) == theme.DARK.colors[Tone.BACKGROUND]
    monkeypatch.setattr(theme, "system_theme", lambda: theme.LIGHT)  # Offscreen has no scheme.
    QApplication.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Light)
    assert background(user) == theme.LIGHT.colors[Tone.BACKGROUND]
    assert dark != icon_of(user) == theme.icon("tray-arrow-down").cacheKey()
    user.expect("Settings", "Save", theme="Dark")
    user.click("Settings")
    user.wait(lambda: icon_of(user) == dark)


def test_size_page_and_arrangement_are_remembered(home, open_window):
    home.hosts(a={"maintenance": True})
    user = open_window()
    user.click("Grid")
    user.choose("Sort, and divide into sections", "Hottest first")
    user.click("Usage")
    user.window.close()
    window = open_window().window
    assert window.navigation.title == "Usage"
    assert (window.fleet.look.index, window.fleet.toolbar.order) == (1, "Hottest first")
    window.resize(1100, 650)
    window.memory.save()
    window.resize(1300, 700)
    window.memory.restore_frame()
    assert window.height() == 650


def test_a_spoilt_memory_leaves_the_defaults(home, open_window):
    home.write("window.ini", b"[General]\npage=@Variant(\xff\ngeometry=7\n[fleet]\norder=a,b\n")
    assert open_window().window.navigation.title == "Fleet"


def test_shortcuts(home, open_window):
    home.hosts(a={"maintenance": True})
    user = open_window()
    user.press("Ctrl+2")
    assert user.window.health.isVisible()
    user.press("Ctrl+1")
    user.press("Ctrl+F")
    assert QApplication.focusWidget() is user.window.fleet.toolbar.search
    for keys, title, way_out in (
        ("Ctrl+N", "Add a host", "Cancel"),
        ("Ctrl+I", "Import hosts", "Cancel"),
        ("Ctrl+G", "Find free GPUs", "Close"),
        ("Ctrl+O", "Explain a log", "Close"),
        ("Ctrl+,", "Settings", "Cancel"),
        ("F1", "Terms", "Close"),
        ("Ctrl+Shift+N", "New profile", "Cancel"),
    ):
        user.expect(title, way_out)
        user.press(keys)
        user.wait_for_dialogs()


def test_long_work_shows_and_can_be_cancelled(open_window):
    user, task, heard = open_window(), BackgroundTask("Counting"), []
    over = threading.Event()
    user.window.bridge.run(over.wait, heard.append, lambda: heard.append("ended"), task)
    user.see("Counting…")
    user.click("Cancel")
    assert task.cancelled.is_set() and "Counting…" not in user.text()
    over.set()
    user.deck.tasks.close()
    QApplication.processEvents()
    assert heard == ["ended"]


def test_work_that_fails_after_cancel_shows_no_error(open_window):
    def fail():
        task.cancelled.wait()
        raise Invalid([FieldError((), "Too late.")])

    user, task, heard = open_window(), BackgroundTask("Counting"), []
    user.window.bridge.failed.connect(heard.append)
    user.window.bridge.run(fail, task=task)
    user.click("Cancel")
    user.deck.tasks.close()
    QApplication.processEvents()
    assert heard == []


def test_a_table_is_copied_as_text_that_no_spreadsheet_runs(qtbot):
    qtbot.addWidget(table := Table([Column("Owner"), Column("MTU")]))
    table.show_rows([("=1+1", "1500")])
    qtbot.keyClick(table, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text() == "Owner\tMTU\n'=1+1\t1500"
    assert "largest packet" in table.horizontalHeaderItem(1).toolTip()


def tab_stops(window):
    stops, widget = [], window.nextInFocusChain()
    while widget is not window:
        takes_tab = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
        stops += [widget] * bool(takes_tab and widget.isVisible() and widget.isEnabled())
        widget = widget.nextInFocusChain()
    return stops


def name_of(widget: QWidget):
    if isinstance(widget.parent(), QComboBox):
        return name_of(widget.parent())
    return widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text())


def is_clipped(area):
    can_scroll = area.horizontalScrollBarPolicy() != Qt.ScrollBarPolicy.ScrollBarAlwaysOff
    return not can_scroll and area.widget().width() > area.viewport().width()


def corner(widget):
    return widget.mapTo(widget.window(), widget.rect().topLeft())


@pytest.mark.timeout(240)
def test_pages_fit_controls_have_names_and_tab_never_goes_back(open_window):
    user = open_window(simulated_lab)
    window = user.window
    window.resize(1280, 720)
    user.click("Cards")
    user.wait_for_host("ws03")
    user.pick(window.fleet.cards, "ws03")
    user.click("Profiles")
    window.profiles.play("softmax")
    user.wait(lambda: window.jobs.view.figures.rates)
    faults = []
    for title in window.navigation.titles:
        user.click(title)
        user.press("Tab")
        stops = [each for each in tab_stops(window) if not isinstance(each, QScrollBar)]
        areas = (each for each in window.findChildren(QScrollArea) if each.isVisible())
        faults += [(title, "clipped", a.widget().width()) for a in areas if is_clipped(a)]
        assert window.size().toTuple() == (1280, 720), title
        faults += [(title, each) for each in stops if not name_of(each)]
        faults += [
            (title, name_of(a), name_of(b))
            for a, b in pairwise(stops)
            if corner(b).x() < corner(a).x() + 8 and corner(b).y() < corner(a).y() + 8
        ]
    assert not faults, "\n".join(map(str, faults))


def test_asking_again_during_a_read_is_not_dropped(open_window):
    user, answers, numbers = open_window(), [], itertools.count()
    poller = Poller(user.window.bridge, lambda _: next(numbers), answers.append, print)
    poller.want("question", 600)
    poller.expire()
    poller.want("question", 600)
    user.wait(lambda: answers == [0, 1])
