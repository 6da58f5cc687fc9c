import pytest

from gpudeck.rules.cuda import Fit, build_runs_on, fit, newest_cuda


@pytest.mark.parametrize(
    ("cuda", "driver", "reported", "expected"),
    [
        ("12.6", "570.124.06", "12.8", Fit.FULL),
        ("9.0", "580.95.05", None, Fit.FULL),
        ("12.8", "535.183.01", "12.2", Fit.MINOR_COMPATIBLE),
        ("12.9", "525.60.13", None, Fit.MINOR_COMPATIBLE),
        ("12.0", "525.60.11", None, Fit.DRIVER_TOO_OLD),
        ("11.8", "450.80.02", "11.0", Fit.MINOR_COMPATIBLE),
        ("11.8", "450.51.06", "11.0", Fit.DRIVER_TOO_OLD),
        ("13.0", "575.51.03", "12.9", Fit.DRIVER_TOO_OLD),
        ("13.5", "580.65.06", "13.0", Fit.MINOR_COMPATIBLE),
        pytest.param("10.2", "418.39", "10.1", Fit.DRIVER_TOO_OLD, id="no-minor-compatibility-yet"),
        pytest.param("12.1", "530.100", None, Fit.FULL, id="numbers-not-text"),
        pytest.param("14.0", "620.10", "13.5", Fit.DRIVER_TOO_OLD, id="unlisted-major"),
        pytest.param("14.1", "650.10", "14.0", Fit.MINOR_COMPATIBLE, id="unlisted-minor"),
        pytest.param("14.0", "650.10", None, Fit.UNKNOWN, id="no-guess"),
    ],
)
def test_fit(cuda, driver, reported, expected):
    assert fit(cuda, driver, reported) is expected


def test_newest_cuda_of_a_driver():
    assert [newest_cuda(d) for d in ("550.120", "565.57", "340.1")] == ["12.4", "12.6", None]


@pytest.mark.parametrize(
    ("built", "gpu", "runs"),
    [
        ("sm_86", (8, 9), True),
        ("sm_86", (8, 0), False),
        ("sm_75 sm_80 sm_120", (7, 0), False),
        ("sm_120", (12, 0), True),
        ("sm_90 compute_90", (12, 0), True),
        ("sm_90a compute_90a", (10, 0), False),
        ("sm_100f", (10, 3), True),
        ("", (8, 9), None),
    ],
)
def test_architectures(built, gpu, runs):
    assert build_runs_on(built.split(), gpu) is runs
