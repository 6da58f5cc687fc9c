import pytest

from gpudeck.logs.diagnosis import diagnose
from gpudeck.model.run import LogLine


def causes(log):
    return [each.cause for each in diagnose(LogLine(0, "", 0, text) for text in log.splitlines())]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("OSError: libcudart.so.9.0: cannot open shared object file", ["missing-library"]),
        ("NCCL INFO libnccl-net.so: cannot open shared object file", []),
        ("postoffice.cc:25: Check  notnull: val", ["missing-launch-env"]),
        ("RuntimeError: Unknown MPI Version", ["mpi-setup"]),
        ("mpi_lib.so: undefined symbol: _ZN5mxnet7NDArray", ["binary-incompatible"]),
        ("van.cc:70: Check failed: (my_node_.port) != (-1) bind failed", ["port-in-use"]),
        ("rank 0 of 1\nrank 0 of 1", ["not-synchronised"]),
        ("rank 0 of 1\nstep 1 loss 2", []),
        ("rank 0 of 16\nrank 0 of 16", []),
        ("RuntimeError: Connection closed by peer", ["peer-unreachable"]),
        ("RuntimeError: Connection closed by peer\n[rank0]: ValueError: no", ["script-error"]),
    ],
)
def test_the_cause_that_a_log_shows(log, expected):
    assert causes(log) == expected
