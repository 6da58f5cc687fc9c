"""The settings, as a form."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtWidgets import QBoxLayout, QWidget

from gpudeck.gui.background import BackgroundView
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.destination_fields import DestinationsField, PeopleField
from gpudeck.gui.status_page_settings import status_page_rows
from gpudeck.gui.widgets.dialogs import ask
from gpudeck.gui.widgets.fields import (
    ChoiceField,
    Field,
    FlagField,
    Form,
    LineField,
    number_or_text,
)
from gpudeck.gui.widgets.form_dialog import FormDialog
from gpudeck.gui.widgets.tabbed_form import TabbedForm
from gpudeck.model.settings import DEFAULTS, LONGEST_POLL_S, Settings
from gpudeck.model.validation import Invalid, validate
from gpudeck.model.wording import counted

THEMES = {"As the system": "system", "Dark": "dark", "Light": "light"}
INTERVALS = {counted(n, "second"): n for n in range(1, LONGEST_POLL_S + 1)}
SPACING = 12

Rows = list[Mapping[str, Field] | str]


class SettingsDialog(FormDialog):
    def __init__(self, bridge: Bridge, parent: QWidget) -> None:
        self._catalog = bridge.deck.catalog
        self._before = bridge.settings
        service = BackgroundView(bridge)
        super().__init__(parent, "Settings", _form(bridge, service), "Save", self._save, 660)
        self.rejected.connect(service.undo)
        self.form.load(self._before.model_dump())

    def _save(self, data: Mapping[str, Any]) -> None:
        if field_errors := self.form.own_field_errors():
            raise Invalid(field_errors)
        new = validate(Settings, data)
        old = self._before
        losses = [
            f"{what} older than {counted(days, 'day')} will be deleted."
            for what, days, before in (
                ("Readings", new.history_days, old.history_days),
                ("GPU-hours and incidents", new.usage_days, old.usage_days),
            )
            if days < before
        ]
        if losses:
            text = " ".join([*losses, "This cannot be undone."])
            if not ask(self, "Keep less history?", text, ("Keep less", "danger")):
                raise Invalid([])
        self._catalog.save_settings(new, old)


def _form(bridge: Bridge, service: BackgroundView) -> Form:
    return TabbedForm(
        {
            "General": _general(service),
            "Thresholds": Form(_thresholds(), SPACING),
            "Alerts": Form(_alerts(bridge), SPACING),
            "People": Form([{"people_urls": PeopleField(bridge)}], SPACING),
            "Status page": Form(status_page_rows(bridge)),
        }
    )


def _general(service: BackgroundView) -> Form:
    rows: Rows = [
        {
            "theme": ChoiceField("Theme", THEMES),
            "poll_interval_s": ChoiceField("Read the hosts every", INTERVALS),
        },
        "History",
        _numbers(
            history_days="Keep readings for 2 to 90 days",
            usage_days="Keep GPU-hours and incidents, days",
        ),
        "Waiting runs",
        _numbers(
            queue_settle_s="A GPU must stay free, seconds",
            queue_max_gpus="GPUs at most, 0 for no limit",
            queue_cpu_runs="CPU runs at once on a host",
        ),
    ]
    form = Form(rows, SPACING)
    layout = form.layout()
    assert isinstance(layout, QBoxLayout)
    layout.insertWidget(len(rows), service)
    return form


def _thresholds() -> Rows:
    return [
        _numbers(
            idle_below_pct="A GPU is idle below, % load", held_after_min="Held idle after, minutes"
        ),
        {"desktop_programs": _desktop_programs()},
        "Disks and clocks",
        _numbers(
            disk_low_pct="A disk is nearly full under, % free", disk_low_gb="And under, GB free"
        ),
        _numbers(clock_skew_s="A clock is off by, seconds"),
    ]


def _alerts(bridge: Bridge) -> Rows:
    return [
        {"notify_urls": DestinationsField(bridge)},
        "On this desktop, notify me of",
        {
            "notify_errors": FlagField("New errors"),
            "notify_offline": FlagField("Hosts going offline"),
            "notify_jobs": FlagField("Jobs' alerts, starts and ends"),
        },
    ]


def _desktop_programs() -> Field:
    return LineField(
        "More desktop programs, which leave a GPU free",
        "obs, steam*",
        "Common desktops, browsers and remote desktops are known already.",
        mono=True,
        parse=lambda text: text.replace(",", " ").split(),
        describe=", ".join,
    )


def _numbers(**titles: str) -> dict[str, Field]:
    return {
        key: LineField(title, str(getattr(DEFAULTS, key)), parse=number_or_text)
        for key, title in titles.items()
    }
