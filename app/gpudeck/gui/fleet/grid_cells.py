"""The small box that stands for a GPU in the grid, and the grid's legend."""

from collections.abc import Iterable
from functools import lru_cache

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets import painting
from gpudeck.model.sample import GpuUse
from gpudeck.model.split_sample import LOAD
from gpudeck.services import HostHealth

GAP = 2
FEWEST_CELLS = 4
MAX_IN_SIGHT = 700
HELD = "held idle"
WITHHELD = "reserved or drained"
# Each state has its own shape or symbol as well as its colour.
LOOKS: dict[str, tuple[Tone, str]] = {
    GpuUse.FREE: (Tone.OK, ""),
    GpuUse.BUSY: (Tone.ACCENT, ""),
    HELD: (Tone.WARNING, "–"),
    WITHHELD: (Tone.MUTED, "·"),
    GpuUse.FAULTY: (Tone.ERROR, "×"),
    GpuUse.UNKNOWN: (Tone.MUTED, "?"),
}


def cells_in_a_row(hosts: Iterable[HostHealth]) -> int:
    """Return how many cells to make room for, so that those of most hosts have one size."""
    return max(FEWEST_CELLS, min(8, max((host.status.gpu_count for host in hosts), default=0)))


class CellBox:
    """The place of one GPU's cell. It keeps its rectangles, since making one is a slow Qt call."""

    def __init__(self, x: int, y: int, width: int, height: int) -> None:
        self.whole = QRect(x, y, width, height)
        self.outline = QRect(x, y, width - 1, height - 1)
        self._height = height
        self._filled: dict[int, QRect] = {}

    def filled_to(self, load_pct: int) -> QRect:
        empty = self._height * (100 - load_pct) // 100 if load_pct < 100 else 0
        if empty not in self._filled:
            self._filled[empty] = self.whole.adjusted(0, empty, 0, 0)
        return self._filled[empty]


@lru_cache(MAX_IN_SIGHT)
def cell_boxes(room: tuple[int, int, int, int], count: int) -> list[CellBox]:
    x, y, width, height = room
    pitch = max(GAP + 1, (width + GAP) // count)
    return [CellBox(x + n * pitch, y, pitch - GAP, height) for n in range(count)]


class Cells:
    """Collects GPU cells and draws them in batches by colour, since each Qt call is slow."""

    def __init__(self) -> None:
        self._boxes: dict[str, list[CellBox]] = {use: [] for use in LOOKS}
        self._loads: list[QRect] = []

    def add(self, box: CellBox, use: str, load_pct: int) -> None:
        self._boxes[use].append(box)
        if load_pct > 0 and use == GpuUse.BUSY:
            self._loads.append(box.filled_to(load_pct))

    def add_host(self, host: HostHealth, boxes: Iterable[CellBox]) -> None:
        sample = host.status.split
        for place, (box, judged) in enumerate(zip(boxes, host.availability, strict=False)):
            use = WITHHELD if judged.withheld else judged.use
            if sample and host.holds and sample.rest.gpus[place].index in host.holds:
                use = HELD
            self.add(box, use, (sample and sample.gauges[place][LOAD]) or 0)

    def paint(self, painter: QPainter) -> None:
        for use, (tone, sign) in LOOKS.items():
            boxes = self._boxes[use]
            color = theme.color(tone)
            faint = theme.color(tone)
            faint.setAlphaF(0.28)
            if use == GpuUse.FREE:
                _draw(painter, [box.outline for box in boxes], color, filled=False)
            else:
                _draw(painter, [box.whole for box in boxes], faint, filled=True)
            if sign and boxes:
                stamp = _stamp(
                    sign, color, boxes[0].whole.size(), painter.device().devicePixelRatio()
                )
                for box in boxes:
                    painter.drawPixmap(box.whole.topLeft(), stamp)
        _draw(painter, self._loads, theme.color(Tone.ACCENT), filled=True)


def _draw(painter: QPainter, boxes: list[QRect], color: QColor, filled: bool) -> None:
    painter.setPen(Qt.PenStyle.NoPen if filled else color)
    painter.setBrush(color if filled else Qt.BrushStyle.NoBrush)
    if boxes:
        painter.drawRects(boxes)


def _stamp(sign: str, color: QColor, size: QSize, pixel_ratio: float) -> QPixmap:
    stamp = painting.blank(size, pixel_ratio)
    with QPainter(stamp) as painter:
        centred = Qt.AlignmentFlag.AlignCenter
        painting.draw_text(painter, QRect(QPoint(), size), sign, color, theme.font(11), centred)
    return stamp


class GridKey(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(22)

    def paintEvent(self, event: QPaintEvent) -> None:
        x = 3
        cells = Cells()
        font = theme.font(11)
        with QPainter(self) as painter:
            for use in LOOKS:
                word = "busy, filled by its load" if use == GpuUse.BUSY else use
                cells.add(CellBox(x, 3, 12, 13), use, 60)
                painting.draw_text(painter, QRect(x + 17, 0, 200, 19), word, Tone.MUTED, font)
                x += painting.text_width(word, font) + 33
            cells.paint(painter)
