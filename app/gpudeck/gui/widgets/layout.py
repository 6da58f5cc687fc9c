"""Functions that build Qt layouts as nested expressions."""

from typing import Final, Literal, TypeVar

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

STRETCH: Final = "stretch"
Item = QWidget | QLayout | Literal["stretch"] | tuple[QWidget | QLayout, int]
"""An item of a layout. A pair is a widget or layout with its stretch factor."""
Margins = int | tuple[int, int, int, int]
Box = TypeVar("Box", bound=QBoxLayout)


def row(*items: Item, spacing: int = 8, margins: Margins = 0) -> QHBoxLayout:
    return _fill(QHBoxLayout(), items, spacing, margins)


def column(*items: Item, spacing: int = 8, margins: Margins = 0) -> QVBoxLayout:
    return _fill(QVBoxLayout(), items, spacing, margins)


def panel(layout: QLayout, kind: str = "") -> QFrame:
    """Wrap a layout in a frame. `kind` picks its look from the style sheet."""
    frame = QFrame()
    frame.setProperty("kind", kind)
    frame.setLayout(layout)
    return frame


def page_header(*items: Item) -> QFrame:
    header = panel(row(*items, spacing=10, margins=(16, 0, 16, 0)), "header")
    header.setFixedHeight(56)
    return header


def rule(vertical: bool = False) -> QFrame:
    line = panel(row(), "rule")
    if vertical:
        line.setFixedWidth(1)
    else:
        line.setFixedHeight(1)
    return line


def scrolling(layout: QLayout) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(panel(layout))
    return area


def scroll_to(area: QScrollArea, widget: QWidget) -> None:
    """Scroll as little as shows the whole widget, or its top if it is too tall."""
    top = widget.mapTo(area.widget() or area, QPoint()).y()
    area.ensureVisible(0, top + widget.height(), 0, 8)
    area.ensureVisible(0, top, 0, 8)


def clear(layout: QLayout) -> None:
    """Delete a layout's widgets."""
    while item := layout.takeAt(0):
        if widget := item.widget():
            discard(widget)


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Change a property that the style sheet selects by."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def _fill(box: Box, items: tuple[Item, ...], spacing: int, margins: Margins) -> Box:
    box.setSpacing(spacing)
    box.setContentsMargins(*((margins,) * 4 if isinstance(margins, int) else margins))
    for item in items:
        content, share = item if isinstance(item, tuple) else (item, 0)
        if isinstance(content, QWidget):
            box.addWidget(content, share)
        elif isinstance(content, QLayout):
            box.addLayout(content, share)
        else:
            box.addStretch(1)
    return box
