"""Turns pasted launch lines into a new profile, showing how they are read as they are typed."""

from PySide6.QtWidgets import QWidget

from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.dialogs import Dialog
from gpudeck.gui.widgets.fields import CodeField, Form, LineField
from gpudeck.gui.widgets.form_dialog import submit_form
from gpudeck.gui.widgets.layout import STRETCH, clear, column, panel, row, scrolling
from gpudeck.gui.widgets.table import Cell, Column, Table
from gpudeck.gui.widgets.text import Label, MarkLabel
from gpudeck.launchers.pasted import Draft
from gpudeck.model.environment import Environment
from gpudeck.model.finding import Severity
from gpudeck.model.mistakes import Invalid, validate
from gpudeck.model.variables import mask_text
from gpudeck.services.drafting import draft_profile

EXAMPLE = "export NCCL_DEBUG=WARN\ntorchrun --nnodes 2 --nproc_per_node 4 train.py"
KNOWN = (
    "torchrun, mpirun, horovodrun, deepspeed, accelerate, MXNet's launch.py and platoon-launcher."
)


class PasteDialog(Dialog):
    """Once accepted, `draft` is the profile, and its environment, if any, has been saved."""

    def __init__(self, bridge: Bridge, parent: QWidget) -> None:
        self._deck = bridge.deck
        self.draft: Draft | None = None
        lines = CodeField("Your launch lines", EXAMPLE, "Nothing is run", lines=21)
        self.form = Form([{"command": lines}, {"name": LineField("Name")}])
        self.table, self._notes = Table([Column("", 110), Column("")], headed=False), column()
        self._hint = Label(f"It reads {KNOWN}", 12, tone=Tone.MUTED, wrap=True)
        reading = column(self._hint, self.table, self._notes, STRETCH, margins=12)
        body = row((self.form, 1), (panel(row(scrolling(reading)), "card"), 1), spacing=16)
        super().__init__(parent, "New profile from a command", body, [("Create", "primary")], 940)
        self.form.edited.connect(self._read)
        self._read()

    @property
    def name(self) -> str:
        return str(self.form.data().get("name", ""))

    def accept(self) -> None:
        if submit_form(self.form, lambda data: self._save_environment()):
            super().accept()

    def _save_environment(self) -> None:
        catalog = self._deck.catalog
        catalog.profiles.new_path(self.name)
        if self.draft and self.draft.environment:
            catalog.environments.save(self.name, validate(Environment, self.draft.environment))
            self.draft.profile["environment"] = self.name
            catalog.reload()

    def _read(self) -> None:
        text, self.draft = self.form.data().get("command"), None
        self.form.show_mistakes([])
        try:
            self.draft = draft_profile(self._deck, text) if text else None
        except Invalid as error:
            self.form.show_mistakes(error.mistakes)
        keys = {**self.draft.profile, **self.draft.environment} if self.draft else {}
        self.table.show_rows([(Cell(k, Tone.MUTED), _describe(v)) for k, v in keys.items() if v])
        self._hint.setVisible(not keys)
        self.buttons["Create"].setEnabled(self.draft is not None)
        clear(self._notes)
        for note in self.draft.notes if self.draft else ():
            self._notes.addWidget(label := MarkLabel(12, wrap=True))
            label.show_mark(marks.SEVERITY[Severity.INFO].saying(note), Tone.TEXT)


def _describe(value: object) -> Cell:
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return Cell(mask_text(text).replace("\n", "; "), mono=True)
