"""The Jobs page, on real runs."""

import csv
import gzip

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from gpudeck.services import Cancellation
from tests.drivers import runs_of
from tests.gui.user import cells

JOB = """
import os, sys, time
rank = int(os.environ["GPUDECK_RANK"])
for step in range(1, 301):
    print(f"\\x1b[32mstep {step}/300\\x1b[0m loss {9 / step:.3f} {100 + rank} img/s per GPU")
    time.sleep(0.01)
    if step == 200 and rank == 1 and "--bug" in sys.argv:
        print(*range(90), sep="\\n"), {}["lr"]
"""
WRITES_A_TABLE = """
import sys
scale = int(sys.argv[1])
with open("metrics.csv", "w") as file:
    print("step,train_loss,val_loss,lr", file=file)
    for step, held_out in ((1, ""), (2, 6), (4, 5)):
        print(step, scale * 4 / step, held_out, scale, sep=",", file=file)
"""


@pytest.fixture
def user(lab, home, open_window):
    for name in ("ws01", "ws02"):
        (lab.add_loopback_host(name).home / "job.py").write_text(JOB)
    home.hosts("ws01", "ws02")
    home.profile("p", hosts=["ws01", "ws02"], command="python3 job.py", gpus=1)
    user = open_window()
    user.click("Profiles")
    user.click("Launch")
    user.wait(lambda: user.window.jobs.run and user.window.jobs.run.finished)
    return user


def choose(user, *path, button="View"):
    menu = user.buttons(button)[0].menu()
    menu.aboutToShow.emit()
    for text in path:
        action = next(each for each in menu.actions() if each.text() == text)
        menu = action.menu()
    action.trigger()


def test_plots_are_pointed_at_zoomed_changed_and_exported(user, monkeypatch, tmp_path):
    curves = user.window.jobs.view.curves
    plot = curves.throughput
    user.wait(lambda: len(user.window.jobs.view.figures.rates) == 300)
    user.see("samples/s · sum of 2 ranks · from lines like “step 1/300 loss 9.000")
    choose(user, "Steps as the axis")
    assert plot.viewRange()[0] == [1, 300]
    QTest.mouseMove(plot.viewport(), plot.rect().center() + QPoint(1, 0))
    QTest.mouseMove(plot.viewport(), plot.rect().center())
    assert curves.sections[0].readout.text().endswith(" · 201")
    QTest.keyClick(plot, "+")
    assert curves.loss.viewRange()[0] == [75.75, 225.25]
    user.click("Show all")
    choose(user, "A curve for each host")
    assert [each.getData()[1][-1] for each in plot.curves] == [201, 100, 101]
    choose(user, "Printed rates are", "The whole job's")
    user.see("as printed on ws01, as told")

    for suffix in ("CSV", "PNG"):
        monkeypatch.setattr(
            QFileDialog, "getSaveFileName", lambda *_, s=suffix: (f"{tmp_path}/{s}", "")
        )
        choose(user, f"Export as {suffix}…")
    user.wait(
        lambda: (tmp_path / "CSV").exists() and (tmp_path / "CSV").read_text().count("\n") > 300
    )
    *_, last = csv.DictReader((tmp_path / "CSV").read_text().splitlines())
    assert (last["step"], last["rate"], last["loss"]) == ("300", "100.0", "0.03")
    assert QImage(str(tmp_path / "PNG")).width() == curves.width()


def test_a_small_window_has_every_plot_and_a_late_cancel_stops_the_run(user, lab, monkeypatch):
    page, bridge = user.window.jobs, user.window.bridge
    user.window.resize(1264, 664)  # What a screen of 1280 by 720 leaves.
    plots = [section.plot for section in page.view.curves.sections]
    user.wait(lambda: len({plot.mapTo(page, QPoint()).x() for plot in plots}) == 3)
    assert all(plot.isVisible() and plot.width() > 150 for plot in plots)

    def commit_then_cancel(cancellation):
        may_start = commit(cancellation)
        bridge.post(lambda: user.click("Cancel"))
        cancellation.requested.wait(30)
        return may_start

    commit = Cancellation.commit
    monkeypatch.setattr(Cancellation, "commit", commit_then_cancel)
    for host in lab.hosts.values():
        (host.home / "job.py").write_text("import time; time.sleep(60)")
    user.expect("Run p #1 again?", "Run the same")
    user.click("Run again")
    user.see("p was already starting, so Cancel stops it.")
    user.wait(lambda: page.run and (page.run.title, page.state.text()) == ("p #2", "Stopped"))


