"""A row for each host, with a strip that shows when it was up, down and not watched."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QPainter

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.painting import RIGHT, draw_row_background, draw_text
from gpudeck.gui.widgets.picker import Picker
from gpudeck.model.incident import IncidentReview, SpanState
from gpudeck.model.incident_wording import share_text, time_text
from gpudeck.model.ordering import natural_key

ROW = 34
NAME = 130
FIGURE = 92
HEADINGS = ("Availability", "Down", "Not watched", "Incidents")
NARROWEST = 2
# Down is also taller, so that it does not differ by colour alone.
LOOKS = {
    SpanState.UP: (Tone.OK, 10),
    SpanState.DOWN: (Tone.ERROR, 20),
    SpanState.MAINTENANCE: (Tone.ACCENT, 4),
}


def split_row(rect: QRect) -> tuple[QRect, QRect, list[QRect]]:
    """Return where a row has its name, its strip and its figures."""
    inner = rect.adjusted(10, 0, -10, 0)
    figures_left = inner.right() - FIGURE * len(HEADINGS)
    name = QRect(inner.left(), inner.top(), NAME - 8, inner.height())
    strip = QRect(
        inner.left() + NAME, inner.top(), figures_left - inner.left() - NAME, inner.height()
    )
    figures = [
        QRect(figures_left + FIGURE * n, inner.top(), FIGURE, inner.height())
        for n in range(len(HEADINGS))
    ]
    return name, strip, figures


def draw_span(painter: QPainter, place: QRect, state: SpanState | None) -> None:
    """Draw a state across the width of `place`. None is time that was not watched."""
    tone, height = LOOKS[state] if state else (Tone.MUTED, 10)
    color = QColor(theme.color(tone))
    bar = QRect(place.left(), place.center().y() - height // 2 + 1, place.width(), height)
    if state is None:
        color.setAlphaF(0.6)
    painter.fillRect(bar, QBrush(color, Qt.BrushStyle.BDiagPattern) if state is None else color)


class AvailabilityList(Picker[str]):
    def __init__(self) -> None:
        super().__init__(str)
        self.setAccessibleName("Availability")
        self.review = IncidentReview(0, 1, (), (), {}, {})

    def show_review(self, review: IncidentReview) -> None:
        self.review = review
        self.show_items(sorted(review.availability, key=natural_key))

    def item_size(self, position: int) -> QSize:
        return QSize(0, ROW)

    def item_tooltip(self, item: str) -> str:
        up, down, unwatched, maintenance = map(time_text, self.review.availability[item])
        return (
            f"Up: {up}. Down: {down}. Not watched: {unwatched}, and of that in maintenance: "
            f"{maintenance}. Click for the incidents of {item}."
        )

    def paint_item(
        self, painter: QPainter, rect: QRect, position: int, current: bool, hovered: bool
    ) -> None:
        host = self.items[position]
        own = self.review.availability[host]
        name, strip, figures = split_row(rect)
        draw_row_background(painter, rect, position, current, hovered)
        draw_text(painter, name, host, font=theme.font(13, bold=True))
        self._paint_strip(painter, strip, host)
        incidents = sum(host in each.finding.hosts for each in self.review.incidents)
        cells = (
            (share_text(own), Tone.TEXT),
            (time_text(own.down_s), Tone.ERROR if own.down_s >= 0.5 else Tone.MUTED),
            (time_text(own.unwatched_s), Tone.MUTED),
            (str(incidents), Tone.TEXT if incidents else Tone.MUTED),
        )
        for place, (text, tone) in zip(figures, cells, strict=True):
            draw_text(painter, place, text, tone, align=RIGHT)

    def _paint_strip(self, painter: QPainter, strip: QRect, host: str) -> None:
        review = self.review
        scale = strip.width() / (review.until - review.since)
        draw_span(painter, strip, None)
        for span in review.spans[host]:
            left = round((span.since - review.since) * scale)
            width = max(NARROWEST, round((span.until - review.since) * scale) - left)
            left = strip.left() + min(left, strip.width() - width)
            draw_span(painter, QRect(left, strip.top(), width, strip.height()), span.state)
