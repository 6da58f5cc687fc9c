"""What a job would find on a node, seen from inside its environment."""

from enum import StrEnum

from pydantic import Field

from gpudeck.model.base import NodeText, Reported
from gpudeck.model.facts import Toolkit
from gpudeck.model.version import VersionText

FRAMEWORK_TITLES = {"torch": "PyTorch", "tensorflow": "TensorFlow", "jax": "JAX", "mxnet": "MXNet"}


class ImportState(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMEOUT = "timeout"


class Framework(Reported):
    """`required` is False where the job only might import it."""

    name: NodeText
    required: bool = True
    state: ImportState = ImportState.OK
    error: NodeText | None = None
    version: NodeText | None = None
    cuda: VersionText = None
    nccl: VersionText = None
    architectures: tuple[NodeText, ...] = ()

    @property
    def title(self) -> str:
        return " ".join(filter(None, (FRAMEWORK_TITLES.get(self.name, self.name), self.version)))


class Inspection(Reported):
    """After an `activation_error`, nothing else was looked at."""

    activation_error: NodeText | None = None
    workdir: NodeText = ""
    workdir_exists: bool = True
    script_exists: bool | None = None
    missing_programs: tuple[NodeText, ...] = ()
    broken_programs: dict[NodeText, NodeText] = Field(default_factory=dict)
    variables: dict[NodeText, NodeText] = Field(default_factory=dict)
    python: VersionText = None
    toolkit: Toolkit | None = None
    libcuda: VersionText = None
    frameworks: tuple[Framework, ...] = ()
