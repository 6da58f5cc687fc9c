"""The table of a folder's entries. It paints only the visible rows, so a long one stays quick."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets import painting
from gpudeck.gui.widgets.list_model import ROOT, Index
from gpudeck.gui.widgets.table import ROW_HEIGHT
from gpudeck.gui.widgets.text import tooltip
from gpudeck.model.ordering import natural_key
from gpudeck.model.results import BrowsedEntry
from gpudeck.model.wording import byte_size, moment

TITLES = ("Name", "Size", "Modified")
ICON_ROOM = 24


def _by_name(entry: BrowsedEntry) -> tuple[str, ...]:
    return natural_key(entry.shown)


_ORDERS: tuple[Callable[[BrowsedEntry], Any], ...] = (
    _by_name,
    lambda entry: entry.size,
    lambda entry: entry.modified_us,
)


class _FileModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.entries: Sequence[BrowsedEntry] = ()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(TITLES)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        entry = self.entries[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(entry.label)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        size = byte_size(entry.size) if entry.kind == "file" else ""
        return (entry.label, size, moment(entry.modified_us / 1e6))[index.column()]

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> object:
        answers: dict[int, object] = {
            Qt.ItemDataRole.DisplayRole: TITLES[section % len(TITLES)],
            Qt.ItemDataRole.FontRole: theme.font(11),
            Qt.ItemDataRole.TextAlignmentRole: painting.RIGHT if section else painting.LEFT,
        }
        return answers.get(role)

    def show_entries(self, entries: Sequence[BrowsedEntry]) -> None:
        self.beginResetModel()
        self.entries = entries
        self.endResetModel()


class FileTable(QTableView):
    """Folders come first, and a click on a heading sorts by it."""

    opened = Signal(object)
    up_requested = Signal()
    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._model = _FileModel(self)
        self.setModel(self._model)
        self.setItemDelegate(_FileDelegate(self))
        self.setAccessibleName("Files")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setFixedHeight(ROW_HEIGHT)
        header.setHighlightSections(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 90)
        header.resizeSection(2, 140)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(lambda: self.show_entries(self.entries))
        self.doubleClicked.connect(self._open)
        self.selectionModel().selectionChanged.connect(self.selection_changed)

    @property
    def entries(self) -> Sequence[BrowsedEntry]:
        return self._model.entries

    @property
    def selected(self) -> list[BrowsedEntry]:
        spans = self.selectionModel().selection().toList()
        rows = {row for span in spans for row in range(span.top(), span.bottom() + 1)}
        return [self.entries[row] for row in sorted(rows)]

    def show_entries(self, entries: Sequence[BrowsedEntry]) -> None:
        header = self.horizontalHeader()
        is_descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        ordered = sorted(entries, key=_ORDERS[header.sortIndicatorSection()], reverse=is_descending)
        self._model.show_entries(sorted(ordered, key=lambda entry: not entry.is_folder))
        self.scrollToTop()
        self.selection_changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open(self.currentIndex())
        elif event.key() == Qt.Key.Key_Backspace:
            self.up_requested.emit()
        else:
            super().keyPressEvent(event)

    def _open(self, index: Index) -> None:
        if index.isValid():
            self.opened.emit(self.entries[index.row()])


class _FileDelegate(QStyledItemDelegate):
    def __init__(self, table: FileTable) -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        rect = option.rect.adjusted(4, 0, -4, 0)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, theme.color(Tone.SURFACE))  # Over the style's highlight.
            painter.fillRect(option.rect, theme.tint(Tone.ACCENT))
        if index.column():
            painting.draw_text(painter, rect, index.data(), Tone.MUTED, align=painting.RIGHT)
        else:
            entry = self._table.entries[index.row()]
            other = "link-variant" if entry.kind == "link" else "file-outline"
            icon, tone = ("folder", Tone.ACCENT) if entry.is_folder else (other, Tone.MUTED)
            painting.draw_icon(painter, rect, icon, tone)
            painting.draw_text(painter, rect.adjusted(ICON_ROOM, 0, 0, 0), index.data())
        painter.restore()
