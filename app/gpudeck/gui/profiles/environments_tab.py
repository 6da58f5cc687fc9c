"""The Environments tab: an environment's form, and what it does on each host."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.profiles.editor import Editor
from gpudeck.gui.profiles.forms import EnvironmentForm
from gpudeck.gui.profiles.preview_view import Block, PreviewView
from gpudeck.gui.profiles.shelf_view import ShelfView
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.banner import EmptyView
from gpudeck.gui.widgets.controls import button, icon_button
from gpudeck.gui.widgets.layout import STRETCH, column, scrolling
from gpudeck.gui.widgets.side_list import Row
from gpudeck.gui.widgets.text import Label
from gpudeck.launchers.shell import environment_lines
from gpudeck.model.environment import Environment
from gpudeck.model.plan import Process, Role
from gpudeck.model.wording import counted, listed


class EnvironmentsTab(QObject):
    def __init__(self, bridge: Bridge, parent: QWidget) -> None:
        super().__init__(parent)
        self._catalog = bridge.deck.catalog
        self.form = EnvironmentForm()
        shelf = self._catalog.environments
        self.editor = Editor(bridge, self.form, "environment", shelf, lambda c: c.environments)
        self.preview = PreviewView("What it does on each host")
        self._users = Label(tone=Tone.MUTED, wrap=True)
        empty = EmptyView(
            "language-python",
            "No environments yet",
            "An environment is the software that a job runs in: a venv or conda environment,\n"
            "a CUDA toolkit and variables. Any number of profiles can share one.",
            button("New environment", self._create, icon="plus", kind="primary"),
        )
        beside = scrolling(column(self.preview, self._users, STRETCH, spacing=12, margins=16))
        new = icon_button("plus", "New environment", self._create, kind="")
        self.view = ShelfView(self.editor, _describe, new, beside, empty)
        self.view.consequence_of_deleting = self._describe_users
        self.editor.changed.connect(self._refresh)

    def _create(self) -> None:
        self.editor.create(Environment())

    def _refresh(self) -> None:
        environment = self.editor.value
        self._users.say(self._describe_users(self.editor.name or "") or "No profile uses it yet.")
        if environment is None:
            self.preview.show_blocks([], "Correct the marked fields to see it.")
            return
        titles = {
            "": "Others" if environment.host else "All hosts",
            **{h: h for h in environment.host},
        }
        self.preview.show_blocks(
            [Block(title, "", _lines(environment, host)) for host, title in titles.items()]
        )

    def _describe_users(self, name: str) -> str:
        profiles = self._catalog.contents.profiles.values()
        users = [each.name for each in profiles if each.value and name in each.value.environments]
        return f"Used by {listed(users)}." if users else ""


def _lines(environment: Environment, host: str) -> str:
    assignments = tuple(environment.assignments_on(host))
    shown = Process(Role.WORKER, (), "~", environment.activation_on(host), assignments).masked()
    return (
        "\n".join(environment_lines(shown)) or "# Nothing: jobs get the variables of an SSH login."
    )


def _describe(name: str, environment: Environment) -> Row:
    parts = (
        environment.venv or (environment.conda and f"conda {environment.conda}"),
        environment.variables and counted(len(environment.variables), "variable"),
    )
    return Row(
        name, name, " · ".join(str(part) for part in parts if part) or "The login's own Python"
    )
