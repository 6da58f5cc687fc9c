import pytest

from gpudeck.rules.networks import nccl_picks, nccl_setting
from tests.builders import interface, node

FACTS = node(
    "ws01",
    interface("eth1", "10.0.0.1/24"),
    interface("eth10", "10.0.1.1/24"),
    interface("ib0", "10.0.2.1/24", up=False),
).facts


@pytest.mark.parametrize(
    ("setting", "picked"),
    [
        ("eth1", ["eth1", "eth10"]),
        ("=eth1", ["eth1"]),
        ("^lo,docker", ["eth1", "eth10"]),
        ("^=lo,docker0,eth1", ["eth10"]),
        ("ib", []),
    ],
)
def test_nccl_reads_its_list(setting, picked):
    assert [each.name for each in nccl_picks(setting, FACTS)] == picked


def test_a_name_is_marked_exact_only_where_it_is_a_prefix_of_another():
    assert [nccl_setting(name, FACTS) for name in ("eth1", "eth10")] == ["=eth1", "eth10"]
