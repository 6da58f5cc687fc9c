"""The lines that training tools print. A new format is a row of `FORMATS`."""

import re
from enum import Enum, auto
from typing import NamedTuple

from gpudeck.logs.metrics.shapes import COUNT, NUMBER, TIME_UNIT
from gpudeck.model.log_line import Point, Unit


class Scope(Enum):
    """Whose rate a line prints."""

    UNSAID = auto()
    ONE_RANK = auto()
    WHOLE_JOB = auto()


class LogFormat(NamedTuple):
    """A kind of line that a training tool prints.

    `pattern` is matched against a line's shape. The general patterns of `fields` and `rates` look
    for what it leaves out. `unit` is that of its `RATE`. `scope` holds for any rate of samples or
    tokens on the line.
    """

    name: str
    pattern: re.Pattern[str]
    scope: Scope
    unit: Unit


def _row(
    name: str, pattern: str, scope: Scope = Scope.UNSAID, unit: Unit = Unit.SAMPLES
) -> LogFormat:
    return LogFormat(name, re.compile(pattern), scope, unit)


RATE = rf"(?P<rate>{NUMBER})"
STEP_TIME = rf"(?P<step_time>{NUMBER})(?: ?(?P<time_unit>{TIME_UNIT}))?"
DATA_TIME = rf"(?P<data_time>{NUMBER})"
LOSS = rf"(?P<loss>-?{NUMBER}|nan|-?inf)"
STEP = rf"(?P<step>{COUNT})"
TOTAL = rf"(?P<total>{COUNT})"
STEP_OF_TOTAL = rf"{STEP} ?/ *{TOTAL}"
GAP = r".{0,400}?"
ELAPSED = r"(?P<elapsed>0+:00(?::00)?)"

_MNIST = "PyTorch MNIST example"
_QUICKSTART = "PyTorch quickstart"
_CIFAR = "pytorch-cifar100"
_OPEN_CLIP = "OpenCLIP"
_SAMPLE_BAR = "tqdm, counting samples"
_TOKEN_BAR = "tqdm, counting tokens"
_COUNTER_UNITS = {
    _MNIST: Unit.SAMPLES,
    _QUICKSTART: Unit.SAMPLES,
    _CIFAR: Unit.SAMPLES,
    _OPEN_CLIP: Unit.SAMPLES,
    _SAMPLE_BAR: Unit.SAMPLES,
    _TOKEN_BAR: Unit.TOKENS,
}
_TQDM = rf"(?:{STEP}(?:/{TOTAL}|/\?| ?[a-z]+)|0[kmg]?[a-z]*) \[{ELAPSED}[0:]*[<,]"
_TQDM_RATE = r"(?:[0:?]+,)? *(?:[0.]+[km]?|\?) ?"

