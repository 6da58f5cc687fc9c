"""The field for choosing hosts and groups, shown as chips in the order chosen."""

from collections.abc import Iterable, Mapping
from functools import partial

from PySide6.QtCore import Qt

from gpudeck.gui import marks
from gpudeck.gui.widgets.controls import Action, attach_menu, button, icon_button
from gpudeck.gui.widgets.fields import Field
from gpudeck.gui.widgets.flow import FlowLayout
from gpudeck.gui.widgets.layout import clear, panel, row
from gpudeck.model.host import Inventory
from gpudeck.model.ordering import natural_key
from gpudeck.model.wording import counted
from gpudeck.services import HostHealth


class HostsField(Field):
    """Its menu gives the free GPUs and the state of each host that is in `health`."""

    def __init__(self, note: str = "") -> None:
        self.inventory = Inventory()
        self.health: Mapping[str, HostHealth] = {}
        self._selectors: list[str] = []
        self._chips = FlowLayout()
        self.add_button = icon_button("chevron-down", "Add a host or group")
        attach_menu(self.add_button, self._menu)
        content = row((panel(self._chips), 1), self.add_button, spacing=0, margins=3)
        content.setAlignment(self.add_button, Qt.AlignmentFlag.AlignTop)
        super().__init__("Hosts", panel(content, "input"), note)

    def value(self) -> list[str]:
        return list(self._selectors)

    def load(self, value: Iterable[str] | None) -> None:
        self._selectors = list(value or ())
        clear(self._chips)
        for selector in self._selectors:
            rest = [each for each in self._selectors if each != selector]
            chip = button(selector, partial(self._change, rest), icon="close", kind="chip")
            chip.setLayoutDirection(Qt.LayoutDirection.RightToLeft)
            chip.setText(f"\N{LEFT-TO-RIGHT MARK}{chip.text()}")  # Keeps the @ of a group in front.
            chip.setAccessibleName(f"Remove {selector}")
            self._chips.addWidget(chip)

    def add(self, selector: str) -> None:
        self._change([*self._selectors, selector])

    def _entry(self, selector: str) -> str:
        """A menu shows what follows a tab in a column of its own."""
        if selector.startswith("@"):
            names = [host.name for host in self.inventory.select([selector])]
            members = [self.health[name] for name in names if name in self.health]
            if not members:
                return selector
            online = [each for each in members if each.status.online]
            state = f"{len(online)} of {len(members)} online"
            return (
                f"{selector}\t{free_gpus(*online)} · {state}" if online else f"{selector}\t{state}"
            )
        host = self.health.get(selector)
        if host is None:
            return selector
        state = marks.host_mark(host.status, host.findings).word
        if not host.status.online:
            return f"{selector}\t{state}"
        return f"{selector}\t{free_gpus(host)} · {state}"

    def _menu(self) -> list[tuple[str, Action | None]]:
        names = sorted(self.inventory.names, key=natural_key)
        known = [*(f"@{group}" for group in self.inventory.groups), *names]
        entries: list[tuple[str, Action | None]] = [
            (self._entry(each), partial(self.add, each))
            for each in known
            if each not in self._selectors
        ]
        return entries or [("Add more hosts on the Fleet page", None)]

    def _change(self, selectors: list[str]) -> None:
        self.load(selectors)
        self.edited.emit()


def free_gpus(*hosts: HostHealth) -> str:
    gpus = [each for host in hosts for each in host.availability]
    if not gpus:
        return "No GPUs found"
    return f"{sum(each.takes_a_job for each in gpus)} of {counted(len(gpus), 'GPU')} free"
