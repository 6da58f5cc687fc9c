"""One run: its figures, curves, hosts and log, kept current from the database."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QSplitter, QWidget

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.jobs.explanation_view import ExplanationView
from gpudeck.gui.jobs.log_view import KEPT_LINES, LogView
from gpudeck.gui.jobs.summary import PartsView, TilesView
from gpudeck.gui.widgets.layout import column, panel
from gpudeck.model.run import LogLine, Run
from gpudeck.services.figures import FigureReader, Figures

if TYPE_CHECKING:
    from gpudeck.gui.jobs.curves_view import CurvesView

READ_INTERVAL_MS = 200


@dataclass
class _Cursor:
    """How far one choice of run, host and search has been read."""

    line: int = 0


class RunView(QWidget):
    host_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.figures = Figures()
        self._bridge = bridge
        self._run: Run | None = None
        self._reader: FigureReader | None = None
        self._cursor, self._is_reading = _Cursor(), False
        self.tiles, self.parts, self.log = (
            TilesView(),
            PartsView(self.host_requested.emit),
            LogView(),
        )
        self.explanation = ExplanationView(bridge)
        self._upper = column(self.parts)
        splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=8, childrenCollapsible=False)
        splitter.addWidget(panel(self._upper))
        splitter.addWidget(self.log)
        splitter.setSizes([5200, 2000])
        self.setLayout(column(self.explanation, self.tiles, (splitter, 1), margins=16))
        self.log.narrowed.connect(self._reread_log)
        self.log.save_requested.connect(self._save_log)
        timer = QTimer(self, interval=READ_INTERVAL_MS)
        timer.timeout.connect(self._read)
        timer.start()

    @cached_property
    def curves(self) -> "CurvesView":
        from gpudeck.gui.jobs.curves_view import CurvesView

        view = CurvesView()
        self._upper.insertWidget(0, view, 1)
        return view

    def show_run(self, run: Run) -> None:
        if self._run is None or run.id != self._run.id:
            self.figures, self._cursor = Figures(), _Cursor()
            self._reader = FigureReader(self._bridge.deck.jobs.store, run)
            self.log.start_over(run.hosts)
        self._run = run
        self.parts.show_parts(run.parts)
        self.explanation.show_run(run, self.log.lines)
        self._show_figures(run)
        self._read()

    def _show_figures(self, run: Run) -> None:
        self.tiles.show_figures(run, self.figures)
        self.curves.show_figures(run, self.figures)

    def _reread_log(self) -> None:
        self._cursor = _Cursor()
        self.log.clear()
        self._read()

    def _read(self) -> None:
        run, reader, cursor = self._run, self._reader, self._cursor
        if run is None or reader is None or self._is_reading or not self.isVisible():
            return
        store, host, search = (
            self._bridge.deck.jobs.store,
            self.log.chosen_host,
            self.log.search.text(),
        )

        def read() -> tuple[Figures, int, list[LogLine]]:
            return reader.read(), *store.last_lines(run.id, cursor.line, KEPT_LINES, host, search)

        def take(result: tuple[Figures, int, list[LogLine]]) -> None:
            if cursor is self._cursor and self._run:
                before, (self.figures, cursor.line, lines) = self.figures, result
                self.log.append(lines)
                if self.figures is not before:
                    self._show_figures(self._run)

        self._is_reading = True
        self._bridge.run(read, take, self._end_reading)

    def _end_reading(self) -> None:
        self._is_reading = False

    def _save_log(self) -> None:
        if run := self._run:
            suggestion = str(Path.home() / f"{run.profile}-{run.number}.log")
            if path := QFileDialog.getSaveFileName(self, "Save the whole log", suggestion)[0]:
                self._bridge.run(lambda: self._bridge.deck.jobs.export_log(run.id, Path(path)))