# The first row that matches names the line.
FORMATS = (
    _row(_SAMPLE_BAR, rf"{_TQDM}{_TQDM_RATE}(?:samples?|im(?:g|age)s?|ex|seqs?|frames?)/s"),
    _row(_TOKEN_BAR, rf"{_TQDM}{_TQDM_RATE}(?:tok(?:en)?|word)s?/s"),
    _row("tqdm", _TQDM),
    _row("Lightning", rf"\? +{STEP}/(?:{TOTAL}|--) +(?:{ELAPSED}|[0-]+:[0-]+:[0-]+) \? "),
    _row("Ultralytics", rf"0% \?+ {STEP_OF_TOTAL} "),
    _row(
        "Keras",
        rf"{STEP}/(?:{TOTAL}|unknown) (?:\[[=>.]+\] - |\?+ 0+[s:]|(?P<whole_epoch>- 0+s )|0+s )",
    ),
    _row("MXNet Speedometer", rf"batch \[(?:0+-)?{STEP}\]\s+speed: ", Scope.ONE_RANK),
    _row("Gluon with Horovod", rf"epoch\[0+\](?: batch\[{STEP}\])?\s+speed[:=]", Scope.WHOLE_JOB),
    _row("Horovod", rf"iter #{STEP}: {RATE} img/sec per ", Scope.ONE_RANK),
    _row("Horovod", rf"total img/sec on 0+ \w+\(s\): {RATE}", Scope.WHOLE_JOB),
    _row(
        "tf_cnn_benchmarks",
        rf"{STEP}\s+images/sec: {RATE}(?: \+/- \S+ \(jitter = \S+\)|(?=\t))\s+{LOSS}",
        Scope.ONE_RANK,
    ),
    _row("DeepSpeed", rf"currsamplespersec={RATE}", Scope.WHOLE_JOB),
    _row("DeepSpeed", rf"0, samplespersec={RATE}", Scope.WHOLE_JOB),
    _row("Megatron-LM", rf"iteration +{STEP_OF_TOTAL} \| (?:consumed|elapsed) ", Scope.WHOLE_JOB),
    _row("torchtitan", rf"memory: +\S+ +[tw]ps: {RATE}", Scope.ONE_RANK, Unit.TOKENS),
    _row(
        "LLaMA-Factory",
        rf"\{{'loss': {GAP}'learning_rate': {GAP}'throughput': '?{RATE}",
        Scope.WHOLE_JOB,
        Unit.TOKENS,
    ),
    _row("Hugging Face Trainer", r"'train_(?:runtime|\w+_per_second)': ", Scope.WHOLE_JOB),
    _row("Hugging Face Trainer", r" train_[a-z]+_per_second *=", Scope.WHOLE_JOB),
    _row("Hugging Face Trainer", rf"\{{'loss': {GAP}'learning_rate': ", Scope.WHOLE_JOB),
    _row("litgpt", rf"iter {STEP} step 0+(?: \||:) loss"),
    _row("nanoGPT", rf"iter {STEP}: loss \S+ time:? {STEP_TIME}(?<=s)"),
    _row(
        "llm.c",
        rf"step +{STEP_OF_TOTAL} ?(?:\||:) (?:train )?loss {GAP}[(|] ?{STEP_TIME}(?<=ms)",
        Scope.WHOLE_JOB,
    ),
    _row("llama2.c", rf"{STEP} \| loss \S+ \| lr \S+ \| {STEP_TIME}(?<=ms)"),
    _row("llm.c", rf"step {STEP}: (?:train )?loss \S+ \(took {STEP_TIME}"),
    _row(
        "timm",
        rf"\[ *{STEP_OF_TOTAL} \( *0+%\)\]{GAP}time: {STEP_TIME}, +{RATE}/s"
        rf"(?:{GAP}data: {DATA_TIME})?",
        Scope.WHOLE_JOB,
    ),
    _row(_MNIST, rf"epoch:? 0+\s+\[ *{STEP_OF_TOTAL} \( *[0.]+%\)\](?!{GAP}(?:data \(t\)|time))"),
    _row(_QUICKSTART, rf"loss: +\S+ +\[ *{STEP_OF_TOTAL}\]\s*$"),
    _row(_CIFAR, rf"training epoch: 0+ \[{STEP_OF_TOTAL}\]\s+loss: \S+\s+lr: "),
    _row("stable-baselines3", rf"time/fps={RATE}{GAP}time/total_timesteps={STEP}", Scope.WHOLE_JOB),
    _row("RSL-RL", rf"learning iteration {GAP}steps per second={RATE}", Scope.WHOLE_JOB),
    _row(
        "PyTorch ImageNet example",
        rf"\[ *{STEP_OF_TOTAL}\]\s+time:? +{STEP_TIME} \([ 0.]+\)"
        rf"(?:\s+data:? +{DATA_TIME}|\s+speed +{RATE})?",
        Scope.WHOLE_JOB,
    ),
    _row("Swin", rf"\[{STEP_OF_TOTAL}\]\s+eta {GAP}\stime {STEP_TIME} \("),
    _row(
        _OPEN_CLIP,
        rf"data \(t\): {DATA_TIME} batch \(t\): {STEP_TIME}, {RATE}/s",
        Scope.WHOLE_JOB,
    ),
    _row("PyTorch language model example", rf"\| +{STEP_OF_TOTAL} batches \|"),
    _row(
        "torchvision",
        rf"\[ *{STEP_OF_TOTAL}\]\s+eta: {GAP}\stime: {STEP_TIME}\s+data: {DATA_TIME}",
        Scope.ONE_RANK,
    ),
    _row(
        "mmengine",
        rf"\[ *{STEP_OF_TOTAL}\]{GAP}\stime: {STEP_TIME},? +data_time: {DATA_TIME}",
    ),
    # Where it prints both, `time` is the mean of the whole run, which would hide a slowdown.
    _row("detectron2", rf" last_time: {STEP_TIME}(?:{GAP} last_data_time: {DATA_TIME})?"),
    _row("detectron2", rf"iter: {STEP} {GAP} time: {STEP_TIME} +data_time: {DATA_TIME}"),
    _row("fairseq", rf'wps["=: ]+0{GAP}num_updates["=: ]+{STEP}', Scope.WHOLE_JOB),
    _row("step time", rf"(?:step|iter|iteration|batch) {STEP}:? took {STEP_TIME}(?<=[scd])"),
    # A bare `time` in seconds is as often the time since the start.
    _row("step time", rf"(?:step|iter)\W+0{GAP}[0|,] +time[:= ]+{STEP_TIME}(?<=ms)"),
)


def counter_unit(point: Point) -> Unit:
    """The unit of a rate that is worked out from the point's counter, which may count samples."""
    return unit_counted_by(point.source)


def unit_counted_by(source: str) -> Unit:
    return _COUNTER_UNITS.get(source, Unit.STEPS)


def true_step(point: Point) -> int | None:
    """The point's step, or None if its counter counts samples or tokens."""
    return None if point.source in _COUNTER_UNITS else point.step
