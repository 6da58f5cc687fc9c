"""What a preflight of three hosts costs, and what it saves. Each yields seconds, and needs root."""

import subprocess
import time

from tests.drivers import EXAMPLES
from tests.lab import ONLY_SSH
from tests.lab.tools import engine

HOSTS = ("ws01", "ws02", "ws03")
PATIENCE_S = 300


def beyond_imports(scene):
    """The preflight, less three imports of PyTorch at once, which share this computer's cores."""
    job = _job(scene)
    argv = [engine("torch") / "bin/python", "-c", "import torch, os; os._exit(0)"]
    for _ in range(5):
        began = time.monotonic()
        for process in [subprocess.Popen(argv, stderr=subprocess.DEVNULL) for _ in HOSTS]:
            process.wait()
        imported = time.monotonic()
        assert scene.deck.preflight.run(job, 10).passed
        yield time.monotonic() - imported - (imported - began)


def firewall_found(scene):
    """The whole preflight, where the hosts let in only SSH and the job's port."""
    job = _job(scene, firewall=True)
    for _ in range(3):
        began = time.monotonic()
        assert not scene.deck.preflight.run(job, 10).passed
        yield time.monotonic() - began


def firewall_unchecked(scene):
    """The same job, forced: from its start until it fails, or for `PATIENCE_S` if it never does."""
    jobs = scene.deck.jobs
    run = jobs.start(scene.deck.preflight.run(_job(scene, firewall=True), 10)).run
    began = time.monotonic()
    while not jobs.get(run).must_stop and time.monotonic() - began < PATIENCE_S:
        time.sleep(1)
    yield time.monotonic() - began
    assert not jobs.stop(run, 10).succeeded


def _job(scene, firewall=False):
    for name in HOSTS:
        host = scene.lab.add_namespace_host(name)
        if firewall:
            host.firewall(ONLY_SSH.replace("!= 22", "!= { 22, 29500 }"))
    scene.home.hosts(*HOSTS)
    scene.home.environment("torch", venv=str(engine("torch")))
    keys = {"hosts": HOSTS, "workdir": EXAMPLES, "environment": "torch", "gpus": 0}
    scene.home.profile("p", launcher="torchrun", command="python train_ddp.py", **keys)
    scene.deck.catalog.reload()
    job = scene.deck.catalog.job("p")
    scene.deck.monitor.settle([part.host for part in job.hosts], 10)
    return job
