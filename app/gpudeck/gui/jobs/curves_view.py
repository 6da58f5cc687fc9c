"""A run's plots of throughput, losses or other series, and GPU utilisation, by time or step."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QWidget

from gpudeck.gui import theme
from gpudeck.gui.jobs.run_plot import RunPlot
from gpudeck.gui.jobs.traces import PlotOptions, RunTraces, Trace
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import Choices, button
from gpudeck.gui.widgets.layout import Item, column, row, rule
from gpudeck.gui.widgets.legend import Legend
from gpudeck.gui.widgets.painting import RIGHT
from gpudeck.gui.widgets.text import ElidedLabel, Label
from gpudeck.model.run import Run
from gpudeck.model.wording import figure
from gpudeck.services import Figures

SPANS_S = {"Whole run": None, "1 h": 3600, "5 min": 300}
SHORTEST_SPAN_S = 20
NARROWEST = 2
LOWEST = 110
LONGEST_TITLE = 40
ROOM_TO_STACK = 200
ROOM_FOR_ALL = 300
NO_RATE = "No rate in the output yet. A line such as “1,234 samples/s” is enough."
HOW = "Scroll to zoom, drag to move, and double-click to follow the run again."
Others = Sequence[tuple[Run, Figures]]


class _Section(QFrame):
    """A plot with its heading. Under the mouse, the values there replace the legend."""

    def __init__(self, plot: RunPlot, *heading: Item, controls: Sequence[QWidget] = ()) -> None:
        super().__init__()
        self.plot = plot
        self._legend = Legend()
        self.readout = Label(size=12)
        self.readout.setAlignment(RIGHT)
        self.readout.setFixedHeight(18)
        self.readout.hide()
        self._traces: Sequence[Trace] = ()
        top = row(*heading, (self._legend, 1), (self.readout, 1), *controls, margins=(8, 0, 0, 0))
        self.setLayout(column(top, (plot, 1), spacing=0, margins=(8, 6, 12, 2)))

    def show_traces(self, traces: Sequence[Trace], span: tuple[float, float], top: int = 0) -> None:
        self._traces = named = [each for each in traces if each.name]
        self.plot.show_lines([each.line for each in traces], *span, top or None)
        shown = named if len(named) > 1 or top else []
        self._legend.show_names([each.name for each in shown], [each.line.color for each in shown])

    def point_at(self, x: float | None, place: str = "") -> None:
        values = [
            (t.name, v) for t in self._traces if x is not None and (v := t.value_at(x)) is not None
        ]
        is_alone = len(self._traces) == 1
        parts = [
            figure(value) if is_alone else f"{name} {figure(value)}" for name, value in values[:5]
        ]
        self.readout.say(" · ".join(filter(None, (place, *parts))))
        self._legend.setVisible(not self.readout.text())
        self.plot.show_crosshair(x)


class CurvesView(QFrame):
    def __init__(self, menu: QWidget, series_menu: QWidget) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.options = PlotOptions()
        self.throughput = RunPlot("Throughput", time_axis=False)
        self.loss = RunPlot("Loss", from_zero=False)
        self.utilization = RunPlot("GPU utilisation")
        self.caption = ElidedLabel(size=12, tone=Tone.MUTED)
        self.series_title = Label("Loss", 12, bold=True)
        self._gpu_title = Label("", 12, bold=True)
        self._span = Choices(SPANS_S)
        self._live = button("Follow live", self._follow, icon="access-point", kind="chip")
        self._shown: tuple[Run, Figures, Others] | None = None
        self._series: tuple[str, ...] = ()
        self._traces: RunTraces | None = None
        self._cache_key: object = None
        self._zoomed_range: tuple[float, float] | None = None
        controls = self._live, self._span, menu
        self.sections = rate, loss, gpus = (
            _Section(
                self.throughput, Label("Throughput", bold=True), self.caption, controls=controls
            ),
            _Section(self.loss, self.series_title, controls=[series_menu]),
            _Section(self.utilization, self._gpu_title),
        )
        self._rule = rule()
        self._gpu_rule = rule()
        self._lower = column((loss, 8), self._gpu_rule, (gpus, 5), spacing=0)
        self._plots = column(rate, self._rule, self._lower, spacing=0)
        self.setLayout(self._plots)
        self._span.setToolTip(HOW)
        self._span.chosen.connect(self._follow)
        for section in self.sections:
            section.plot.pointed.connect(self._point_at)
            section.plot.moved.connect(self._move)
            section.plot.reset.connect(self._follow)

    def choose(self, **options: bool) -> None:
        self.options = replace(self.options, **options)
        if "by_step" in options:
            self._zoomed_range = None
        self._redraw()

    def choose_series(self, names: tuple[str, ...]) -> None:
        """Plot these in place of the losses, from the next `show_figures` on."""
        self._series = names

    def show_figures(self, run: Run, figures: Figures, others: Others = ()) -> None:
        if self._shown and self._shown[0].id != run.id:
            self._zoomed_range = None
        self._shown = run, figures, others
        options = replace(self.options, by_step=self.options.by_step and len(figures.steps) > 1)
        cache_key = (
            options,
            self._series,
            theme.current(),
            run.id,
            id(figures),
            [id(theirs) for _, theirs in others],
        )
        if self._traces is None or cache_key != self._cache_key:
            self._traces = RunTraces(run, figures, options, others, self._series)
            self._cache_key = cache_key
        self._draw(run, self._traces, options.by_step)
        self.series_title.setText(_title(self._series, figures))
        curve = figures.curve
        lines = figures.example and f"from lines like “{figures.example}”"
        parts = filter(None, (curve.unit, curve.method, lines))
        self.caption.setText(" · ".join(parts) if curve.unit else NO_RATE)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, LOWEST)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._redraw()

    def _draw(self, run: Run, traces: RunTraces, by_step: bool) -> None:
        shortest_s = 1 if run.is_over else SHORTEST_SPAN_S
        now = max(run.ended or time.time(), run.started + shortest_s)
        span_s = list(SPANS_S.values())[self._span.index]
        start, end = traces.x_of(np.array([max(run.started, now - (span_s or now)), now]))
        if by_step and traces.step_range:
            first, last = traces.step_range
            start = start if span_s else min(start, first)
            end = max(end, last)
        span = self._zoomed_range or (start, max(end, start + 1))
        lasting = (a for a in run.alerts if a.since > run.started)
        shades = [tuple(traces.x_of(np.array([a.since, a.until or now]))) for a in lasting]
        curves = (traces.rates, 0), (traces.losses, 0), (traces.utilization, 100)
        for section, (own, top) in zip(self.sections, curves, strict=True):
            section.plot.count_steps(by_step)
            section.plot.shade(shades)
            section.show_traces(own, span, top)
        self._arrange(bool(run.parts) and any(part.gpus for part in run.shares))
        self._live.setText("Show all" if run.is_over else "Follow live")
        self._live.setVisible(self._zoomed_range is not None)

    def _arrange(self, on_gpus: bool) -> None:
        """Stack the plots as far as the height allows, and put the others side by side."""
        is_stacked = self.height() >= ROOM_TO_STACK
        is_all_stacked = self.height() >= ROOM_FOR_ALL
        down = QBoxLayout.Direction.TopToBottom
        across = QBoxLayout.Direction.LeftToRight
        self._plots.setDirection(down if is_stacked else across)
        self._lower.setDirection(down if is_all_stacked else across)
        self._plots.setStretch(0, 8 if is_stacked else 12)
        has_more_below = on_gpus and (is_all_stacked or not is_stacked)
        self._plots.setStretch(2, 13 if has_more_below else 8)
        self._lower.setStretch(2, 5 if is_all_stacked else 8)
        self.sections[2].setVisible(on_gpus)
        self._rule.setVisible(is_stacked)
        self._gpu_rule.setVisible(on_gpus and is_all_stacked)
        self._gpu_title.setText("GPU utilisation per host, %" if is_stacked else "GPU, %")
        for title in (self.series_title, self._gpu_title):
            title.setMinimumHeight(0 if is_all_stacked else self._span.sizeHint().height())
        self.loss.showAxis("bottom", not (on_gpus and is_all_stacked))
        self.throughput.showAxis("bottom", not is_stacked or (on_gpus and not is_all_stacked))

    def _redraw(self) -> None:
        if self._shown:
            self.show_figures(*self._shown)

    def _follow(self) -> None:
        self._zoomed_range = None
        self._redraw()

    def _move(self, start: float, end: float) -> None:
        if start >= -(end - start) and NARROWEST <= end - start < 1e9:
            self._zoomed_range = start, end
            self._redraw()

    def _point_at(self, x: float | None) -> None:
        place = ""
        if x is not None:
            by_step = self.throughput.getAxis("bottom").counts_steps
            place = (
                f"Step {x:,.0f}"
                if by_step
                else time.strftime("%H:%M:%S", time.localtime(max(x, 0)))
            )
        for section in self.sections:
            section.point_at(x, place if section is self.sections[0] else "")


def _title(chosen: Sequence[str], figures: Figures) -> str:
    """A lone curve has no legend, so the title names it."""
    names = chosen or figures.default_series
    if (figures.losses and not chosen) or not names:
        return "Loss"
    return names[0][:LONGEST_TITLE] if len(names) == 1 else "Series"
