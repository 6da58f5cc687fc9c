"""A painted list from which one item is chosen, by a key that survives reordering."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from PySide6.QtCore import QEvent, QItemSelectionModel, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import (
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import Action, pop_up_menu
from gpudeck.gui.widgets.list_model import Index, ListModel
from gpudeck.gui.widgets.painting import draw_box
from gpudeck.gui.widgets.text import tooltip

T = TypeVar("T")


class Picker(QListView, Generic[T]):
    """A painted list. A click only emits `picked`; the owner selects with `show_current`.

    A subclass says how an item looks with `item_size` and `paint_item`.
    """

    picked = Signal(str)

    def __init__(self, key: Callable[[T], str]) -> None:
        super().__init__()
        self.menu_for: Callable[[str], Sequence[tuple[str, Action | None]]] = lambda key: ()
        self._key = key
        self._is_tabbed_to = False
        self._current: str | None = None
        self._model = ListModel(self, key)
        self._sizes: list[QSize] = []
        self.setModel(self._model)
        self.setItemDelegate(_PickerDelegate(self))
        self.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setAutoScroll(False)
        self.setMouseTracking(True)
        # A bar that only keeps its room is disabled, and the style sheet then leaves it blank.
        bar = self.verticalScrollBar()
        bar.setEnabled(False)
        bar.rangeChanged.connect(self._enable_scroll_bar)

    @property
    def items(self) -> Sequence[T]:
        return self._model.items

    def item_size(self, position: int) -> QSize:
        raise NotImplementedError

    def paint_item(
        self, painter: QPainter, rect: QRect, position: int, current: bool, hovered: bool
    ) -> None:
        raise NotImplementedError

    def item_tooltip(self, item: T) -> str:
        return ""

    def show_items(self, items: Sequence[T]) -> None:
        self._model.replace(items)
        sizes = self._sizes
        self._sizes = [self.item_size(n) for n in range(len(items))]
        if sizes != self._sizes:
            self.scheduleDelayedItemsLayout()
        self.viewport().update()

    def show_current(self, key: str | None) -> None:
        self._current = key
        if (index := self._index_of(key)).isValid():
            self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.scrollTo(index)
        self.viewport().update()

    def is_current(self, position: int) -> bool:
        return self._key(self.items[position]) == self._current

    def rect_of(self, key: str) -> QRect:
        return self.visualRect(self._index_of(key))

    def key_at(self, point: QPoint) -> str | None:
        index = self.indexAt(point)
        return self._key(self.items[index.row()]) if index.isValid() else None

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.viewport().update()
        self._is_tabbed_to = event.reason() in (
            Qt.FocusReason.TabFocusReason,
            Qt.FocusReason.BacktabFocusReason,
        )

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.paint_focus()

    def paint_focus(self) -> None:
        if self._is_tabbed_to and self.hasFocus():
            with QPainter(self.viewport()) as painter:
                nothing = QColor(Qt.GlobalColor.transparent)
                draw_box(painter, self.viewport().rect(), nothing, outline=theme.color(Tone.ACCENT))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and (
            key := self.key_at(event.position().toPoint())
        ):
            self.picked.emit(key)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex()
        super().keyPressEvent(event)
        now = self.currentIndex()
        if now.isValid() and (
            now != before or event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Space)
        ):
            self.picked.emit(self._key(self.items[now.row()]))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            QToolTip.showText(
                event.globalPos(), tooltip(self.item_tooltip(self.items[index.row()])), self
            )
            return True
        return super().viewportEvent(event)

    def _enable_scroll_bar(self, least: int, most: int) -> None:
        self.verticalScrollBar().setEnabled(most > least)

    def _index_of(self, key: str | None) -> Index:
        keys = [self._key(item) for item in self.items]
        return self._model.index(keys.index(key) if key in keys else -1)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        point = self.visualRect(self.currentIndex()).center() if by_key else event.pos()
        if (key := self.key_at(point)) and (entries := self.menu_for(key)):
            pop_up_menu(self.viewport(), point, entries)


class _PickerDelegate(QStyledItemDelegate, Generic[T]):
    def __init__(self, view: Picker[T]) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.item_size(index.row())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        position = index.row()
        hovered = bool(option.state & QStyle.StateFlag.State_MouseOver)
        painter.save()
        self._view.paint_item(
            painter, option.rect, position, self._view.is_current(position), hovered
        )
        painter.restore()
