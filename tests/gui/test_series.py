import numpy as np
import pytest
from PySide6.QtGui import QColor

from gpudeck.gui.widgets.plot import Line, TimePlot
from gpudeck.gui.widgets.series import BUCKETS, prepare


def test_a_long_curve_is_reduced_with_its_peaks_and_its_end():
    values = np.ones(100_000)
    values[[123, 77_777, -1]] = 9, -9, 2
    x, y = prepare(np.arange(len(values)), values, since=0, gap_s=None)
    assert len(x) <= 3 * BUCKETS + 1
    assert (x[y.argmax()], x[y.argmin()], y[-1]) == (123, 77_777, 2)


def test_a_pause_between_readings_is_a_gap_and_no_line():
    _, y = prepare([0, 1, 60, 61], [5, 5, 7, 7], since=0, gap_s=5)
    assert np.isnan(y).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(("curves", "width"), [(1, 1.5), (8, 1)])
def test_many_short_curves_get_the_quick_pen_as_one_long_one_does(qtbot, curves, width):
    qtbot.addWidget(plot := TimePlot())
    plot.show_lines([Line(range(120), range(120), QColor("red"))] * curves, 0, 120)
    assert [curve.opts["pen"].widthF() for curve in plot.curves] == [width] * curves
