"""The grid view of the fleet: a small tile for each host, with a cell for each GPU."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QCursor, QPainter, QPaintEvent, QPixmap, QResizeEvent

from gpudeck.gui import marks, theme
from gpudeck.gui.fleet.describe import gpu_models, host_tooltip, owners_line, state_mark
from gpudeck.gui.fleet.grid_cells import (
    FEWEST_CELLS,
    MAX_IN_SIGHT,
    CellBox,
    Cells,
    cell_boxes,
    cells_in_a_row,
)
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets import painting
from gpudeck.gui.widgets.picker import Picker
from gpudeck.model.sample import GpuUse
from gpudeck.model.wording import counted
from gpudeck.services import HostHealth

SMALLEST_TILE = QSize(96, 26)
LARGEST_TILE = QSize(480, 180)
# From this size on, a tile is a box that also has the GPU model, the owners and the state.
ROOMY_TILE = QSize(150, 96)
BEST_ASPECT = 2
HEADING = 24
NAME = 14
LINE = 18


class Heading(NamedTuple):
    title: str
    hosts: Sequence[HostHealth]


class GridView(Picker[HostHealth | Heading]):
    def __init__(self) -> None:
        super().__init__(lambda item: "" if isinstance(item, Heading) else item.status.name)
        self._tile = SMALLEST_TILE
        self.is_roomy = False
        self._cells = Cells()
        self._sections: Mapping[str, Sequence[HostHealth]] = {}
        self._max_gpus = FEWEST_CELLS
        self._width = 1
        self._in_sight: dict[int, QRect] | None = None
        self.setAccessibleName("Hosts, as a grid")
        self.setFlow(Picker.Flow.LeftToRight)
        self.setWrapping(True)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def show_sections(self, sections: Mapping[str, Sequence[HostHealth]]) -> None:
        self._sections = sections
        items = list[HostHealth | Heading]()
        for title, hosts in sections.items():
            if title:
                items.append(Heading(title, hosts))
            items += hosts
        self._max_gpus = cells_in_a_row(host for hosts in sections.values() for host in hosts)
        self._width = max(1, self.viewport().width() - 2)
        self._tile = self._filling_tile()
        self.is_roomy = self._tile.expandedTo(ROOMY_TILE) == self._tile
        self.show_items(items)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_sections(self._sections)
        super().resizeEvent(event)

    def updateGeometries(self) -> None:
        """Qt calls this after each new layout."""
        self._in_sight = None
        super().updateGeometries()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._in_sight = None
        super().scrollContentsBy(dx, dy)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the tiles directly. A delegate call for each of hundreds would double the time."""
        view = self.viewport()
        damaged = event.rect()
        self._cells = Cells()
        hovered = self.indexAt(view.mapFromGlobal(QCursor.pos())).row() if view.underMouse() else -1
        with QPainter(view) as painter:
            for position, rect in self._tiles_in_sight().items():
                if rect.intersects(damaged):
                    current = self.is_current(position)
                    self.paint_item(painter, rect, position, current, position == hovered)
            self._cells.paint(painter)
        self.paint_focus()

    def item_size(self, position: int) -> QSize:
        return (
            QSize(self._width, HEADING) if isinstance(self.items[position], Heading) else self._tile
        )

    def item_tooltip(self, item: HostHealth | Heading) -> str:
        return "" if isinstance(item, Heading) else host_tooltip(item)

    def paint_item(
        self, painter: QPainter, rect: QRect, position: int, current: bool, hovered: bool
    ) -> None:
        item = self.items[position]
        if isinstance(item, Heading):
            free = sum(host.uses.count(GpuUse.FREE) for host in item.hosts)
            text = (
                f"{item.title} · {counted(len(item.hosts), 'host')} · {counted(free, 'GPU')} free"
            )
            painting.draw_text(painter, rect.adjusted(3, 4, 0, 0), text, font=theme.font(12, True))
            return
        if self.is_roomy:
            self._paint_roomy(painter, rect.adjusted(0, 0, -8, -8), item, current, hovered)
            return
        if current or hovered:
            painter.fillRect(rect, theme.tint(Tone.ACCENT if current else Tone.MUTED))
        status = item.status
        place = cast(tuple[int, int, int, int], rect.getRect())
        mark = marks.host_mark(status, item.findings)
        if status.gpu_count:
            note = ""
        elif status.online:
            note = "No GPU"
        else:
            note = mark.word
        look = theme.current(), self.devicePixelRatio(), *place[2:]
        painter.drawPixmap(*place[:2], _label(status.name, mark, status.online, note, *look))
        self._cells.add_host(item, _boxes(place, max(self._max_gpus, status.gpu_count)))

    def _tiles_in_sight(self) -> dict[int, QRect]:
        """Return where the visible items are, by their position. Qt is slow to say."""
        self.executeDelayedItemsLayout()
        if self._in_sight is None:
            view = self.viewport().rect()
            rects = (self.visualRect(self._model.index(n)) for n in range(len(self.items)))
            self._in_sight = {n: rect for n, rect in enumerate(rects) if rect.intersects(view)}
        return self._in_sight

    def _paint_roomy(
        self, painter: QPainter, rect: QRect, host: HostHealth, current: bool, hovered: bool
    ) -> None:
        status = host.status
        painting.draw_card(painter, rect, current, hovered)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        padding = min(12, rect.height() // 14)
        inner = rect.adjusted(10, padding, -10, -padding)
        top = QRect(inner.left(), inner.top(), inner.width(), LINE)
        bottom = top.translated(0, inner.height() - LINE)
        tone = Tone.TEXT if status.online else Tone.MUTED
        bold = theme.font(13, bold=True)
        painting.draw_text(painter, top, status.name, tone, bold)
        beside = top.adjusted(painting.text_width(status.name, bold) + 8, 0, 0, 0)
        painting.draw_text(painter, beside, gpu_models(status), Tone.MUTED, align=painting.RIGHT)
        painting.draw_text(painter, bottom.translated(0, -LINE), owners_line(host), tone)
        painting.draw_mark(painter, bottom, state_mark(host))
        gap = padding // 2
        room = (top.x(), top.y() + LINE + gap, top.width(), inner.height() - 3 * LINE - 2 * gap)
        self._cells.add_host(host, cell_boxes(room, max(self._max_gpus, status.gpu_count)))

    def _filling_tile(self) -> QSize:
        """Return the tile with which all hosts fill the view best, or else the smallest."""
        height = self.viewport().height() - 2 - HEADING * sum(map(bool, self._sections))
        most = max(1, self._width // SMALLEST_TILE.width())
        tiles = []
        for columns in range(1, most + 1):
            rows = sum(math.ceil(len(hosts) / columns) for hosts in self._sections.values())
            tile = QSize(self._width // columns, height // max(1, rows)).boundedTo(LARGEST_TILE)
            tiles.append(tile)
        best = max(tiles, key=lambda tile: min(tile.width(), BEST_ASPECT * tile.height()))
        if best.height() < SMALLEST_TILE.height():
            return QSize(self._width // most, SMALLEST_TILE.height())
        return best


def _inside(x: int, y: int, width: int, height: int) -> QRect:
    padding = 3 if height < 40 else 5
    return QRect(x, y, width, height).adjusted(3, padding - 3, -padding - 3, -padding + 1)


@lru_cache(MAX_IN_SIGHT)
def _boxes(tile: tuple[int, int, int, int], count: int) -> list[CellBox]:
    room = _inside(*tile).adjusted(0, NAME, 0, 0)
    return cell_boxes((room.x(), room.y(), room.width(), room.height()), count)


@lru_cache(MAX_IN_SIGHT)
def _label(
    name: str,
    mark: marks.Mark,
    is_online: bool,
    note: str,
    colors: theme.Theme,
    pixel_ratio: float,
    width: int,
    height: int,
) -> QPixmap:
    """Draw a tile without its GPU cells. `colors` is there only as part of the cache key."""
    picture = painting.blank(QSize(width, min(height, 2 * NAME + 4)), pixel_ratio)
    line = _inside(0, 0, width, height)
    line.setHeight(NAME)
    with QPainter(picture) as painter:
        painting.draw_text(painter, line.translated(0, NAME - 2), note, Tone.MUTED, theme.font(11))
        if mark is not marks.HEALTHY:
            corner = line.adjusted(line.width() - painting.ICON, 0, 0, 0)
            painting.draw_icon(painter, corner, mark.icon, mark.tone)
            line.setRight(corner.left() - 1)
        tone = Tone.TEXT if is_online else Tone.MUTED
        painting.draw_text(painter, line, name, tone, theme.font(11))
    return picture
