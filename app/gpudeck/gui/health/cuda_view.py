"""The Drivers and CUDA tab: a column for each thing that is called "the CUDA version"."""

from collections.abc import Mapping

from gpudeck.checks.comparison import NONE, unfit_for_driver
from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.health.environments import LOGIN, EnvironmentReadings
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import button
from gpudeck.gui.widgets.layout import column
from gpudeck.gui.widgets.sheet import Sheet
from gpudeck.gui.widgets.table import Cell
from gpudeck.gui.widgets.tabs import LiveView, card
from gpudeck.gui.widgets.text import Label
from gpudeck.model.facts import Toolkit
from gpudeck.model.finding import Finding
from gpudeck.model.ordering import natural_key
from gpudeck.model.status import Node
from gpudeck.model.vitals import Installed
from gpudeck.model.wording import UNKNOWN
from gpudeck.rules.cuda import newest_cuda

TITLES = (
    "Host", "Loaded module", "Module on disk", "Library", "Newest kernel", "Driver supports",
    "Toolkits (● default)", "nvcc on PATH",
)  # fmt: skip
MISMATCH = ("driver-library-mismatch",)
NOT_LOADED = ("nvml-driver-not-loaded", "nouveau-loaded")
HELP = (
    "The loaded module and the library must be one version. “Driver supports” is what nvidia-smi "
    "calls the CUDA version: a limit, and nothing installed. Toolkits and nvcc matter for "
    "compiling. PyTorch and JAX run on the CUDA that their environment bundles."
)


class CudaView(LiveView):
    def __init__(self, bridge: Bridge, readings: EnvironmentReadings) -> None:
        super().__init__()
        self._bridge = bridge
        self._readings = readings
        self._with_environments = False
        self.sheet = Sheet("Drivers and CUDA")
        read = button("Read environments", self._read_environments, icon="refresh")
        read.setToolTip("Activates each environment on each host, to see what it bundles")
        body = column((self.sheet, 1), Label(HELP, 12, tone=Tone.MUTED, wrap=True))
        note = "Read from files, so it works while NVML does not"
        self.setLayout(column(card("Drivers and CUDA", body, read, note=note), margins=16))
        bridge.second_passed.connect(self.refresh)
        readings.changed.connect(self.refresh)

    def fill(self) -> None:
        fleet = self._bridge.fleet
        names = [n for n in self._readings.environments if self._with_environments and n != LOGIN]
        installed = [self._readings.of(name) for name in names]
        rows = []
        for node in sorted(fleet.nodes, key=lambda node: natural_key(node.name)):
            if (
                node.driver
                or node.facts.driver_library
                or node.facts.toolkits
                or node.vitals.pci_gpus
            ):
                findings = {
                    s.finding.code: s.finding
                    for s in fleet.tracked_findings
                    if node.name in s.finding.hosts
                }
                bundles = [_bundle(node, each.get(node.name)) for each in installed]
                rows.append([*_row(node, findings), *bundles])
        self.sheet.show_sheet([*TITLES, *(f"{name} bundles" for name in names)], rows)

    def _read_environments(self) -> None:
        self._with_environments = True
        self._readings.forget()


def _row(node: Node, findings: Mapping[str, Finding]) -> list[Cell]:
    def cell(text: str | None, *codes: str, hint: str = "") -> Cell:
        finding = next((findings[code] for code in codes if code in findings), None)
        if finding:
            mark = marks.SEVERITY[finding.severity].saying(text or NONE)
            return Cell(mark=mark, flagged=finding.is_problem, hint=finding.message)
        return Cell(text or UNKNOWN, Tone.MUTED if text in (None, NONE) else Tone.TEXT, hint=hint)

    facts = node.facts
    vitals = node.vitals
    running = vitals.running_kernel
    newest = vitals.newest_kernel
    nvcc = vitals.nvcc
    toolkits = ", ".join(map(_toolkit_text, facts.toolkits))
    newest_text = None
    if newest:
        newest_text = newest.release if newest.has_module else f"{newest.release}, no module"
    return [
        Cell(node.name, bold=True),
        cell(
            facts.driver_module or node.driver or NONE,
            *MISMATCH,
            *NOT_LOADED,
            "driver-not-installed",
        ),
        cell(NONE if running and not running.has_module else vitals.module_on_disk),
        cell(facts.driver_library, *MISMATCH, "nvml-no-library"),
        cell(newest_text, "next-kernel-lacks-module", "next-module-differs"),
        cell(node.sample.cuda or newest_cuda(node.driver or "")),
        cell(
            toolkits or NONE,
            "toolkit-needs-newer-driver",
            "toolkit-link-dangling",
            "toolkit-too-new-for-card",
            hint="\n".join(toolkit.path for toolkit in facts.toolkits),
        ),
        cell(
            nvcc.version if nvcc else NONE,
            "nvcc-needs-newer-driver",
            "nvcc-differs-from-toolkit",
            hint=nvcc.path if nvcc else "None on the PATH that commands get over SSH.",
        ),
    ]


def _toolkit_text(toolkit: Toolkit) -> str:
    version = toolkit.version or "unknown version"
    return f"{version} ●" if toolkit.default else version


def _bundle(node: Node, installed: Installed | None) -> Cell:
    if installed is None:
        return Cell("Reading…", Tone.MUTED)
    if installed.activation_error:
        return Cell(
            mark=marks.SKIPPED.saying("not there"), tone=Tone.MUTED, hint=installed.activation_error
        )
    parts = {"CUDA": installed.cuda, "cuDNN": installed.cudnn, "NCCL": installed.nccl}
    parts["nvcc"] = (
        installed.nvcc.version if installed.nvcc and installed.nvcc != node.vitals.nvcc else None
    )
    hint = ", ".join(f"{name} {version}" for name, version in parts.items() if version)
    text = ".".join((installed.cuda or "").split(".")[:2])
    if reason := unfit_for_driver(node, installed.cuda):
        return Cell(mark=marks.ERROR.saying(text), flagged=True, hint=f"{hint}\n{reason[1]}")
    return Cell(text or NONE, Tone.TEXT if text else Tone.MUTED, hint=hint)
