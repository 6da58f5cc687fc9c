"""A cluster on one machine: real SSH servers in front of scripted GPUs. See docs/testing.md."""

from tests.lab.host import Host
from tests.lab.lab import Lab
from tests.lab.namespace_host import ONLY_SSH, NamespaceHost
from tests.lab.network import Link
from tests.lab.scenario import Gpu, GpuProcess, Scenario

__all__ = ["ONLY_SSH", "Gpu", "GpuProcess", "Host", "Lab", "Link", "NamespaceHost", "Scenario"]
