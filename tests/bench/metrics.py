"""What `gpudeck metrics --log` costs on 100 MB of each kind of log, beside the release."""

import os
import random
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path
from unittest import mock

from tests.bench.figures import Figure, run_gpudeck
from tests.bench.released import COMMIT, released

MEGABYTE = 1_000_000


def metrics_log():
    """Time the release and today's code, one after the other, on each kind."""
    with tempfile.TemporaryDirectory() as folder, released() as release:
        path = Path(folder) / "train.log"
        for kind in KINDS:
            _write(path, kind, 100 * MEGABYTE)
            name = kind.__name__.strip("_").replace("_", " ")
            released_s, _ = _measure(path, release)
            seconds, peak_mb = _measure(path, {})
            yield Figure(f"{name}: {COMMIT}", released_s, "s")
            yield Figure(f"{name}: now", seconds, "s")
            yield Figure(f"{name}: ratio", seconds / released_s, "", most=0.5)
            yield Figure(f"{name}: peak memory", peak_mb, "MB")


def _write(path, kind, size):
    chance, steps = random.Random(0), count()
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(kind(next(steps), chance).encode(errors="surrogateescape"))


def _measure(path, variables):
    with mock.patch.dict(os.environ, variables):
        return run_gpudeck("metrics", "--log", path, "--json", stdout=subprocess.DEVNULL)[:2]


def _stamp(step):
    when = time.gmtime(1.7e9 + step // 8)
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', when)},{step % 8 * 125:03}"


def _all_figures(step, chance):
    loss, rate = chance.uniform(0, 12), chance.uniform(900, 30_000)
    return (
        f"{_stamp(step)} - train - INFO - step {step} | loss {loss:.4f} | {rate:,.1f} samples/s\n"
    )


def _short_figures(step, chance):
    return f"step {step}  loss {chance.random():.4f}  {chance.uniform(9e3, 3e4):,.0f} samples/s\n"


def _json_lines(step, chance):
    keys = ("loss", "lr", "grad_norm", "accuracy", "mfu", "tokens_per_sec")
    fields = ", ".join(f'"{key}": {chance.expovariate(0.1)}' for key in keys)
    return f'{{"time": {1.7e9 + step / 7}, "step": {step}, {fields}}}\n'


def _only_counters(step, chance):
    return (
        f"{_stamp(step)} - train - INFO - epoch {step // 5000} finished step {step % 5000}/5000\n"
    )


def _tqdm_redraws(step, chance):
    done = step % 5000
    bar = ("█" * (done // 500) + " ▏▎▍▌▋▊▉"[done % 500 // 63]).ljust(10)
    figures = f"{chance.uniform(5, 15):5.2f}it/s, loss={chance.random():.3g}"
    return f"\rEpoch {step // 5000}: {done // 50:3}%|{bar}| {done}/5000 [01:02<01:33, {figures}]"


def _keras_colours(step, chance):
    done = step % 400
    bar = f"\x1b[32m{'━' * (done // 20)}\x1b[0m\x1b[37m{'━' * (20 - done // 20)}\x1b[0m"
    figures = f"{chance.randint(40, 120)}ms/step - loss: {chance.random():.4f}"
    return "\b" * 80 + f"\r\x1b[1m{done:3}/400\x1b[0m {bar} \x1b[1m14s\x1b[0m {figures}"


def _no_figures(step, chance):
    return f"ws01:{step}:{step} [0] NCCL INFO comm 0x{chance.getrandbits(64):x} via NET/Socket/0\n"


def _endless_line(step, chance):
    return "step 1 loss 0.5 1,234 img/s " * 1000


def _random_bytes(step, chance):
    return chance.randbytes(10_000).decode(errors="surrogateescape")


KINDS = (
    _all_figures,
    _short_figures,
    _json_lines,
    _only_counters,
    _tqdm_redraws,
    _keras_colours,
    _no_figures,
    _endless_line,
    _random_bytes,
)
