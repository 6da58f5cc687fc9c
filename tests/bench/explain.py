"""`gpudeck explain --log` on 100 MB of each kind of log, whose failure is its last line."""

import base64
import json
import random
import subprocess
import tempfile
from itertools import count, islice
from pathlib import Path

from tests.bench.figures import run_gpudeck

FAILURE = "\nOSError: [Errno 28] No space left on device\n"
TRACEBACK = """\
[rank{rank}]: Traceback (most recent call last):
[rank{rank}]:   File "/srv/job/data.py", line 31, in load
[rank{rank}]:     image = decode(paths[{step}])
[rank{rank}]: ValueError: cannot decode image {step}
[rank{rank}]: Skipping this sample
"""
KINDS = {
    "training": "epoch 3 step {step} rank {rank} loss {loss:.4f} lr 3e-04 {loss:.1f} samples/s\n",
    "unique lines": "step {step} loss {loss:.4f} read {name}.tar from the training set\n",
    "redraws": "\r\x1b[32m {rank}7%|███▎      | {step}/9000000 [01:02<13:14, {loss:.2f}it/s]",
    "NCCL INFO": "ws0{rank}:811:902 [{rank}] NCCL INFO comm 0x{id:x} rank {rank} nranks 8 "
    "AllReduce: opCount {step:x} count 4096 datatype 7 op 0 root 0\n",
    "one warning": "[W304 10:53:04.{step} socket.cpp:697] [c10d] The client socket has failed to "
    "connect to ws01:29500 (errno: 111 - Connection refused), retrying\n",
    "one traceback": TRACEBACK,
    "endless line": "step {step} loss {loss:.4f} in {name}; ",
}


def explain_log(scene):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        for kind, form in KINDS.items():
            small_s, _ = _explain(_write(path, form, 25))
            large_s, peak_mb = _explain(_write(path, form, 100))
            print(
                f"  {kind:15}{large_s:5.1f} s{peak_mb:5.0f} MB"
                f"{large_s / small_s:5.1f} times as long as 25 MB"
            )
            yield large_s


def _write(path, form, size_mb):
    chance, steps = random.Random(0), count()
    with path.open("wb") as log:
        while log.tell() < size_mb * 1_000_000:
            log.write("".join(_fill(form, step, chance) for step in islice(steps, 1000)).encode())
        log.write(FAILURE.encode())
    return path


def _fill(form, step, chance):
    number = chance.getrandbits(48)
    name = base64.b64encode(number.to_bytes(6)).decode()
    return form.format(step=step, rank=step % 8, loss=chance.random() * 9, id=number, name=name)


def _explain(path):
    took_s, peak_mb, output = run_gpudeck(
        "explain", "--log", path, "--json", stdout=subprocess.PIPE
    )
    assert json.loads(output)["findings"][0]["cause"] == "disk-full", output
    return took_s, peak_mb
