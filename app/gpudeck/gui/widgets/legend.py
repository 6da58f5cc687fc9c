"""Which colour is which curve."""

from collections.abc import Sequence

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.painting import draw_box, draw_text, text_width

SWATCH, GAP = 12, 10


class Legend(QWidget):
    """Names in the order of the theme's series, set against the right edge."""

    def __init__(self) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(18)

    def show_names(self, names: Sequence[str]) -> None:
        self._names = names
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        widths = [SWATCH + 4 + text_width(name, theme.font(11)) + GAP for name in self._names]
        x = max(0, self.width() - sum(widths) + GAP)
        with QPainter(self) as painter:
            for index, (name, width) in enumerate(zip(self._names, widths, strict=True)):
                draw_box(painter, QRect(x, 8, SWATCH, 2), theme.series_color(index), 1)
                draw_text(
                    painter, QRect(x + SWATCH + 4, 0, width, 18), name, Tone.MUTED, theme.font(11)
                )
                x += width