def test_the_log_is_filtered_searched_and_copied(user):
    log = user.window.jobs.view.log
    user.see("600 lines")
    log.rank.setCurrentText("Rank 1")
    user.type(log.search, "STEP 7/")
    user.wait(lambda: [(line.host, line.text[:7]) for line in log.lines] == [("ws02", "step 7/")])
    QTest.mouseDClick(log.view.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(90, 9))
    user.wait(lambda: len(log.view.ids) == 600 and not log.follow.isChecked())
    QTest.keyClick(log.view, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert (
        QApplication.clipboard().text().endswith("ws02 | step 7/300 loss 1.286 101 img/s per GPU")
    )


def test_a_failure_opens_on_its_line_is_compared_and_deleted(user, home, lab):
    page = user.window.jobs
    home.profile("p", hosts=["ws01", "ws02"], command="python3 job.py --bug", gpus=1)
    user.wait(lambda: "--bug" in user.window.profiles.launch.editor.value.command)
    user.expect("Run p #1 again?", "Use the current profile")
    user.click("Run again")
    user.wait(lambda: user.buttons("ws02, rank 1"))
    view = page.view.log.view
    user.wait(
        lambda: [each.text for each in view.lines_at(view.selected).values()] == ["KeyError: 'lr'"]
    )
    user.wait(lambda: page.list.items[0].subtitle.startswith("Failed · ws02: "))

    def read(dialog):
        assert cells(dialog.sheet) == [
            ["Profile", "command", "python3 job.py", "python3 job.py --bug", ""]
        ]
        user.click("Close", dialog)

    user.expect("What changed", read)
    user.click("What changed?")
    user.wait_for_dialogs()
    choose(user, "Compare with", "p #1")
    user.wait(lambda: len(page.view.curves.throughput.curves) == 2)

    user.expect("Delete p #2?", "Delete")
    user.choose("More", "Delete…", page)
    user.wait(lambda: page.run and page.run.number == 1)
    user.wait(lambda: len(list(runs_of(lab.hosts["ws02"]).iterdir())) == 1)


def test_a_pasted_log_is_explained(home, open_window):
    def paste(dialog):
        dialog.text.setPlainText("RuntimeError: CUDA error: invalid device ordinal")
        user.see("line number: 1", dialog)
        dialog.text.setPlainText("step 1 loss 2")
        user.see("No failure shows", dialog)
        user.click("Close", dialog)

    user = open_window()
    user.click("Jobs")
    user.expect("Explain a log", paste)
    user.click("Explain a log…")


def test_a_gzipped_log_is_explained_and_a_cut_one_is_refused(open_window, tmp_path, monkeypatch):
    path = tmp_path / "job.log.gz"
    data = gzip.compress(b"fit.py: error: unrecognized arguments: --lr")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))

    def open_files(dialog):
        path.write_bytes(data)
        user.click("Open a file…", dialog)
        user.see("An argument is not known", dialog)
        path.write_bytes(data[:-9])
        user.click("Open a file…", dialog)
        user.see("is cut short", dialog)
        user.click("Close", dialog)

    user = open_window()
    user.expect("Explain a log", open_files)
    user.press("Ctrl+O")
    user.wait_for_dialogs()


def test_a_pattern_is_tried_as_it_is_typed(home, open_window):
    home.hosts(a={"maintenance": True})
    home.profile("p", hosts=["a"], command="true")
    user = open_window()
    user.click("Profiles")
    form = user.window.profiles.launch.editor.form
    user.click("More settings")
    user.type(form.trial.line, "tempo=12")
    user.see("Nothing is read from this line.")
    user.fill(form, metric_pattern="tempo=(?P<rate>")
    user.see("is not a regular expression")
    user.fill(form, metric_pattern=r"tempo=(?P<rate>\d+)", metric_unit="tokens/s")
    user.see("12 tokens/s")


def test_any_series_is_plotted_and_compared(lab, home, open_window, gpudeck):
    (lab.add_loopback_host("ws01").home / "job.py").write_text(WRITES_A_TABLE)
    home.hosts("ws01")
    for scale in (1, 2):
        home.profile("p", hosts=["ws01"], command=f"python3 job.py {scale}", gpus=0)
        gpudeck.json("run", "p", "--wait")
    user = open_window()
    user.click("Jobs")

    def plotted():
        curves = user.window.jobs.view.curves.loss.curves
        return [tuple(map(list, each.getData())) for each in curves]

    user.wait(lambda: len(plotted()) == 2)
    choose(user, "Steps as the axis")
    assert plotted() == [([1, 2, 4], [8, 4, 2]), ([2, 4], [6, 5])]
    assert user.window.jobs.view.curves.loss.viewRange()[0] == [1, 4]
    choose(user, "lr", button="Series")
    choose(user, "Compare with", "p #1")
    user.wait(lambda: plotted() == [([1, 2, 4], [2, 2, 2]), ([1, 2, 4], [1, 1, 1])])
    choose(user, "Training and validation loss", button="Series")
    user.wait(lambda: [values[-1] for _, values in plotted()] == [2, 5, 1, 5])


def test_the_step_is_counted_across_epochs(lab, home, open_window, gpudeck):
    lines = (f"Epoch {e}: step {n}/4 loss 0.5 9 img/s" for e in range(3) for n in range(1, 5))
    (lab.add_loopback_host("ws01").home / "log").write_text("\n".join(list(lines)[:-1]) + "\n")
    home.hosts("ws01")
    home.profile("p", hosts=["ws01"], command="cat log", gpus=0)
    gpudeck.json("run", "p", "--wait")
    user = open_window()
    user.click("Jobs")
    user.see("epoch at 75%")
    assert user.window.jobs.view.tiles.step.value.text() == "11"
