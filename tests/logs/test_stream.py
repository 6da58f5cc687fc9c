"""Lines that are read in the light of earlier ones: records, counters, summaries and series."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudeck.logs.metrics.printed import columns_of_log
from gpudeck.logs.metrics.reading import read_figures
from gpudeck.model.log_line import LogLine, Unit
from gpudeck.model.run_record import RunSettings

WRITTEN = 1.8e9


def read(*lines):
    series = []
    batches, _ = columns_of_log(["\n".join(lines).encode()], WRITTEN, series.append)
    points = [point for batch in batches for point in batch.rows()]
    return points, [
        (value.tag, value.step, value.value) for each in series for value in each.rows()
    ]


def by_tag(series):
    return sorted(series, key=lambda value: value.tag)


def bar(step, total, second=1, rate=5.0):
    return f"{100 * step // total:3}%|██  | {step}/{total} [00:{second:02}<00:09, {rate}it/s]"


def trainer_log():
    lines = [bar(0, 40, 0)]
    for step in range(1, 41):
        lines.append(bar(step, 40, step // 5))
        if step % 20 == 0:
            lines.append(f"{{'loss': {6 - step / 20}, 'learning_rate': 0.001, 'epoch': 0.5}}")
            lines.append(bar(step, 40, step // 5))
            lines += [bar(done, 8, rate=30.0) for done in range(9)]
            lines.append(f"{{'eval_loss': {7 - step / 20}, 'eval_samples_per_second': 99.0}}")
            lines.append(bar(step, 40, step // 5))
    summary = "'train_runtime': 8.0, 'train_samples_per_second': 66.6, 'train_loss': 5.5"
    return [*lines, f"{{{summary}}}"]


def test_trainer_losses_get_the_step_of_the_training_bar_and_the_mean_is_no_point():
    points, series = read(*trainer_log())
    assert [(p.step, p.loss) for p in points if p.loss] == [(20, 5.0), (40, 4.0)]
    assert {point.rate for point in points} == {5.0, None}
    assert [v for v in series if v[0] == "eval_loss"] == [
        ("eval_loss", 20, 6.0),
        ("eval_loss", 40, 5.0),
    ]


def test_the_means_of_a_run_are_kept_where_there_is_no_curve():
    (point,), _ = read(trainer_log()[-1])
    assert (point.rate, point.loss) == (66.6, 5.5)


def test_the_table_of_means_is_no_point_either():
    table = ["***** train metrics *****", "  train_loss    =   5.5", "  train_runtime = 0:00:08.00"]
    points, _ = read("step 40 loss 4.0", *table)
    assert [point.loss for point in points] == [4.0]


@given(st.lists(st.integers(0, len(trainer_log())), max_size=6))
def test_a_run_read_in_pieces_has_the_figures_of_the_whole(cuts):
    lines = [LogLine(float(n), "", 0, text) for n, text in enumerate(trainer_log())]
    whole = read_figures(lines, RunSettings())
    points = []
    series = []
    context = ""
    cuts = sorted(cuts)
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        piece = read_figures(lines[start:end], RunSettings(), context)
        points += piece.points
        series += piece.series
        context = piece.context
    assert (points, by_tag(series)) == (whole.points, by_tag(whole.series))


def test_the_rate_of_a_resumed_bar_is_checked_against_its_counter():
    lines = [bar(400 + n, 500, n // 5, rate=round(5 + 1084 * 0.7**n, 2)) for n in range(1, 60)]
    points, _ = read(bar(0, 500, 0, rate="?"), *lines)
    assert len(points) == len(lines)
    assert all(4 <= point.rate <= 6.5 for point in points)


def test_a_true_rate_is_kept_though_the_run_was_resumed():
    points, _ = read(*(bar(400 + n, 500, n // 5, rate=5.25) for n in range(1, 60)))
    assert {point.rate for point in points} == {5.25}


def test_indented_lines_are_one_record():
    (point,), series = read(
        "2025-03-01 10:00:00 [step=200/5000,epoch=0]",
        "    optim/total_grad_norm=0.8123",
        "    train/CrossEntropyLoss=3.412",
        "    throughput/device/tokens_per_second=12,345",
    )
    assert (point.step, point.loss, point.rate, point.per_rank) == (200, 3.412, 12345, True)
    assert point.time is not None
    assert ("optim/total_grad_norm", 200, 0.8123) in series


def test_a_table_is_one_record():
    (point,), series = read(
        "---------------------------------",
        "| rollout/           |          |",
        "|    ep_rew_mean     | 21.5     |",
        "| time/              |          |",
        "|    fps             | 1450     |",
        "|    iterations      | 2        |",
        "|    total_timesteps | 4096     |",
        "| train/             |          |",
        "|    loss            | 7.25     |",
        "|    value_loss      | 48.1     |",
        "---------------------------------",
    )
    assert (point.step, point.rate, point.loss) == (4096, 1450, 7.25)
    assert ("rollout/ep_rew_mean", 4096, 21.5) in series


@pytest.mark.parametrize(
    "line",
    [
        "Epoch [3/10], Loss: 0.4",
        "Epoch 3/10 loss: 0.4",
        "epoch 3 | samples 12800 | loss 0.4",
        "Train Epoch: 1 [640/60000 (1%)]\tLoss: 0.4",
        "Train Epoch: 1 [  640/60000 (  1%)]\tLoss: 0.4",
        "Training Epoch: 1 [128/50000]\tLoss: 0.4\tLR: 0.001",
        "loss: 0.4 [   64/60000]",
        "Epochs:  10%|█   | 1/10 [00:12<01:48, 12.0s/it, loss=0.4]",
        " 10%|█   | 1/10 [00:12<01:48, 12.0s/epoch, loss=0.4]",
    ],
)
def test_the_step_is_neither_the_epoch_nor_the_sample_count(line):
    (point,), series = read(line)
    assert (point.step, point.rate, point.loss) == (None, None, 0.4)
    assert {step for _, step, _ in series} == {None}


def test_a_counter_of_samples_gives_samples_per_second():
    points, _ = read(*(f"12:00:0{n} loss: 0.4  [{640 * n:5}/60000]" for n in range(1, 4)))
    assert [(point.rate, point.unit) for point in points[1:]] == [(640, Unit.SAMPLES)] * 2


@pytest.mark.parametrize(
    ("printed", "rate"),
    [("1.200,5", 1200.5), ("1200,5", 1200.5), ("1,200.5", 1200.5), ("1,200", 1200), ("0,25", 0.25)],
)
def test_decimal_commas_and_thousands(printed, rate):
    (point,), _ = read(f"step 3: {printed} samples/s")
    assert point.rate == rate


@pytest.mark.parametrize(
    ("line", "series"),
    [
        ("step 7 | loss 2.5 | lr 3e-4", [("loss", 7, 2.5), ("lr", 7, 0.0003)]),
        ("step 7: val_loss=0.9, val/acc: 81.5%", [("val_loss", 7, 0.9), ("val/acc", 7, 81.5)]),
        ('{"step": 7, "loss": 2.5, "f1": 0.5}', [("loss", 7, 2.5), ("f1", 7, 0.5)]),
        ("[Batch 7/938] [D loss: 0.5] [G loss: 1.2]", [("D loss", 7, 0.5), ("G loss", 7, 1.2)]),
        ("[3/25][7/938] Loss_D: 0.5 Loss_G: 3.2", [("Loss_D", 7, 0.5), ("Loss_G", 7, 3.2)]),
        (
            "Test set: Average loss: 0.04, Accuracy: 9843/10000 (98%)",
            [("Test/Average loss", None, 0.04), ("Test/Accuracy", None, 98)],
        ),
        ("Namespace(lr=0.1, batch_size=32, loss_scale=2.5)", []),
        ("File train.py:88 uses cuda:0 with timeout: 1.5", []),
    ],
)
def test_named_values_become_series(line, series):
    assert read(line)[1] == series


def test_series_count_steps_across_epochs():
    lines = [f"Epoch {epoch} [{step}/20] loss 1.5" for epoch in (1, 2) for step in (10, 20)]
    _, series = read(*lines, "Validation loss: 0.7")
    assert [step for _, step, _ in series] == [10, 20, 30, 40, 40]


def test_a_bar_that_keeps_showing_a_validation_result_gives_it_once():
    lines = [bar(step, 20)[:-1] + ", loss=1.5, val_loss=0.7]" for step in (1, 2, 2, 3)]
    _, series = read(*lines)
    assert [step for tag, step, _ in series if tag == "loss"] == [1, 2, 3]
    assert [value[:2] for value in series if value[0] != "loss"] == [("val_loss", 1)]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (
            "Test: [  48/48]  Loss:   3.3 ( 5.8)  Acc@1:  40.0 ( 12.5)",
            {"Test/Loss": 5.8, "Test/Acc@1": 12.5},
        ),
        ("* Acc@1 12.500 loss 5.800", {"val/Acc@1": 12.5, "val/loss": 5.8}),
        (
            " validation loss at iteration 20 | lm loss value: 8.5E+00 | ",
            {"validation/lm loss value": 8.5},
        ),
        ("iter 16 step 1 | loss train: 2.1, val: n/a", {"loss train": 2.1}),
    ],
)
def test_a_validation_is_its_mean_and_is_named_apart_from_the_training(line, values):
    assert {tag: value for tag, _, value in read(line)[1]} == values


def test_the_epochs_of_keras_are_counted_where_each_has_one_line():
    _, series = read("Epoch 1/2", "40/40 - 4s - loss: 0.5", "Epoch 2/2", "40/40 - 4s - loss: 0.25")
    assert series == [("loss", 40, 0.5), ("loss", 80, 0.25)]


def test_the_evaluation_of_stable_baselines_has_its_own_step():
    _, series = read(
        "| time/              |      |",
        "|    fps             | 95   |",
        "|    total_timesteps | 1600 |",
        "-----------------------------",
        "| eval/              |      |",
        "|    mean_reward     | -9.5 |",
        "| time/              |      |",
        "|    total_timesteps | 2000 |",
    )
    assert ("eval/mean_reward", 2000, -9.5) in series


def test_the_time_of_a_part_of_a_step_is_no_rate():
    times = "iter_time=4.1e-05, forward_time=0.1, loss=7.5, optim_step_time=0.02, train_time=1.0"
    points, _ = read(
        f"2024-03-04 12:00:00,000 INFO: 1epoch:train:1-100batch: {times}",
        f"2024-03-04 12:00:25,000 INFO: 1epoch:train:101-200batch: {times}",
    )
    assert [(p.step, p.rate, p.loss) for p in points] == [(100, None, 7.5), (200, 4, 7.5)]


@pytest.mark.parametrize(
    ("line", "rates"),
    [
        ("step:0/900 val_loss:10.5 train_time:0ms step_avg:0.02ms", []),
        ("step:0/900 val_loss:10.5 train_time:500ms step_avg:500.00ms", [2]),
        ("step:9/900 train_time:4ms step_avg:0.50ms", [2000]),
    ],
)
def test_almost_no_time_at_step_0_is_no_rate(line, rates):
    assert [point.rate for point in read(line)[0]] == rates


def test_a_step_may_be_rounded_to_thousands_or_millions():
    lines = [f"step:{step} smpl:6K loss:0.5" for step in ("800", "1K", "42K", "2M")]
    points, series = read(*lines)
    steps = [800, 1000, 42_000, 2_000_000]
    assert [point.step for point in points] == steps
    assert series == [("loss", step, 0.5) for step in steps]


def test_a_step_may_share_its_name_with_its_total():
    (point,), _ = read("{'loss': 0.5, 'epoch': 1.5, 'global_step/max_steps': '300/400'}")
    assert (point.step, point.total) == (300, 400)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (
            "| epoch 003 | loss 6.5 | wps 12000 | ups 4.5 | num_updates 900 | clip 0% | wall 460",
            [("loss", 6.5), ("wps", 12000), ("ups", 4.5), ("clip", 0), ("wall", 460)],
        ),
        (
            "Iter 10: Train loss 2.5, fold 2, Tokens/sec 61.5, Peak mem 9.5 GB",
            [("Train loss", 2.5), ("Tokens/sec", 61.5), ("Peak mem", 9.5)],
        ),
        ("iter 4 step 1 | loss: 2.5 | iter time: 40.5 ms", [("loss", 2.5), ("iter time", 40.5)]),
        ("step:2 - actor/kl:0.5 - timing_s/step:9.5", [("actor/kl", 0.5), ("timing_s/step", 9.5)]),
        (
            "Epoch 0, batch 50, loss[ctc_loss=0.5, loss=0.75], tot_loss[ctc_loss=1.5, loss=1.25]",
            [("ctc_loss", 0.5), ("loss", 0.75)],
        ),
        ("step 5 top1=0.5 top5=0.75", [("top1", 0.5), ("top5", 0.75)]),
    ],
)
def test_each_field_of_a_line_is_one_value(line, values):
    assert [(tag, value) for tag, _, value in read(line)[1]] == values


def test_a_record_keeps_all_the_words_of_its_names_and_its_parts_are_not_the_loss():
    values = {
        "Steps per second": 1500,
        "Mean value loss": 19.5,
        "Mean surrogate loss": -0.5,
        "Mean entropy loss": 1.5,
        "Mean episode length": 22.5,
    }
    lines = [f"{name:>30}: {value}" for name, value in values.items()]
    (point,), series = read("      Learning iteration 7/10", *lines)
    assert (point.step, point.rate, point.unit, point.loss) == (7, 1500, Unit.SAMPLES, None)
    assert series == [(name, 7, value) for name, value in values.items()]


def test_a_cross_entropy_loss_is_no_part():
    (point,), _ = read("step 3: entropy loss 0.5, cross entropy loss 2.5")
    assert point.loss == 2.5
