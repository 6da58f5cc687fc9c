"""A run's output, by host."""

import time
from collections.abc import Sequence

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QFontMetricsF, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QFrame,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import ComboBox, icon_button, search_box
from gpudeck.gui.widgets.layout import STRETCH, column, row, rule
from gpudeck.gui.widgets.list_model import Index, ListModel
from gpudeck.gui.widgets.painting import draw_text
from gpudeck.gui.widgets.text import ElidedLabel, Label
from gpudeck.model.run import LogLine

KEPT_LINES = 20_000
LONGEST_SHOWN = 1000


class _Lines(QListView):
    def __init__(self) -> None:
        super().__init__()
        self.lines = ListModel[LogLine](self, LogLine.as_text)
        self.hosts: Sequence[str] = ()
        self.longest = 0
        self.setAccessibleName("Log")
        self.setModel(self.lines)
        self.setItemDelegate(_Delegate(self))
        self.setUniformItemSizes(True)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            rows = sorted(index.row() for index in self.selectedIndexes())
            QApplication.clipboard().setText("\n".join(self.lines.items[n].as_text() for n in rows))
        else:
            super().keyPressEvent(event)


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: _Lines) -> None:
        super().__init__(view)
        self._view, self._font = view, theme.font(12, mono=True)
        self._character = QFontMetricsF(self._font).horizontalAdvance("0")

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(self._text_left() + int(self._character * (self._view.longest + 2)), 20)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line, rect = self._view.lines.items[index.row()], option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, theme.tint(Tone.ACCENT))
        clock = time.strftime("%H:%M:%S", time.localtime(line.time))
        host_color = theme.series_color(self._view.hosts.index(line.host))
        draw_text(painter, rect.adjusted(16, 0, 0, 0), clock, Tone.MUTED, self._font)
        draw_text(
            painter,
            rect.adjusted(16 + int(self._character * 10), 0, 0, 0),
            line.host,
            host_color,
            self._font,
        )
        text = line.text[:LONGEST_SHOWN].expandtabs()
        draw_text(painter, rect.adjusted(self._text_left(), 0, 0, 0), text, Tone.TEXT, self._font)
        painter.restore()

    def _text_left(self) -> int:
        return 16 + int(self._character * (12 + max(map(len, self._view.hosts), default=0)))


class LogView(QFrame):
    """Holds the last `KEPT_LINES` that match. When `narrowed`, its owner fetches them anew."""

    narrowed = Signal()
    save_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.host, self.search, self._view = ComboBox(), search_box("Search log"), _Lines()
        self.host.setFont(theme.font(12))
        self.host.setAccessibleName("Host")
        self.host.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.search.setMaximumWidth(280)
        self._follow = QCheckBox("Follow")
        self._note = ElidedLabel(size=12, tone=Tone.MUTED)
        save = icon_button("tray-arrow-down", "Save the whole log", self.save_requested.emit)
        heading = row(
            *(
                Label("Log", bold=True),
                self.host,
                (self.search, 9),
                self._note,
                STRETCH,
                self._follow,
                save,
            ),
            spacing=10,
            margins=(16, 6, 10, 6),
        )
        self.setLayout(column(heading, rule(), row(self._view, margins=(0, 4, 2, 4)), spacing=0))
        self.host.activated.connect(self.narrowed)
        self.search.textChanged.connect(self.narrowed)
        self._follow.clicked.connect(self._keep_following)
        bar = self._view.verticalScrollBar()
        bar.rangeChanged.connect(self._keep_following)
        bar.actionTriggered.connect(
            lambda: self._follow.setChecked(bar.sliderPosition() == bar.maximum())
        )

    @property
    def lines(self) -> Sequence[LogLine]:
        return self._view.lines.items

    @property
    def chosen_host(self) -> str | None:
        return self.host.currentText() if self.host.currentIndex() > 0 else None

    def start_over(self, hosts: Sequence[str]) -> None:
        self.clear()
        self._view.hosts = hosts
        self.host.clear()
        self.host.addItems(["All hosts", *hosts])

    def clear(self) -> None:
        self._view.longest = 0
        self._view.lines.replace([])
        self._follow.setChecked(True)
        self._note.setText("")

    def append(self, new: Sequence[LogLine]) -> None:
        if not new:
            return
        lines = list(self.lines)
        for line in sorted(new, key=lambda line: line.time):
            if lines and lines[-1].redrawn and lines[-1][1:3] == (line.host, line.process):
                lines.pop()
            lines.append(line)
        widths = (len(line.text[:LONGEST_SHOWN].expandtabs()) for line in new)
        self._view.longest = max(self._view.longest, *widths)
        # Dropping lines from the top would move the text under someone who is reading it.
        kept = KEPT_LINES if self._follow.isChecked() else 5 * KEPT_LINES
        self._view.lines.replace(lines[-kept:])
        self._view.scheduleDelayedItemsLayout()
        self._note.setText(
            f"The last {len(self.lines):,} lines" if len(lines) >= KEPT_LINES else ""
        )

    def _keep_following(self) -> None:
        if self._follow.isChecked():
            bar = self._view.verticalScrollBar()
            bar.setValue(bar.maximum())
