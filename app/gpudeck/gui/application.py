"""Starts Qt, and runs the window until it is closed."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from types import TracebackType

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from gpudeck.gui import theme
from gpudeck.gui.main_window import MainWindow
from gpudeck.services.deck import Deck

log = logging.getLogger(__name__)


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
    application.setWindowIcon(theme.logo())
    theme.apply_theme(application, theme.system_theme())
    return application


def run_window(deck: Deck, badge: str = "", open_demo: Callable[[], None] | None = None) -> int:
    window = MainWindow(deck, badge, open_demo)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        log.error("Unexpected error", exc_info=(kind, error, trace))
        window.bridge.failed.emit(f"Unexpected error: {error!r}. The terminal has the details.")

    sys.excepthook = report
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QApplication.exit())
    window.show()
    try:
        return QApplication.exec()
    finally:
        window.bridge.close()
