"""How long the user waits. Each yields seconds. The lab's hosts share this computer's clock."""

import time

from gpudeck.model.host import Host
from tests.lab.tools import engine

STAMP = "import time; print('began', time.time())"
NEVER_FLUSHES = """
import time
for _ in range(30):
    time.sleep(1.13)
    print(time.time(), "samples/s")
"""


def first_sample(scene):
    """From saving a host to its GPUs' readings on a painted card."""
    scene.window.fleet.arrange("Cards", "", "")
    cards = scene.window.fleet.cards
    for number in range(10):
        name = scene.lab.add_loopback_host(f"ws{number}").name
        began = time.time()
        scene.deck.catalog.save_host(Host(name=name))
        yield (
            scene.wait(lambda n=number: len(cards.items) > n and _has_readings(cards.items[n]))
            - began
        )


def spawn_command(scene):
    """From the end of the preflight to the first line of the last of two hosts' ranks."""
    return _spawn(scene, launcher="command", command=f'python3 -c "{STAMP}"')


def spawn_torchrun(scene):
    """The same, which now includes torchrun's own import of PyTorch, and its rendezvous."""
    scene.home.environment("torch", venv=str(engine("torch")))
    return _spawn(scene, launcher="torchrun", environment="torch", command=f'python -c "{STAMP}"')


def print_to_plot(scene):
    """From `print` to the painted curve. The script prints the time as its rate."""
    _prepare(scene, command="python3 job.py", hosts=["ws01"])
    (scene.lab.hosts["ws01"].home / "job.py").write_text(NEVER_FLUSHES)
    scene.window.navigation.go_to(scene.window.jobs)
    scene.deck.jobs.start(scene.deck.preflight.run(scene.deck.catalog.job("p"), 10))
    view = scene.window.jobs.view
    for index in range(30):
        shown = scene.wait(lambda index=index: len(view.figures.rates) > index)
        yield shown - view.curves.throughput.curves[0].getData()[1][index]


def _has_readings(host):
    return any(gpu.temperature_c for gpu in host.status.gpus)


def _prepare(scene, **profile):
    for name in ("ws01", "ws02"):
        scene.lab.add_loopback_host(name)
    scene.home.hosts("ws01", "ws02")
    scene.home.profile("p", **{"hosts": ["ws01", "ws02"], "gpus": 0} | profile)
    scene.deck.catalog.reload()


def _spawn(scene, **profile):
    deck = scene.deck
    _prepare(scene, **profile)
    for _ in range(5):
        report = deck.preflight.run(deck.catalog.job("p"), 10)
        assert report.passed, report.findings
        run = deck.jobs.start(report).run
        scene.wait(lambda run=run: any(r.id == run and r.finished for r in deck.jobs.known))
        lines = [line.text.split() for _, line in deck.jobs.store.lines(run)]
        first, second = (float(words[1]) for words in lines if words[:1] == ["began"])
        yield max(first, second) - report.time
