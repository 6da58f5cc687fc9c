"""The base class of every dialog, and a simple question dialog."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QDialog, QLayout, QPushButton, QWidget

from gpudeck.gui.widgets.controls import button
from gpudeck.gui.widgets.layout import STRETCH, column, row
from gpudeck.gui.widgets.tab_order import order_tabs
from gpudeck.gui.widgets.text import Label


class Dialog(QDialog):
    """A dialog with a title, a body, Cancel, and `answers`: (text, button kind), default last."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        body: QWidget | QLayout,
        answers: Sequence[tuple[str, str]],
        width: int = 460,
        cancel: str = "Cancel",
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.answer: str | None = None
        self.buttons: dict[str, QPushButton] = {"Cancel": button(cancel, self.reject)}
        for text, kind in answers:
            self.buttons[text] = button(text, partial(self._choose, text), kind=kind)
        # Only a primary button can be the default, so Enter never destroys anything.
        text, kind = answers[-1] if answers else ("", "")
        self.buttons[text if kind == "primary" else "Cancel"].setDefault(True)
        buttons = row(STRETCH, *self.buttons.values(), margins=(0, 8, 0, 0))
        layout = column(
            Label(title, 16, bold=True, wrap=True), body, buttons, spacing=12, margins=20
        )
        layout.addStrut(width - 40)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)

    def ask(self) -> str | None:
        """Wait for the user. Return the text of the button, or None for Cancel."""
        accepted = self.exec()
        self.deleteLater()
        return self.answer if accepted else None

    def focusNextPrevChild(self, next: bool) -> bool:
        order_tabs(self)
        return super().focusNextPrevChild(next)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.isVisible():
            QTimer.singleShot(0, self, self._stay_on_screen)

    def _stay_on_screen(self) -> None:
        """A dialog grows down and to the right, which may take its buttons off the screen."""
        screen = self.screen().availableGeometry()
        frame = self.frameGeometry()
        x = min(frame.left(), screen.right() + 1 - frame.width())
        y = min(frame.top(), screen.bottom() + 1 - frame.height())
        if QPoint(x, y) != frame.topLeft():
            self.move(max(x, screen.left()), max(y, screen.top()))

    def _choose(self, text: str) -> None:
        self.answer = text
        self.accept()


def ask(parent: QWidget, title: str, text: str, *answers: tuple[str, str]) -> str | None:
    return Dialog(parent, title, Label(text, wrap=True), answers).ask()
