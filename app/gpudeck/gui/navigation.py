"""The list of pages down the left side."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QStackedWidget, QWidget

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import button
from gpudeck.gui.widgets.layout import STRETCH, column, row
from gpudeck.gui.widgets.text import Label


class NavigationView(QFrame):
    def __init__(self, pages: QStackedWidget) -> None:
        super().__init__()
        self.setProperty("kind", "navigation")
        self.setFixedWidth(176)
        self._pages = pages
        self._entries: dict[QWidget, tuple[QPushButton, Label, str]] = {}
        self._buttons = column(spacing=4)
        logo = QLabel(pixmap=theme.logo().pixmap(QSize(24, 24), self.devicePixelRatio()))
        brand = row(logo, Label("GPU Deck", size=15, bold=True), STRETCH, margins=(8, 8, 0, 16))
        self.setLayout(column(brand, self._buttons, STRETCH, margins=8))

    def add_page(self, page: QWidget, title: str, icon: str) -> None:
        entry = button(f"  {title}", lambda: self.go_to(page), kind="page")
        entry.setCheckable(True)
        entry.setIconSize(QSize(18, 18))
        entry.setShortcut(f"Ctrl+{len(self._entries) + 1}")
        count = Label(size=11, bold=True, tone=Tone.ERROR, kind="count")
        count.setFixedHeight(18)
        count.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        entry.setLayout(row(STRETCH, count, margins=(0, 0, 8, 0)))
        count.hide()
        self._entries[page] = entry, count, icon
        self._buttons.addWidget(entry)
        self._pages.addWidget(page)
        self.go_to(next(iter(self._entries)))

    def go_to(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        for each, (entry, _, icon) in self._entries.items():
            entry.setChecked(each is page)
            entry.setIcon(theme.icon(icon, Tone.ACCENT if each is page else Tone.MUTED))

    def set_count(self, page: QWidget, number: int) -> None:
        count = self._entries[page][1]
        count.setText(str(number))
        count.setVisible(number > 0)
