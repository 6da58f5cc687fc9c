import copy
import pickle
from dataclasses import asdict, replace

from gpudeck.model.split_sample import SplitSample
from tests.builders import node, online


def test_a_status_with_a_split_sample_is_still_a_plain_value():
    before = online(node(gpus=[{"utilization_pct": 5}]))
    split = SplitSample(before.sample, ((90, None, 70, None, None, None, None),), ())
    status = before.with_changes({"split": split})
    expected = online(node(gpus=[{"utilization_pct": 90, "temperature_c": 70}]))
    for each in (
        status,
        replace(status),
        copy.deepcopy(status),
        pickle.loads(pickle.dumps(status, 0)),
    ):
        assert each == expected
    assert asdict(status)["sample"] == expected.sample
    assert replace(status, sample=None).gpus == ()
    assert before.gpus[0].utilization_pct == 5
