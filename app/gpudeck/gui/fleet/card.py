"""Paints one host's card."""

from dataclasses import dataclass

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from gpudeck.gui import marks, theme
from gpudeck.gui.fleet.describe import hardware_line, last_seen, sharing_mark, state_mark
from gpudeck.gui.fleet.meters import system_meters
from gpudeck.gui.marks import Mark
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets import painting
from gpudeck.gui.widgets.painting import RIGHT, draw_bar, draw_box, draw_mark, draw_text
from gpudeck.gui.widgets.text import without_backticks
from gpudeck.model.sample import Gpu, GpuUse, NvmlState
from gpudeck.model.wording import gigabytes, reading
from gpudeck.rules.availability import Availability, judge_gpu
from gpudeck.rules.throttling import Throttle, throttle_of
from gpudeck.services import HostHealth

PADDING = 16
ROW = 20
HEAD = 80
OWNER = 84
FEWEST_ROWS = 2
WIDE_ENOUGH_FOR_POWER = 440


def card_height(host: HostHealth) -> int:
    rows = host.status.gpu_count if host.status.split else 0
    return HEAD + ROW * (max(FEWEST_ROWS, rows) + (sharing_mark(host) is not None)) + 12


@dataclass
class HostCard:
    """One host's card. A host that is not online shows its last readings in grey."""

    painter: QPainter
    host: HostHealth
    rect: QRect

    def paint(self, current: bool, hovered: bool) -> None:
        painting.draw_card(self.painter, self.rect, current, hovered)
        status = self.host.status
        self._heading(self._line(12, 24))
        draw_text(self.painter, self._line(38), hardware_line(status), Tone.MUTED)
        if status.sample and status.gpus:
            self._gpus()
        elif status.online:
            self._system()
        else:
            self._explanation()
        if mark := sharing_mark(self.host):
            draw_mark(self.painter, self._line(self.rect.height() - ROW - 10), mark, Tone.TEXT)

    def _line(self, top: int, height: int = ROW) -> QRect:
        return QRect(
            self.rect.left() + PADDING,
            self.rect.top() + top,
            self.rect.width() - 2 * PADDING,
            height,
        )

    def _heading(self, line: QRect) -> None:
        status = self.host.status
        title_font = theme.font(14, bold=True)
        width = min(painting.text_width(status.name, title_font), line.width() // 2)
        draw_text(self.painter, _left(line, width), status.name, self._tone, title_font)
        line.adjust(width + 10, 0, 0, 0)
        mark = marks.host_mark(status, self.host.findings)
        draw_mark(self.painter, line, mark)
        line.adjust(painting.mark_width(mark, theme.font(12)) + 10, 0, 0, 0)
        if status.online and self.host.problems:
            self._chip(line, state_mark(self.host))
        elif not status.online and last_seen(status):
            self._chip(line, Mark("clock-outline", Tone.MUTED, last_seen(status)))
        else:
            groups = " ".join(f"@{group}" for group in status.host.groups)
            draw_text(self.painter, line, groups, Tone.MUTED, align=RIGHT)

    def _chip(self, room: QRect, mark: Mark) -> None:
        font = theme.font(12, bold=True)
        room.setLeft(max(room.left(), room.right() - painting.mark_width(mark, font) - 16))
        draw_box(self.painter, room, theme.tint(mark.tone))
        draw_mark(self.painter, room.adjusted(8, 0, -7, 0), mark, font=font)

    def _gpus(self) -> None:
        live = self.host.status.online
        titles = (
            "GPU",
            "Utilisation",
            "Memory, GB",
            "Temp",
            "Power",
            "Owner" if live else "Last owner",
        )
        for title, cell in zip(titles, _cells(self._line(HEAD - ROW)), strict=True):
            align = RIGHT if title in ("Temp", "Power") else painting.LEFT
            draw_text(self.painter, cell, title, Tone.MUTED, theme.font(11), align)
        for position, (gpu, judged) in enumerate(self.host.judged_gpus):
            self._gpu(self._line(HEAD + ROW * position), gpu, judged)

    def _gpu(self, line: QRect, gpu: Gpu, judged: Availability) -> None:
        painter = self.painter
        status = self.host.status
        index, load, memory, temperature, power, owner = _cells(line)
        draw_text(painter, index, str(gpu.index), Tone.MUTED)
        if gpu.index in self.host.holds:
            holders = ", ".join(self.host.without_desktop(gpu).owners)
            draw_mark(painter, owner, marks.HELD_IDLE.saying(f"{holders} idle"), Tone.TEXT)
        elif judged.withheld:
            draw_mark(painter, owner, marks.WITHHELD[judged.withheld].saying(judged.label))
        elif status.online:
            tone = Tone.TEXT if judged.use is GpuUse.BUSY else None
            draw_mark(painter, owner, marks.GPU_USE[judged.use].saying(judged.label), tone)
        else:
            draw_text(painter, owner, judge_gpu(gpu).label, Tone.MUTED)
        if gpu.error and status.online and status.sample and status.sample.nvml is NvmlState.OK:
            draw_box(painter, line.adjusted(-6, 0, 6, 0), theme.tint(Tone.ERROR), 4)
            draw_mark(
                painter,
                load.united(power),
                marks.ERROR.saying(gpu.error.replace("-", " ").capitalize()),
            )
            return
        tone = self._tone if judged.use is GpuUse.BUSY and not judged.withheld else Tone.MUTED
        used = gpu.memory_used_mib
        total = gpu.memory_total_mib
        busy = None if gpu.utilization_pct is None else gpu.utilization_pct / 100
        self._meter(load, busy, reading(gpu.utilization_pct, "%"), theme.series_color(0), tone)
        full = used / total if used is not None and total else None
        self._meter(memory, full, gigabytes(used, total), theme.color(Tone.MEMORY), tone)
        heat = Tone.WARNING if status.online and throttle_of(gpu) is Throttle.THERMAL else tone
        draw_text(painter, temperature, reading(gpu.temperature_c, "°C"), heat, align=RIGHT)
        draw_text(painter, power, reading(gpu.power_w, " W"), tone, align=RIGHT)

    def _meter(
        self, cell: QRect, fraction: float | None, text: str, fill: QColor, tone: Tone
    ) -> None:
        figure = max(42, painting.text_width(text, theme.font(12)) + 4)
        fill = fill if self.host.status.online else theme.color(Tone.MUTED)
        draw_bar(self.painter, cell.adjusted(0, 0, -figure, 0), fraction, fill)
        draw_text(self.painter, cell, text, tone, align=RIGHT)

    def _system(self) -> None:
        meters = system_meters(self.host.status)
        fullest_disk = sorted(meters[2:], key=lambda meter: meter.fraction or 0)[-1:]
        for position, meter in enumerate(meters[:2] + fullest_disk):
            line = self._line(HEAD + ROW * (position - 1))
            draw_text(self.painter, _left(line, 72), meter.title, Tone.MUTED)
            draw_bar(
                self.painter, line.adjusted(76, 0, -130, 0), meter.fraction, theme.series_color(0)
            )
            draw_text(self.painter, line, meter.text, align=RIGHT)

    def _explanation(self) -> None:
        status = self.host.status
        top = HEAD - ROW + 4 if hardware_line(status) else 44
        self.painter.setFont(theme.font(12))
        self.painter.setPen(theme.color(Tone.MUTED))
        foot = ROW if sharing_mark(self.host) else 0
        area = self._line(top, self.rect.height() - top - 10 - foot)
        text = f"{status.detail}\n{without_backticks(status.fix)}"
        self.painter.drawText(area, Qt.TextFlag.TextWordWrap, text)

    @property
    def _tone(self) -> Tone:
        return Tone.TEXT if self.host.status.online else Tone.MUTED


def _left(rect: QRect, width: int) -> QRect:
    return QRect(rect.left(), rect.top(), width, rect.height())


def _cells(line: QRect) -> list[QRect]:
    """Split a row into index, utilisation, memory, temperature, power (if it fits) and owner."""
    power = 54 if line.width() >= WIDE_ENOUGH_FOR_POWER - 2 * PADDING else 0
    owner = max(OWNER, line.width() // 4)
    meter = (line.width() - 32 - 14 - 46 - power - 14 - owner) // 2
    cells = []
    x = line.left()
    for width, gap in ((30, 2), (meter, 14), (meter, 0), (46, 0), (power, 14), (owner, 0)):
        cells.append(QRect(x, line.top(), width, line.height()))
        x += width + gap
    return cells
