"""The ways in which training scripts print a rate. A new format is a row of `RATE_FORMATS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from gpudeck.model.run import Unit

DECIMAL = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"
ASSIGN = r"""["']?\s*[:=]?\s*["']?"""
_VALUE = rf"(?<![\w.])(?P<number>{DECIMAL})(?P<scale>(?-i:[kKM]))?"
_PER_SECOND = r"(?:\s?/\s?|[_ ]?per[_ ]?)s(?:ec(?:ond)?)?(?![a-z])"
_STEP = r"(?:it(?:er(?:ation)?)?|step|batch)"
_NOUNS = {
    Unit.TOKENS: r"(?:tok(?:en)?s?|words)",
    Unit.SAMPLES: r"(?:samples?|images?|imgs?|examples?|seqs?|sequences|frames)",
    Unit.STEPS: rf"{_STEP}(?:e?s)?",
}


@dataclass(frozen=True)
class RateFormat:
    """`pattern` has the groups `number` and `scale`; `convert` turns that value into a rate."""

    unit: Unit
    pattern: re.Pattern[str]
    convert: Callable[[float], float] = float
    per_rank: bool = False


def _format(
    unit: Unit, pattern: str, convert: Callable[[float], float] = float, *, per_rank: bool = False
) -> RateFormat:
    return RateFormat(unit, re.compile(pattern, re.IGNORECASE), convert, per_rank)


def _by_hand(unit: Unit) -> list[RateFormat]:
    """`tokens_per_sec=1.2e4`, then `12.5k tok/s`, then `tok/s 12500`."""
    label = _NOUNS[unit] + _PER_SECOND
    word = r"(?:\b|(?<=_))"
    return [
        _format(unit, rf"""{word}{label}["']?\s*[:=]\s*["']?{_VALUE}"""),
        _format(unit, rf"{_VALUE}\s*{label}"),
        _format(unit, rf"{word}{label}\s+{_VALUE}"),
    ]


# The first row that matches wins, so tokens come before samples, and samples before steps.
RATE_FORMATS = (
    *_by_hand(Unit.TOKENS),
    _format(
        Unit.SAMPLES, rf"\bSpeed: {_VALUE} samples/sec\t", per_rank=True
    ),  # MXNet's Speedometer
    *_by_hand(Unit.SAMPLES),
    *_by_hand(Unit.STEPS),
    _format(Unit.STEPS, rf"{_VALUE}\s*s(?:ec)?/{_STEP}\b", lambda seconds: 1 / seconds),
    _format(Unit.STEPS, rf"{_VALUE}\s*ms/{_STEP}\b", lambda milliseconds: 1000 / milliseconds),
)

PER_RANK = re.compile(
    r"(?:/s(?:ec)?|_sec(?:ond)?)[ _/]?(?:per[ _])?(?:gpu|rank|device|worker)", re.I
)

# Bars and summaries that print rates too, and are not training.
NOT_TRAINING = re.compile(
    r"^\W*(?:valid|val\b|eval|test(?:ing)?\b|sanity|predict|download|upload|fetch|load|sav|map\b|filter|generat)"
    r"|\beval_samples_per_second|B/s\]",
    re.IGNORECASE,
)
