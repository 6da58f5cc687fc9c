"""What the desktop rebuilds from changes is the sample that the node took."""

import random
from collections import Counter

import pytest

from gpudeck.model.sample import Sample
from gpudeck.model.split_sample import GAUGES, SplitSample
from gpudeck.node.common.changes import apply_changes
from gpudeck.node.common.wire import encode
from gpudeck.node.gpu_reader.answers import AnswerPacker, unpack_answer
from gpudeck.node.probe.nvml_watch import NvmlReading
from gpudeck.node.probe.sample_frames import SampleFrames
from gpudeck.transport import sample_changes
from gpudeck.transport.session import Frame


def seldom(rng, usual, other):
    return other if rng.random() < 0.03 else usual


def some_gpu(rng, index):
    process = {"pid": 7, "command": "python é.py", "memory_mib": seldom(rng, 100, None)}
    gpu = {
        "index": index,
        "capability": (8, 9),
        **{name: rng.choice([0, 0, 90 + n]) for n, name in enumerate(GAUGES[:-1])},
        "processes": seldom(rng, [process], []),
        **seldom(rng, {"fan_pct": 30}, rng.choice([{}, {"claimed": True}])),
    }
    return seldom(rng, gpu, {"index": index, "error": "lost"})


def some_nvml(rng):
    gpus = [some_gpu(rng, index) for index in range(seldom(rng, 3, 2))]
    xids = seldom(rng, [], [{"bus": "0000:01:00", "code": 79, "time": 1.5}])
    working = {"nvml": "ok", "driver": "570.124.06", "gpus": gpus, "xids": xids}
    return seldom(rng, working, {"nvml": "failed", "nvml_detail": "Unknown Error"})


def some_host(rng, second):
    disk = {"mount": "/", "total_gib": 9.0, "free_gib": seldom(rng, 5.0, 4.0)}
    usual = {"time": second, "monotonic": second, "cpu_pct": seldom(rng, 5.5, None)}
    link = {"interface": "eth0", "received_bytes_per_s": rng.choice([0, 7]), "sent_bytes_per_s": 3}
    return (
        usual
        | {"disks": [disk], "traffic": seldom(rng, [link], [])}
        | seldom(rng, {}, {"nvml_waited_s": 3.0})
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_desktop_rebuilds_every_sample(seed):
    rng, packer, frames = random.Random(seed), AnswerPacker(), SampleFrames()
    kinds, values, rebuilt = Counter(), None, None
    for second in range(300):
        changes = {}
        if values is None or seldom(rng, True, False):  # Otherwise the reader is late.
            nvml = some_nvml(rng)
            answer = unpack_answer(packer.pack(nvml))
            values, changes = answer.get("whole", values), answer.get("changes", {})
            apply_changes(values, changes)
        shown, held = seldom(rng, (nvml, values), ({"nvml": "slow"}, {"nvml": "slow"}))
        host = some_host(rng, second)
        reading = NvmlReading(shown["nvml"], held, changes if held is values else {})
        sent = frames.frame(reading, host)
        kinds.update(sent.keys())
        frame = Frame.model_validate_json(encode(sent))
        if frame.sample:
            rebuilt = SplitSample.of(frame.sample)
        else:
            rebuilt = sample_changes.apply_changes(
                rebuilt, frame.changes, frame.gauges, frame.flows
            )
        assert rebuilt.whole == Sample(**shown, **host)
    assert min(kinds["sample"], kinds["changes"]) > 50


def test_the_kernels_gpus_may_change_while_nvml_starts():
    frames, pending = SampleFrames(), NvmlReading("pending", {"nvml": "pending"}, {})
    for uuid in (None, "GPU-1"):
        host = {"time": 1, "gpus": [{"index": 0, "uuid": uuid}]}
        assert frames.frame(pending, host) == {"sample": {"nvml": "pending", **host}}


def test_only_what_changed_is_sent():
    packer = AnswerPacker()
    idle = {"index": 0, "power_w": 20.0, "processes": []}
    packer.pack({"nvml": "ok", "gpus": [idle, idle]})
    packed = packer.pack({"nvml": "ok", "gpus": [idle, idle | {"power_w": 21.0}]})
    assert unpack_answer(packed) == {"changes": {"gpus": {1: {"power_w": 21.0}}}}


def test_an_answer_is_found_among_noise_once_it_is_complete():
    received = b"a library's warning\n" + AnswerPacker().pack({"nvml": "hung"})
    assert not any(unpack_answer(received[:end]) for end in range(len(received)))
    assert unpack_answer(received + b"another\n") == {"whole": {"nvml": "hung"}}
