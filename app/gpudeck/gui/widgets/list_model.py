"""A Qt list model over immutable values."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, Qt

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()


class ListModel(QAbstractListModel, Generic[T]):
    """Holds `items`, which delegates read directly. `text` is for screen readers and search."""

    def __init__(self, parent: QObject, text: Callable[[T], str]) -> None:
        super().__init__(parent)
        self.items: Sequence[T] = ()
        self._text = text

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        return self._text(self.items[index.row()]) if role == Qt.ItemDataRole.DisplayRole else None

    def replace(self, items: Sequence[T]) -> None:
        """Replace the items and keep the scroll position, unlike a reset. The view must repaint."""
        old = len(self.items)
        new = len(items)
        if new < old:
            self.beginRemoveRows(ROOT, new, old - 1)
        elif new > old:
            self.beginInsertRows(ROOT, old, new - 1)
        self.items = items
        if new < old:
            self.endRemoveRows()
        elif new > old:
            self.endInsertRows()
