"""Starts Qt, and runs the window until it is closed."""

import gc
import importlib
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import (
    QMessageLogContext,
    QSocketNotifier,
    QTimer,
    QtMsgType,
    qInstallMessageHandler,
)
from PySide6.QtWidgets import QApplication

from gpudeck.gui import theme
from gpudeck.gui.main_window import MainWindow
from gpudeck.gui.mishaps import Mishaps
from gpudeck.services.deck import Deck
from gpudeck.services.process import pace_threads

BETWEEN_CHORES_MS = 200


def start_qt(no_display: str) -> QApplication:
    """Where Qt would abort for want of a working display, say `no_display` and exit with 2."""
    said: list[str] = []

    def collect(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            reason = f"\nQt said: {said[0]}" if said else ""
            print(f"gpudeck: {no_display}{reason}", file=sys.stderr, flush=True)
            os._exit(2)
        said.append(message.strip())

    qInstallMessageHandler(collect)
    application = QApplication(["gpudeck"])
    qInstallMessageHandler(None)
    application.setApplicationName("GPU Deck")
    application.setDesktopFileName("gpudeck")
    application.setWindowIcon(theme.logo())
    theme.apply_theme(application, theme.system_theme())
    return application


def run_window(deck: Deck, badge: str = "", open_demo: Callable[[], None] | None = None) -> int:
    window = MainWindow(deck, badge, open_demo, started=False)

    def start() -> None:
        window.start()
        # Or else the first click on a host would freeze the window for a second.
        window.bridge.run(
            lambda: importlib.import_module("gpudeck.gui.fleet.history_view"),
            lambda _: prepare_panel(),
        )

    def prepare_panel() -> None:
        panel = window.fleet.detail
        QTimer.singleShot(BETWEEN_CHORES_MS, panel, lambda: panel.history)

    pace_threads(deck.catalog)
    try:
        with _exiting_on_signals():
            window.show()
            QApplication.processEvents()
            with Mishaps(window.bridge):
                gc.freeze()  # What has been loaded stays, and need not be looked through again.
                window.bridge.warm_up(then=start)
                return QApplication.exec()
    finally:
        if window.isVisible():  # It was ended by a signal.
            window.memory.save()
        window.bridge.close()


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """The byte that a signal sends is never read, so one that comes before the loop is not lost."""
    heard, told = socket.socketpair()
    with heard, told:
        told.setblocking(False)
        signal.set_wakeup_fd(told.fileno())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        notifier = QSocketNotifier(heard.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: QApplication.exit())
        try:
            yield
        finally:
            notifier.setEnabled(False)
            signal.set_wakeup_fd(-1)
