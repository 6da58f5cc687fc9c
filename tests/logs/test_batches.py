"""Reading many lines at once gives what reading them one by one does."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudeck.logs.columns import SeriesColumns
from gpudeck.logs.json_columns import ColumnWriter, as_strict_json
from gpudeck.logs.metric_files.history import FileHistory
from gpudeck.logs.metric_files.json_lines import parse_row, parse_rows
from gpudeck.logs.metrics.layouts import CLUE
from gpudeck.logs.metrics.pairs import _RESULT
from gpudeck.logs.metrics.printed import columns_of_log
from gpudeck.logs.metrics.shapes import NUMBER, read_number, read_numbers, shape_of
from gpudeck.logs.metrics.sieve import sieved

DATA = Path(__file__).parent / "data"
LINES = [
    json.loads(row)["line"]
    for path in sorted(DATA.glob("throughput*.jsonl"))
    for row in path.read_text(encoding="utf-8").splitlines()
]
NOISE = b"ws01:811:902 [0] NCCL INFO comm 0x55f0e0c1 via NET/Socket/0"


def figures(*blocks):
    series = []
    batches, method = columns_of_log(blocks, 1.8e9, series.append)
    points = [point for batch in batches for point in batch.rows()]
    values = [value for each in series for value in each.rows()]
    # As text, since nan does not equal itself.
    return repr(points), method, repr(sorted(values, key=lambda value: value.tag))


def survives(line):
    return line.encode() in sieved(b"\n".join([NOISE, NOISE, line.encode(), NOISE])).split(b"\n")


def test_a_batch_of_every_format_is_read_as_its_lines_are():
    lines = [f"{line}\n".encode() for line in LINES for _ in range(3)]
    assert figures(b"".join(lines)) == figures(*lines)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9), st.sampled_from([20, 20, 5]))))
def test_a_batch_of_bars_is_read_as_its_lines_are(draws):
    bar = "Epoch 1: 5%| | {}/{} [00:0{}<00:09, 90.0it/s, loss={}.5, val_loss=0.7]\n"
    lines = [bar.format(step, total, second, step // 4).encode() for step, second, total in draws]
    assert figures(b"".join(lines)) == figures(*lines)


@given(st.from_regex(CLUE.pattern.replace("0", "7"), alphabet="abcdeghiklmnopqrstuxf7/_ ],:-"))
def test_the_sieve_keeps_every_line_with_a_clue(line):
    assert survives(line) or not CLUE.search(shape_of(line))


@given(st.from_regex(_RESULT, fullmatch=True), st.sampled_from([" 0.5", "@1 (%): -3", "=nan"]))
def test_the_sieve_keeps_every_result(name, value):
    assert survives(name.upper() + value)


def test_the_sieve_keeps_records_with_their_headings_and_drops_the_rest():
    record = ["12:00:01 trainer", "    entropy=3.5", "│ fps │ 33 │", "done"]
    block = b"\n".join([NOISE] * 9 + [line.encode() for line in record] + [NOISE] * 9)
    assert sieved(block).split(b"\n") == [NOISE] * 2 + [x.encode() for x in record] + [NOISE]


def test_figures_are_found_among_much_noise():
    blocks = [(NOISE + b"\n") * 1000 + f"{line}\n".encode() + NOISE + b"\n" for line in LINES[:40]]
    assert figures(*blocks) == figures(*(block[-2000:].partition(b"\n")[2] for block in blocks))


@given(st.lists(st.from_regex(NUMBER.replace("0", "[019]"), fullmatch=True, alphabet="019.,_'e-")))
def test_many_numbers_are_read_as_each_is(texts):
    assert read_numbers(texts) == [read_number(text) for text in texts]


def test_unrounded_numbers_keep_their_values():
    losses = [1 / n for n in (3, 7, 1024, 30_000, 11)]
    log = "".join(f"{{'loss': {loss}, 'acc@0.30000000000000004': 0.5}}\n" for loss in losses)
    series = []
    batches, _ = columns_of_log([log.encode()], 0.0, series.append)
    assert [loss for batch in batches for loss in batch.losses] == losses
    assert {each.tag for each in series} == {"loss", "acc@0.30000000000000004"}


@pytest.mark.parametrize(
    "text", [b'{"a": 1}\n{"a": NaN}', b'{"a": {"b": 1}}\n', b'[{"a": 1}\n{"a": 2}]\n', b"1, {}\n"]
)
def test_many_json_lines_are_parsed_as_each_is(text):
    lines = text.splitlines(keepends=True)
    assert repr(parse_rows(lines)) == repr([parse_row(line.decode()) for line in lines])


def test_alike_rows_go_on_from_the_earlier_epochs():
    rows = [{"step": n, "epoch": 2, "time": 1.7e9 + n, "loss": n, "note": "x"} for n in (5, 6, 9)]
    at_once, one_by_one = (FileHistory(step=5, epoch=1, earlier=40) for _ in range(2))
    values = [value for row in rows for value in one_by_one.read(row)]
    assert at_once.read_alike(rows) == [SeriesColumns.of(values)]
    assert at_once == one_by_one


@pytest.mark.parametrize("odd", [{"step": 1}, {"loss": None}, {"split": "val"}, {"epoch": 0}])
def test_rows_that_are_not_plain_are_left_to_be_read_singly(odd):
    row = {"step": 7, "epoch": 1, "split": "train", "loss": 0.5}
    history = FileHistory()
    assert history.read_alike([row, row | odd]) is None
    assert history == FileHistory()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([[None, None], ["a/s", "a/s"]], [[None, "a/s"], [None, "a/s"]]),
        ([[float("nan"), -float("inf")], [None, "a/s"]], [[None, None], [None, "a/s"]]),
        ([[0, 1e-9], [None, None]], [[0, None], [1e-9, None]]),
    ],
)
def test_columns_are_written_as_objects(columns, expected):
    text = as_strict_json(ColumnWriter().objects(("x", "y"), columns))
    assert json.loads(f"[{text}]") == [{"x": x, "y": y} for x, y in expected]
