"""A dialog around a form, which stays open until what was typed has been accepted."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtWidgets import QWidget

from gpudeck.gui.widgets.dialogs import Dialog
from gpudeck.gui.widgets.fields import Form
from gpudeck.model.mistakes import Invalid, Mistake
from gpudeck.store.problems import BadFile


class FormDialog(Dialog):
    """`submit` acts on the form's data, or raises `Invalid` or `BadFile`."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        form: Form,
        verb: str,
        submit: Callable[[Mapping[str, Any]], object],
        width: int = 460,
    ) -> None:
        super().__init__(parent, title, form, [(verb, "primary")], width)
        self.form = form
        self._submit = submit
        form.edited.connect(lambda: form.show_mistakes([]))

    def accept(self) -> None:
        if submit_form(self.form, self._submit):
            super().accept()


def submit_form(form: Form, submit: Callable[[Mapping[str, Any]], object]) -> bool:
    """Say whether it worked. If not, the form shows why."""
    try:
        submit(form.data())
    except Invalid as error:
        form.show_mistakes(error.mistakes)
    except BadFile as error:
        form.show_mistakes([Mistake((), str(error))])
    else:
        return True
    return False
