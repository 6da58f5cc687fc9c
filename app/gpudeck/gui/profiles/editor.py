"""Edits one profile or environment file in a form, and asks before discarding changes."""

from collections.abc import Callable, Mapping
from typing import Any, Generic

from PySide6.QtCore import QObject, Signal

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.profiles.settings_form import SettingsForm
from gpudeck.gui.widgets.dialogs import ask
from gpudeck.gui.widgets.fields import Form, LineField
from gpudeck.gui.widgets.form_dialog import FormDialog
from gpudeck.model.validation import FieldError, Invalid, Key, validate
from gpudeck.services import Contents, FileError, LoadedFile, Setting, TomlFolder


class Editor(QObject, Generic[Setting]):
    """Keeps a form and its file in step.

    `value` is what the form holds, or None if it has `field_errors` or is not in use.
    """

    changed = Signal()

    def __init__(
        self,
        bridge: Bridge,
        form: SettingsForm,
        noun: str,
        toml_folder: TomlFolder[Setting],
        entries: Callable[[Contents], Mapping[str, LoadedFile[Setting]]],
    ) -> None:
        super().__init__(form)
        self.form = form
        self.noun = noun
        self.toml_folder: TomlFolder[Setting] = toml_folder
        self.name: str | None = None
        self.value: Setting | None = None
        self.field_errors: list[FieldError] = []
        self._bridge = bridge
        self._catalog = bridge.deck.catalog
        self._entries: Callable[[Contents], Mapping[str, LoadedFile[Setting]]] = entries
        self._saved: Setting | None = None
        self._typed: Setting | None = None
        self._is_draft = False
        form.edited.connect(self._read_form)
        bridge.contents_changed.connect(self._follow_files)

    @property
    def entries(self) -> Mapping[str, LoadedFile[Setting]]:
        return self._entries(self._catalog.contents)

    @property
    def entry(self) -> LoadedFile[Setting] | None:
        return self.entries.get(self.name or "")

    @property
    def is_editing(self) -> bool:
        return self._is_draft or self._saved is not None

    @property
    def is_dirty(self) -> bool:
        # Compared as text, since the order of variables counts.
        return self._is_draft or repr(self._typed) != repr(self._saved)

    def open(self, name: str | None) -> bool:
        """Switch to another file. Return False if the user would rather stay."""
        if name != self.name:
            if not self.may_leave():
                return False
            self._load(name)
        return True

    def may_leave(self) -> bool:
        if not self.is_dirty:
            return True
        text = f"The changes to this {self.noun} have not been saved."
        answer = ask(
            self.form, f"Save {self.name}?", text, ("Discard", "danger"), ("Save", "primary")
        )
        if answer == "Discard":
            self.revert()
        return answer == "Discard" or (answer == "Save" and self.save())

    def revert(self) -> None:
        self._load(self.name if self.entry else next(iter(self.entries), None))

    def save(self) -> bool:
        if self.name is None or self.value is None:
            self._bridge.failed.emit(
                f"{self.name} cannot be saved until the marked fields are corrected."
            )
            return False
        if self.is_dirty:
            try:
                self.toml_folder.save(self.name, self.value, self._saved)
            except (FileError, Invalid) as error:
                self._bridge.failed.emit(str(error))
                return False
            self._saved = self._typed
            self._is_draft = False
            self._reload_files()
        return True

    def change(self, changes: Mapping[Key, object]) -> None:
        """Edit the form as the user would. None removes a key.

        The other fields are left alone, since the user may be typing in one.
        """
        data = self.form.data()
        for (*path, key), value in changes.items():
            table = data
            for name in path:
                table = table.setdefault(name, {})
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        for name in self.form.fields.keys() & {key[0] for key in changes}:
            self.form.fields[name].load(data.get(name))
        self._read_form()

    def create(self, start: Setting, suggestion: str = "") -> bool:
        """Ask for a name, and open an unsaved draft."""
        if not self.may_leave():
            return False
        name = self._ask_name(f"New {self.noun}", "Create", suggestion, self.toml_folder.new_path)
        if name is not None:
            self.open_draft(name, start.model_dump())
        return name is not None

    def open_draft(self, name: str, keys: Mapping[str, Any]) -> None:
        self.name = name
        self._saved = None
        self._is_draft = True
        self.form.load(keys)
        self._read_form()

    def duplicate(self, name: str) -> None:
        if self.may_leave():
            copy = self._ask_name(
                f"Duplicate {name}",
                "Duplicate",
                f"{name}-copy",
                lambda new: self.toml_folder.duplicate(name, new),
            )
            if copy is not None:
                self._reload_files()
                self._load(copy)

    def delete(self, name: str, consequence: str = "") -> None:
        text = f"Its file is deleted, and this cannot be undone. {consequence}"
        if ask(self.form, f"Delete {name}?", text, ("Delete", "danger")):
            try:
                self.toml_folder.delete(name)
            except FileError as error:
                self._bridge.failed.emit(str(error))
                return
            if name == self.name:
                self._load(None)
            self._reload_files()

    def _ask_name(
        self, title: str, verb: str, suggestion: str, take: Callable[[str], object]
    ) -> str | None:
        def submit(data: Mapping[str, Any]) -> None:
            take(data.get("name", ""))

        field = LineField("Name")
        field.load(suggestion or None)
        field.input.selectAll()
        accepted = FormDialog(self.form, title, Form([{"name": field}]), verb, submit, 400).ask()
        return str(field.value()) if accepted else None

    def _reload_files(self) -> None:
        self._catalog.reload()
        self._follow_files()

    def _follow_files(self) -> None:
        """Load edits made outside the app. Unsaved changes stay, and are merged on saving."""
        entry = self.entry
        if not self.is_dirty and (entry is None or repr(entry.value) != repr(self._saved)):
            self.revert()
        else:
            self._read_form()

    def _load(self, name: str | None) -> None:
        self.name = name
        self._is_draft = False
        self._saved = self.entry.value if self.entry else None
        self._fill(self._saved)

    def _fill(self, value: Setting | None) -> None:
        self.form.load(value.model_dump() if value else {})
        self._read_form()

    def _read_form(self) -> None:
        contents = self._catalog.contents
        self._typed = None
        self.field_errors = []
        if self.is_editing:
            self.form.offer(contents, self._bridge.fleet)
            self.field_errors = self.form.own_field_errors()
            try:
                typed = validate(self.toml_folder.model, self.form.data())
            except Invalid as error:
                self.field_errors += error.field_errors
            else:
                self._typed = None if self.field_errors else typed
                self.field_errors += contents.field_errors_in(typed)
        self.value = None if self.field_errors else self._typed
        self.form.show_field_errors(self.field_errors)
        self.changed.emit()
