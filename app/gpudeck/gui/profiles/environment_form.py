"""The form of an environment."""

from gpudeck.gui.profiles.overrides_field import OverridesField
from gpudeck.gui.profiles.settings_form import SAME, SettingsForm, offer_choices
from gpudeck.gui.profiles.variables_field import VariablesField
from gpudeck.gui.widgets.fields import ChoiceField, CodeField, Field, Form, LineField
from gpudeck.model.container import ENGINE_TITLES
from gpudeck.model.environment import CONTAINER_KEYS
from gpudeck.services import Contents, Discovered, Fleet

ENGINES = {title: engine for engine, title in ENGINE_TITLES.items()}


class _LinesField(CodeField):
    """A list of texts, one on each line."""

    def __init__(self, title: str, hint: str, note: str) -> None:
        super().__init__(title, hint, note, lines=2)
        self._parse = lambda text: [line.strip() for line in text.splitlines() if line.strip()]
        self._describe = "\n".join


class EnvironmentForm(SettingsForm):
    def __init__(self) -> None:
        self.overrides = OverridesField(lambda: Form(_activation_rows(SAME), spacing=8))
        super().__init__([*_activation_rows(), {"host": self.overrides}])
        self.discovered: Discovered = {}

    def _show_container_fields(self) -> None:
        """Show an engine's settings once there is an image, and any that has a value."""
        forms = [self, *self.overrides.forms.values()]
        has_image = any(form.fields["image"].value() for form in forms)
        for field in (form.fields[key] for form in forms for key in CONTAINER_KEYS):
            field.setVisible(has_image or field.value() is not None)

    def offer(self, contents: Contents, fleet: Fleet) -> None:
        super().offer(contents, fleet)
        self._show_container_fields()
        for key, paths in self.discovered.items():
            offer_choices(self.fields[key], {path: path for path in paths})
            for host, form in self.overrides.forms.items():
                offer_choices(
                    form.fields[key], {path: path for path, on in paths.items() if host in on}
                )


def _activation_rows(hint: str = "") -> list[dict[str, Field]]:
    return [
        *_container_rows(hint),
        {"venv": _path("Virtual environment", hint or "~/venvs/torch")},
        {"conda": _path("Or conda environment", hint or "name or prefix")},
        {"uv": _path("Or uv project", hint or "~/my-project", "The folder of pyproject.toml")},
        {
            "pixi": _path("Or pixi project", hint or "~/my-project"),
            "pixi_environment": LineField("Its environment", hint or "default", mono=True),
        },
        {"cuda": _path("CUDA toolkit", hint or "/usr/local/cuda-12.6", "Wheels need none")},
        {
            "setup": CodeField(
                "Setup lines", hint or "module load nccl", "Run first, in bash", 2 if hint else 4
            )
        },
        {"variables": VariablesField()},
    ]


def _container_rows(hint: str) -> list[dict[str, Field]]:
    image = LineField("Container image", hint or "None", "" if hint else "Name or .sif", mono=True)
    image.setToolTip(
        "Such as nvcr.io/nvidia/pytorch:25.01-py3, or ~/images/torch.sif. The venv, the toolkit "
        "and the setup lines below are then those inside it."
    )
    automatic = {hint: None, "Automatic": "auto"} if hint else {"Automatic": None}
    mounts = _LinesField("Mounts", hint or "/data:/data:ro", "One on each line")
    mounts.setToolTip("The working folder and the output folder are always mounted.")
    return [
        {"image": image},
        {"engine": ChoiceField("Engine", automatic | ENGINES, describe=_describe_engine)},
        {"mounts": mounts},
        {"engine_args": LineField("Engine options", hint or "--shm-size 8g", mono=True)},
    ]


def _describe_engine(engine: str) -> str:
    return "Automatic" if engine == "auto" else engine


def _path(title: str, hint: str, note: str = "") -> Field:
    return ChoiceField(title, {}, note, hint=hint, parse=str)
