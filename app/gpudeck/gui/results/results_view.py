"""The card of a run's results: where its files are, and the buttons for them and for its ports."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QFrame

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.results.dialogs import RunFilesDialog
from gpudeck.gui.results.fetch_row import FetchRow
from gpudeck.gui.results.port_row import PortRow
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import Action, attach_menu, button
from gpudeck.gui.widgets.layout import column, row
from gpudeck.gui.widgets.text import ElidedLabel, Label
from gpudeck.model.base import plain_text
from gpudeck.model.results import ResultFolder
from gpudeck.model.run import Run


class ResultsView(QFrame):
    """Hidden for a run that has not started."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self._bridge = bridge
        self._run: Run | None = None
        self._title = Label(bold=True)
        self._path = ElidedLabel(size=12, mono=True, tone=Tone.MUTED)
        self._browse = button("Files…", self._find_folders, icon="folder-open-outline")
        self._browse.setToolTip("Browse them, and fetch them to this computer")
        self._open = button("Open", self._open_only_port, icon="open-in-new", kind="primary")
        self._open_one_of = button("Open", icon="open-in-new", kind="primary")
        attach_menu(self._open_one_of, self._port_menu)
        for each in (self._open, self._open_one_of):
            each.setToolTip("Forward its port to this computer, and show it in the browser")
        self.fetch = FetchRow(bridge)
        self.ports = PortRow(bridge)
        heading = row(self._title, (self._path, 1), self._browse, self._open, self._open_one_of)
        self.setLayout(column(heading, self.fetch, self.ports, spacing=4, margins=(16, 6, 10, 6)))
        bridge.tasks_changed.connect(self._enable_browsing)
        self.hide()

    @property
    def is_one_line(self) -> bool:
        return self.fetch.isHidden() and self.ports.isHidden()

    def show_run(self, run: Run) -> None:
        self._run = run
        self.setVisible(bool(run.latest_parts))
        for part in run.latest_parts[:1]:
            self._title.setText("Output folder" if part.output else "Working folder")
            self._path.setText(plain_text(part.output or part.workdir))
        choices = 0 if run.is_over else len(run.parts) * len(set(run.settings.ports))
        self._open.setVisible(choices == 1)
        self._open_one_of.setVisible(choices > 1)
        self.fetch.show_run(run)
        self.ports.show_run(run)
        self._enable_browsing()

    def _enable_browsing(self) -> None:
        self._browse.setEnabled(not self.fetch.is_busy)

    def _find_folders(self) -> None:
        if run := self._run:
            folders = partial(self._bridge.deck.results.folders, run)
            self._bridge.run(folders, partial(self._show_files, run))

    def _show_files(self, run: Run, folders: Sequence[ResultFolder]) -> None:
        if self._run is None or self._run.id != run.id or self.fetch.is_busy:
            return
        before = self.fetch.request
        dialog = RunFilesDialog(self._bridge, self, run, folders, before.to if before else None)
        if request := dialog.ask_for_request():
            self.fetch.start(request)

    def _open_only_port(self) -> None:
        if self._run and self._run.parts:
            self.ports.open(self._run.hosts[0], self._run.settings.ports[0])

    def _port_menu(self) -> list[tuple[str, Action | None]]:
        run = self._run
        if run is None:
            return []
        return [
            (f"Port {port} of {host}", partial(self.ports.open, host, port))
            for host in run.hosts
            for port in dict.fromkeys(run.settings.ports)
        ]
