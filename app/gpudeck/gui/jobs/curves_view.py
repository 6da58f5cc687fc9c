"""Throughput, loss and GPU utilisation on one time axis."""

import time

import numpy as np
from PySide6.QtWidgets import QFrame, QSizePolicy

from gpudeck.gui import theme
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import Choices
from gpudeck.gui.widgets.layout import STRETCH, Item, column, panel, row, rule
from gpudeck.gui.widgets.legend import Legend
from gpudeck.gui.widgets.plot import Line, TimePlot
from gpudeck.gui.widgets.series import Floats
from gpudeck.gui.widgets.text import ElidedLabel, Label
from gpudeck.model.run import Run
from gpudeck.services.figures import Figures, Series

SPANS_S = {"Whole run": None, "1 h": 3600, "5 min": 300}
SHORTEST_SPAN_S = 20
UTILIZATION_GAP_S = 6.0


class CurvesView(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.throughput, self.loss = TimePlot(time_axis=False), TimePlot(from_zero=False)
        self.utilization = TimePlot(gap_s=UTILIZATION_GAP_S)
        self.caption = ElidedLabel(size=12, tone=Tone.MUTED)
        self._span, self._legend = Choices(SPANS_S), Legend()
        self._shown: tuple[Run, Figures] | None = None
        self._gpu_section = _section(
            self.utilization, Label("GPU utilisation per host, %", 12, bold=True), self._legend
        )
        self._gpu_rule = rule()
        rate = _section(
            self.throughput, Label("Throughput", bold=True), self.caption, STRETCH, self._span
        )
        loss = _section(self.loss, Label("Loss", 12, bold=True), STRETCH)
        self.setLayout(
            column((rate, 9), rule(), (loss, 5), self._gpu_rule, (self._gpu_section, 5), spacing=0)
        )
        self._span.chosen.connect(lambda: self._shown and self.show_figures(*self._shown))

    def show_figures(self, run: Run, figures: Figures) -> None:
        self._shown = run, figures
        curve, accent = figures.curve, theme.color(Tone.ACCENT)
        end = max(run.ended or time.time(), run.started + SHORTEST_SPAN_S)
        span_s = list(SPANS_S.values())[self._span.index]
        start = max(run.started, end - span_s) if span_s else run.started
        self.throughput.show_lines(
            [Line(*_columns(figures.rates), accent, filled=True)], start, end
        )
        self.loss.show_lines([Line(*_columns(figures.losses), accent)], start, end)
        hosts = [
            Line(*_columns(figures.utilization.get(host, ())), theme.series_color(index))
            for index, host in enumerate(run.hosts)
        ]
        self.utilization.show_lines(hosts, start, end, top=100)
        self._legend.show_names(run.hosts)
        self.caption.setText(
            f"{curve.unit} · {curve.method}"
            if curve.unit
            else "No rate in the output yet. A line such as “1,234 samples/s” is enough."
        )
        on_gpus = any(part.gpus for part in run.parts)
        self._gpu_section.setVisible(on_gpus)
        self._gpu_rule.setVisible(on_gpus)
        self.loss.showAxis("bottom", not on_gpus)


def _section(plot: TimePlot, *heading: Item) -> QFrame:
    plot.setMinimumHeight(48)
    plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    return panel(
        column(row(*heading, margins=(8, 0, 0, 0)), (plot, 1), spacing=0, margins=(8, 8, 16, 2))
    )


def _columns(series: Series) -> tuple[Floats, Floats]:
    pairs = np.array(series, np.float64).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]
