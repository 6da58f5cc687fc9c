import pytest

from gpudeck.logs.blocks import BLOCK_BYTES

LOG = "step 1 loss 2.5 80 img/s\n 50%|██  | 2/4 [00:01<00:01, 2.00it/s]\n"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "train.log"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_log_is_read_however_it_was_saved(gpudeck, log, encoding, ending):
    log.write_text(LOG, encoding, newline=ending)
    assert gpudeck.json("metrics", "--log", log) == {
        "points": [
            {"time": None, "step": 1, "rate": 80, "unit": "samples/s", "loss": 2.5},
            {"time": None, "step": 2, "rate": 2, "unit": "steps/s", "loss": None},
        ],
        "method": "as printed",
        "series": {"loss": [{"step": 1, "time": None, "value": 2.5}]},
    }


@pytest.mark.parametrize("count", [0, 1, BLOCK_BYTES // 8])
def test_any_number_of_points_makes_one_document(gpudeck, log, count):
    log.write_text("".join(f"step {step} loss 1\n" for step in range(count)))
    points = gpudeck.json("metrics", "--log", log)["points"]
    assert [point["step"] for point in points] == list(range(count))


def test_an_endless_line_and_stray_bytes_hide_nothing(gpudeck, log):
    log.write_bytes(b"5 it/s " + b"\xff\x00x" * 300_000 + b"\n\xc3 loss 2")
    points = gpudeck.json("metrics", "--log", log)["points"]
    assert [(point["rate"], point["loss"]) for point in points] == [(5, None), (None, 2)]


def test_the_table_says_when_rates_are_derived(gpudeck, log):
    log.write_text("2024-03-04 12:00:00 step 10\n2024-03-04 12:00:04 step 20 loss 1.5\n")
    result = gpudeck("metrics", "--log", log)
    assert result.out.splitlines()[1].split() == ["12:00:04", "20", "1.5", "2.5", "steps/s"]
    assert "timestamps" in result.err


def test_a_file_that_cannot_be_read_gives_only_an_error(gpudeck, log):
    for path in (log, log.parent):
        assert "--log" in gpudeck.error("metrics", "--log", path)
