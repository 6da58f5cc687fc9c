"""One finding: what is wrong, the evidence, and the fix."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFrame, QWidget

from gpudeck.gui import marks
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import copy_button
from gpudeck.gui.widgets.layout import STRETCH, column, panel, row
from gpudeck.gui.widgets.table import Cell, Column, Table
from gpudeck.gui.widgets.text import Label, MarkLabel
from gpudeck.model.finding import Finding, Severity


class FindingView(QFrame):
    """`compact` leaves out the evidence, for a narrow panel. `corner` widgets join the title."""

    def __init__(
        self,
        finding: Finding,
        *actions: QWidget,
        corner: Sequence[QWidget] = (),
        compact: bool = False,
    ) -> None:
        super().__init__()
        self.finding = finding
        mark, size = marks.SEVERITY[finding.severity], 12 if compact else 13
        title = MarkLabel(size + 1, bold=True)
        body = column(
            Label(finding.message, size, wrap=True), spacing=6, margins=(size + 9, 0, 0, 0)
        )
        evidence = [(key, value) for key, value in finding.evidence.items() if value is not None]
        if evidence and not compact:
            table = Table([Column("", 150), Column("")], headed=False)
            table.show_rows([_evidence_row(*pair) for pair in evidence])
            body.addWidget(panel(row(table, margins=(8, 0, 8, 0)), "inset"))
        if finding.severity is not Severity.INFO:
            body.addWidget(Label(finding.fix, size, tone=Tone.MUTED, wrap=True))
        if actions:
            body.addLayout(row(*actions, STRETCH, margins=(0, 4, 0, 0)))
        copy = copy_button("Copy as text", lambda: f"{finding.message}\nFix: {finding.fix}")
        heading = row((title, 1), *corner, copy, spacing=4)
        self.setLayout(
            column(
                heading, body, spacing=4, margins=(10, 8, 8, 10) if compact else (16, 12, 16, 14)
            )
        )
        self.setProperty("kind", f"tint-{mark.tone}" if compact else "card")
        title.show_mark(mark.saying(finding.title), None if compact else Tone.TEXT)


def _evidence_row(key: str, value: object) -> tuple[Cell, Cell]:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return Cell(key, Tone.MUTED, mono=True), Cell(text, mono=True)
