"""A table of environment variables."""

from collections import Counter
from collections.abc import Mapping

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QLineEdit, QWidget

from gpudeck.gui import theme
from gpudeck.gui.widgets.controls import button, icon_button
from gpudeck.gui.widgets.fields import Field
from gpudeck.gui.widgets.layout import clear, column, discard, panel, restyle, row
from gpudeck.model.mistakes import Mistake
from gpudeck.model.variables import is_secret


class VariableRow(QWidget):
    """A secret-looking value is hidden except while it is being edited."""

    def __init__(self, name: str, value: str) -> None:
        super().__init__()
        self.name = QLineEdit(name, placeholderText="NAME")
        self.value = QLineEdit(placeholderText="value", maxLength=1 << 20)
        self.value.setText(value)
        self.value.setToolTip("$NAME and ~ expand on the host. $$ is a dollar. All else is text.")
        self.remove = icon_button("close", "Remove variable")
        for box, meaning in ((self.name, "Variable name"), (self.value, "Variable value")):
            box.setFont(theme.font(12, mono=True))
            box.setCursorPosition(0)
            box.setAccessibleName(meaning)
        self.setLayout(row((self.name, 4), (self.value, 3), self.remove, spacing=4))
        self.value.installEventFilter(self)
        self.name.textChanged.connect(lambda: self._cover(editing=False))
        self._cover(editing=False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self._cover(editing=event.type() == QEvent.Type.FocusIn)
        return False

    def _cover(self, editing: bool) -> None:
        hidden = is_secret(self.name.text()) and not editing
        self.value.setEchoMode(QLineEdit.EchoMode.Password if hidden else QLineEdit.EchoMode.Normal)


class VariablesField(Field):
    def __init__(self) -> None:
        self.rows: list[VariableRow] = []
        self._list = column(spacing=4)
        self.add_button = button(
            "Add variable", lambda: self._add("", "").name.setFocus(), kind="link"
        )
        super().__init__("Variables", panel(self._list), corner=self.add_button)

    def value(self) -> dict[str, str]:
        return dict(self._pairs())

    def load(self, value: Mapping[str, str] | None) -> None:
        clear(self._list)
        self.rows = []
        for name, text in (value or {}).items():
            self._add(name, text)

    def own_mistakes(self) -> list[Mistake]:
        counts = Counter(name for name, _ in self._pairs())
        return [
            Mistake((name,), "It is listed twice.") for name, count in counts.items() if count > 1
        ]

    def show_mistakes(self, mistakes: list[Mistake]) -> None:
        super().show_mistakes(mistakes)
        wrong = {each.key for each in mistakes}
        for each in self.rows:
            restyle(each.name, "invalid", (each.name.text().strip(),) in wrong)

    def _pairs(self) -> list[tuple[str, str]]:
        pairs = ((each.name.text().strip(), each.value.text()) for each in self.rows)
        return [pair for pair in pairs if any(pair)]

    def _add(self, name: str, value: str) -> VariableRow:
        added = VariableRow(name, value)
        added.name.textChanged.connect(self.edited)
        added.value.textChanged.connect(self.edited)
        added.remove.clicked.connect(lambda: self._remove(added))
        self.rows.append(added)
        self._list.addWidget(added)
        QWidget.setTabOrder(added.name, added.value)
        return added

    def _remove(self, removed: VariableRow) -> None:
        self.rows.remove(removed)
        discard(removed)
        self.edited.emit()
