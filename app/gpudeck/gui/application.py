"""Starts Qt, and runs the window until it is closed."""

import gc
import importlib
import linecache
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from PySide6.QtCore import (
    QMessageLogContext,
    QSocketNotifier,
    QTimer,
    QtMsgType,
    qInstallMessageHandler,
)
from PySide6.QtWidgets import QApplication

from gpudeck.gui import theme
from gpudeck.gui.error_reporter import ErrorReporter
from gpudeck.gui.main_window import MainWindow
from gpudeck.services import Deck, pace_threads

IDLE_DELAY_MS = 200
CONNECTING_S = 15.0
PLOTS = "gpudeck.gui.fleet.history_view"


def start_qt(no_display: str) -> QApplication:
    """Create the application. If no display works, print `no_display` and exit with status 2."""
    messages: list[str] = []

    def collect(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            reason = f"\nQt said: {messages[0]}" if messages else ""
            print(f"gpudeck: {no_display}{reason}", file=sys.stderr, flush=True)
            os._exit(2)
        messages.append(message.strip())

    qInstallMessageHandler(collect)
    application = QApplication(["gpudeck"])
    qInstallMessageHandler(None)
    application.setApplicationName("GPU Deck")
    application.setDesktopFileName("gpudeck")
    application.setWindowIcon(theme.logo())
    theme.apply_theme(application, theme.system_theme())
    return application


def run_window(deck: Deck, badge: str = "", open_demo: Callable[[], None] | None = None) -> int:
    window = MainWindow(deck, badge, open_demo)

    def start() -> None:
        window.start()
        _prepare_plots_soon(window)

    pace_threads(deck.catalog)
    try:
        with _exiting_on_signals():
            window.show()
            QApplication.processEvents()
            with ErrorReporter(window.bridge):
                gc.freeze()  # The garbage collector need not scan what has been loaded so far.
                window.bridge.warm_up(then=start)
                return QApplication.exec()
    finally:
        if window.isVisible():  # It was ended by a signal.
            window.window_state.save()
        window.bridge.close()


def _prepare_plots_soon(window: MainWindow) -> None:
    """Import the plots ahead of time, or the first click on a host would freeze the window.

    The hosts connect first, unless they take long.
    """
    bridge = window.bridge
    latest = time.monotonic() + CONNECTING_S

    def import_when_connected() -> None:
        statuses = bridge.deck.monitor.statuses()
        if time.monotonic() < latest and not all(status.settled for status in statuses):
            QTimer.singleShot(IDLE_DELAY_MS, window, import_when_connected)
        else:
            bridge.run(partial(importlib.import_module, PLOTS), lambda _: prepare_panel())

    def prepare_panel() -> None:
        linecache.clearcache()  # PySide has read the source of every module that was imported.
        panel = window.fleet.detail
        QTimer.singleShot(IDLE_DELAY_MS, panel, lambda: panel.history)

    import_when_connected()


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """End Qt's event loop on SIGINT or SIGTERM.

    The byte that a signal writes is never read, so a signal before the loop starts is not lost.
    """
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: QApplication.exit())
        try:
            yield
        finally:
            notifier.setEnabled(False)
            signal.set_wakeup_fd(-1)
