"""Adding, editing and removing hosts, and approving their keys."""

import re
import socket
from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import Action
from gpudeck.gui.widgets.dialogs import Dialog, ask
from gpudeck.gui.widgets.fields import FlagField, Form, LineField, number_or_text
from gpudeck.gui.widgets.form_dialog import FormDialog
from gpudeck.gui.widgets.layout import column, panel, row
from gpudeck.gui.widgets.text import Label
from gpudeck.model.host import Host
from gpudeck.model.mistakes import validate
from gpudeck.model.status import HostState, HostStatus, KeyOffer
from gpudeck.model.wording import listed
from gpudeck.services.fleet import Fleet

FROM_CONFIG = "From your SSH config"
SSH_KEYS = ("address", "user", "port", "identity", "jump")


class HostActions:
    def __init__(self, bridge: Bridge, parent: QWidget) -> None:
        self._bridge, self._parent = bridge, parent
        self._catalog = bridge.deck.catalog
        self._just_saved: set[str] = set()
        bridge.fleet_changed.connect(self._offer_new_keys)

    def menu(self, name: str) -> list[tuple[str, Action | None]]:
        status = self._bridge.fleet.hosts[name].status
        return [
            *filter(None, [self.next_step(status)]),
            ("Edit…", partial(self.edit, name)),
            ("Remove…", partial(self.remove, name)),
        ]

    def next_step(self, status: HostStatus) -> tuple[str, Action] | None:
        """Name what the user can do about a host that is not connected."""
        if status.key_offer:
            return "Review key…", partial(self.review_key, status.name, status.key_offer)
        if status.state in (
            HostState.UNREACHABLE,
            HostState.NEEDS_LOGIN,
            HostState.HOST_KEY_REFUSED,
        ):
            return "Reconnect", partial(self._bridge.deck.monitor.reconnect, status.name)
        return None

    def add(self) -> None:
        self._open("Add a host", "Add host", None)

    def edit(self, name: str) -> None:
        self._open(f"Edit {name}", "Save", self._catalog.contents.inventory.get(name))

    def watch_this_computer(self) -> None:
        name = re.sub(r"[^\w-]", "", socket.gethostname().partition(".")[0]).strip("-") or "desk"
        self._bridge.run(lambda: self._catalog.save_host(Host(name=name, local=True)))

    def remove(self, name: str) -> None:
        text = "It leaves the inventory. Nothing on the host itself changes."
        if files := self._catalog.contents.files_naming(name):
            text += f"\n\nThese name it, and will need editing: {listed(files)}."
        runs = [r.title for r in self._bridge.deck.jobs.known if name in r.hosts and not r.finished]
        if runs:
            text += f"\n\n{listed(runs)} will go on there, out of sight."
        if ask(self._parent, f"Remove {name}?", text, ("Remove", "danger")):
            self._bridge.run(lambda: self._catalog.remove_hosts([name]))

    def review_key(self, name: str, offer: KeyOffer) -> None:
        fingerprint = Label(f"{offer.key_type}\n{offer.fingerprint}", 12, mono=True, wrap=True)
        advice = (
            "To be sure, compare it with what `ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub` "
            f"shows on the host. Trusting it adds it to {offer.known_hosts}."
        )
        body = column(
            Label(
                f"{offer.name} is not in known_hosts. It identifies itself by this key:", wrap=True
            ),
            panel(row(fingerprint, margins=12), "inset"),
            Label(advice, 12, tone=Tone.MUTED, wrap=True),
        )
        answers = [("Trust and connect", "")]
        if Dialog(self._parent, f"Trust the key of {name}?", body, answers, 500).ask():
            self._bridge.run(lambda: self._bridge.deck.monitor.trust(offer))

    def _open(self, title: str, verb: str, before: Host | None) -> None:
        def save(data: Mapping[str, Any]) -> None:
            host = validate(Host, data)
            self._catalog.save_host(host, before)
            saved.append(host.name)

        saved: list[str] = []
        FormDialog(self._parent, title, _host_form(before), verb, save, 540).ask()
        self._just_saved.update(saved)
        self._offer_new_keys(self._bridge.fleet)

    def _offer_new_keys(self, fleet: Fleet) -> None:
        """Ask at once about a host that the user has just entered; others wait for a click."""
        for name in self._just_saved & fleet.hosts.keys():
            status = self._bridge.deck.monitor.status(name)
            if name in self._just_saved and status and status.settled:
                self._just_saved.discard(name)
                if status.key_offer:
                    self._bridge.post(partial(self.review_key, name, status.key_offer))


def _host_form(host: Host | None) -> Form:
    groups = LineField(
        "Groups",
        "vision, floor2",
        parse=lambda text: re.findall(r"[^\s,@]+", text),
        describe=", ".join,
    )
    form = Form(
        [
            {"name": LineField("Name", "ws01", "As you would type it after ssh"), "groups": groups},
            {"address": LineField("Address", "The same as the name")},
            {
                "user": LineField("User", FROM_CONFIG),
                "port": LineField("Port", FROM_CONFIG, parse=number_or_text),
            },
            {
                "identity": LineField("Key file", FROM_CONFIG),
                "jump": LineField("Jump host", FROM_CONFIG),
            },
            {
                "python": LineField("Python on the host", "python3"),
                "run_dir": LineField("Folder for run logs", "~/.local/state/gpudeck/runs"),
            },
            {"note": LineField("Note")},
            {
                "local": FlagField("This computer, without SSH"),
                "maintenance": FlagField("In maintenance"),
            },
        ]
    )

    def enable_ssh_fields() -> None:
        for key in SSH_KEYS:
            form.fields[key].editor.setEnabled(not form.fields["local"].value())

    form.load(host.model_dump() if host else {})
    form.fields["name"].editor.setEnabled(host is None)
    form.fields["local"].edited.connect(enable_ssh_fields)
    enable_ssh_fields()
    return form
