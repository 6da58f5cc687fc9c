"""One run: its figures, results, curves, hosts and log, kept current from the database."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QBoxLayout, QSplitter, QWidget

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.jobs.explanation_view import ExplanationView
from gpudeck.gui.jobs.log_view import LogView
from gpudeck.gui.jobs.plot_menu import PlotMenu
from gpudeck.gui.jobs.series_menu import SeriesMenu
from gpudeck.gui.jobs.summary import PartsView, TilesView
from gpudeck.gui.results.results_view import ResultsView
from gpudeck.gui.widgets.layout import column, panel
from gpudeck.model.host import UnknownName
from gpudeck.model.run import Run
from gpudeck.services import Figures

if TYPE_CHECKING:
    from gpudeck.gui.jobs.curves_view import CurvesView

READ_INTERVAL_MS = 200
LOG_HEIGHT = 240
"""Room for ten lines, which a small window takes from the plots."""
LOW_HEIGHT = 640
"""Below this height, a run's hosts and its folder share a row, if they are few."""
UNLIMITED = 1 << 20
Read = list[tuple[Run, Figures]]


class RunView(QWidget):
    host_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.figures = Figures()
        self._bridge = bridge
        self._run: Run | None = None
        self._others: Read = []
        self._is_reading = False
        self.tiles = TilesView()
        self.parts = PartsView(self.host_requested.emit)
        self.results = ResultsView(bridge)
        self.log = LogView(bridge)
        self.explanation = ExplanationView(bridge)
        self.menu = PlotMenu(bridge, self, lambda: self.curves)
        self.series_menu = SeriesMenu(self)
        self._whereabouts = column(self.parts, self.results)
        self._upper = column(self._whereabouts)
        self._splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=8)
        self._upper_panel = panel(self._upper)
        self._splitter.addWidget(self._upper_panel)
        self._splitter.addWidget(self.log)
        self._splitter.setStretchFactor(0, 1)
        self._splitter.setCollapsible(1, False)
        self._filler = QWidget()
        cards = self.explanation, self.tiles
        self.setLayout(column(*cards, (self._splitter, 1), (self._filler, 1), margins=16))
        self.explanation.host_requested.connect(self.host_requested)
        self.explanation.line_requested.connect(self.log.reveal)
        self.series_menu.changed.connect(self._show_chosen_series)
        timer = QTimer(self, interval=READ_INTERVAL_MS)
        timer.timeout.connect(self._read)
        timer.start()

    @cached_property
    def curves(self) -> "CurvesView":
        from gpudeck.gui.jobs.curves_view import CurvesView

        view = CurvesView(self.menu.button, self.series_menu.button)
        self._upper.insertWidget(0, view, 1)
        return view

    def show_run(self, run: Run) -> None:
        is_another = self._run is None or run.id != self._run.id
        if is_another:
            self.figures = Figures()
            self._others = []
            self.menu.compared.clear()
        has_just_failed = bool(run.first_failure and self._run and not self._run.first_failure)
        self._run = self.menu.run = run
        self.log.show_run(run)
        self.parts.show_parts(run)
        self.results.show_run(run)
        self._arrange_whereabouts(run)
        self._splitter.setVisible(run.has_started)
        self._filler.setVisible(not run.has_started)
        self.explanation.show_run(run)
        self._show_figures(run)
        if is_another or has_just_failed:
            log_height = max(LOG_HEIGHT, self.height() // (3 if run.first_failure else 4))
            self._splitter.setSizes([self.height() - log_height, log_height])
        self._read()

    def _arrange_whereabouts(self, run: Run) -> None:
        is_little = len(run.shares) <= 2 and not run.settings.ports and self.results.is_one_line
        is_row = is_little and self.height() < LOW_HEIGHT
        ways = QBoxLayout.Direction
        self._whereabouts.setDirection(ways.LeftToRight if is_row else ways.TopToBottom)
        self._whereabouts.setStretch(0, 1 + len(run.shares) if is_row else 0)
        self._whereabouts.setStretch(1, 2 if is_row else 0)

    def _show_figures(self, run: Run) -> None:
        shown = (self.figures, *(figures for _, figures in self._others))
        names = {name for figures in shown for name in figures.series.names}
        self.series_menu.names = sorted(names, key=str.casefold)
        self.curves.choose_series(self.series_menu.chosen)
        has_curves = self.figures.curve.points or self._others or names
        # A server such as TensorBoard will never have curves.
        has_nothing_to_plot = not has_curves and bool(
            run.is_over or not run.parts or run.settings.ports
        )
        self.tiles.show_figures(run, self.figures)
        self.curves.show_figures(run, self.figures, self._others)
        self.tiles.setVisible(run.has_started and not has_nothing_to_plot)
        self.curves.setVisible(not has_nothing_to_plot)
        tallest = self._whereabouts.sizeHint().height() if has_nothing_to_plot else UNLIMITED
        self._upper_panel.setMaximumHeight(tallest)

    def _show_chosen_series(self) -> None:
        if self._run:
            self._show_figures(self._run)
            self._read()

    def _read(self) -> None:
        run = self._run
        jobs = self._bridge.deck.jobs
        if run is None or not (self.isVisible() and self._bridge.is_watched):
            return
        self.log.read()
        runs = [run, *(each for each in jobs.known if each.id in self.menu.compared)]
        series = self.series_menu.chosen

        def read() -> Read:
            try:
                return [(each, jobs.figures(each, series)) for each in runs]
            except UnknownName:  # It has just been deleted.
                return []

        if not self._is_reading:
            self._is_reading = True
            self._bridge.run(read, partial(self._accept_figures, run.id), self._end_reading)

    def _accept_figures(self, run_id: str, read: Read) -> None:
        before = [id(self.figures), *(id(figures) for _, figures in self._others)]
        if read and self._run and self._run.id == run_id and before != [id(f) for _, f in read]:
            (_, self.figures), *self._others = read
            self._show_figures(self._run)

    def _end_reading(self) -> None:
        self._is_reading = False
