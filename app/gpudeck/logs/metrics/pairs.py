"""Finds the named values, such as `val_loss=0.93`, in the shape of a line that reports progress."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudeck.logs.metrics.asides import LineHeading, held_out_headings, without_side_tasks
from gpudeck.logs.metrics.fields import find_counter
from gpudeck.logs.metrics.formats import STEP_OF_TOTAL
from gpudeck.logs.metrics.layouts import CLUE, find_layout
from gpudeck.logs.metrics.shapes import NUMBER, Memo, ShortShape
from gpudeck.logs.prefixes import strip_prefixes

# What a job measures. A line that has none of these must have a step or a rate to be read.
_RESULT = (
    r"(?:loss|acc(?:uracy)?|top-?0|ppl|perplexity|f0|auc|auroc|map|m?iou|dice|bleu|rouge[l0]?|wer"
    r"|cer|psnr|ssim|fid|r?mse|mae|precision|recall|reward|nll|bpb|bpc)"
)
_QUALIFIER = (
    r"(?:train(?:ing)?|val(?:id(?:ation)?)?|eval(?:uation)?|test|dev|avg|average|mean|total|best"
    r"|running|learning|grad(?:ient)?|lm|ce|aux|policy|value|batch|step|iter|data|time|max|peak|top-?0"
    r"|[dg]|gen(?:erator)?|disc(?:riminator)?|actor|critic|recon(?:struction)?|kl"
    r"|loss(?= train:))"
)
_WORD = r"[a-z](?:[\w/@.-]*\w)?"
_UNIT = r"(?:(?!\(s\)) ?\([a-z%/ ]{1,16}\))?"
_VALUE = (
    r"(?:tensor\(|np\.float00\(|\[(?=[^\],/]+\]))?(?:0+/0+ \((?=[0.]+%\)))?"
    rf"(?P<value>-?{NUMBER}|nan|-?inf)"
    r"(?=$|[\s,;|)\]}'\"]|\.(?!\w)|%(?![|?]| \?)|(?:m?s|[kmg]i?b|%)\b(?!/))(?! ?/ ?0| of 0)"
)
_PAIR = re.compile(
    # Between bars, all the words are the name, as in Megatron's "| number of nan iterations: 0 |".
    rf"(?P<name>(?<=\| ){_WORD}(?: {_WORD}){{1,5}}{_UNIT}(?=:[^|:]+\|)"
    # So they are in a record that `multiline` has joined.
    rf"|(?<=\t ){_WORD}(?: {_WORD}){{1,5}}{_UNIT}(?==)"
    rf"|(?<![\w/@.-])(?:{_QUALIFIER} ){{0,2}}{_WORD}{_UNIT})"
    rf"""(?P<assign>["']? *[:=]\s*+["']?|\s++){_VALUE}"""
)
_IS_RESULT = re.compile(rf"(?<![a-z]){_RESULT}(?![a-z])|loss$")
# Most lines of a log have neither this nor a `CLUE`, and get no further.
_MAY_HAVE_RESULT = re.compile(rf"(?<![a-z]){_RESULT}(?![a-z])[^:=\s]*+[:=\s]")
# What a line without a `CLUE` needs, to be a report: a result, and then a number that is not whole.
RESULT_WITH_VALUE = (
    rf"""(?<![a-z]){_RESULT}(?![a-z])[\w/@.()%\t :="'\[-]{{0,200}}?[\t :="'(\[]"""
    r"(?:0*+[.,_']0|0++(?:\.|e[-+]?0)|-|nan|inf)"
)
_NEEDS_NO_COLON = re.compile(rf"{_IS_RESULT.pattern}|\b(?:lr|learning.rate|mfu|g?norm|grad_norm)$")
_IS_NO_SERIES = re.compile(
    r"(?:(?!timing)\w+/|global[_ ]?|train[_ ])?(?:_?steps?|iter(?:ation)?s?|itr|it|batch(?:_idx)?)"
    r"|(?:local_|global_)?rank|num_updates|v_num|pid|eta|_?timestamp|ts|train(?:ing)?|info|debug|warning"
)
_ENDS_FIELD = re.compile(r" ?(?:[kmg]i?b|m?s|%)? *(?:[|,]|$)")
_IS_SETTINGS = re.compile(r"batch.?size|num_workers|\bseed\b|namespace\(|\bargs\b|\bconfig\b")
_OWN_COUNTER = re.compile(STEP_OF_TOTAL + r"(?! \([0.]+%\))")
_SAYS_ITS_PART = re.compile(r"(?<![a-z])(?:train|val(?!ue)|eval|test|dev(?!i))")
_MEAN = re.compile(rf"%? \( *(?P<value>-?{NUMBER}|nan)%?\)")
# The ImageNet example marks the result of a validation with a star.
_PART_OF_MARK = {"*": "val"}


class PrintedPair(NamedTuple):
    """Where a line holds one named value. `heading` is a word such as "Validation" before it."""

    heading: slice | None
    name: slice
    value: slice


class PairLayout(NamedTuple):
    """Where the lines of one shape hold their named values.

    `step` is the training's step. `done` and `total` are the counter of a validation, whose values
    are partial until the two are equal.
    """

    pairs: tuple[PrintedPair, ...]
    step: slice | None
    done: slice | None
    total: slice | None

    def tags_in(self, line: str) -> tuple[str, ...]:
        """Return the name of the series of each pair."""
        return tuple(
            f"{_PART_OF_MARK.get(line[heading], line[heading])}/{line[name]}"
            if heading
            else line[name]
            for heading, name, _ in self.pairs
        )


def find_pairs(shape: str) -> PairLayout | None:
    """Return the layout of a shape's named values, or None if it reports no progress or result."""
    if not CLUE.search(shape) and not _MAY_HAVE_RESULT.search(shape):
        return None
    short = ShortShape(shape)
    layout = _SHORT_LAYOUTS[short.text]
    if layout is None:
        return None
    pairs = tuple(
        PrintedPair(heading and short.in_line(heading), short.in_line(name), short.in_line(value))
        for heading, name, value in layout.pairs
    )
    step, done, total = (place and short.in_line(place) for place in layout[1:])
    return PairLayout(pairs, step, done, total)


def _lay_out(whole: str) -> PairLayout | None:
    text = strip_prefixes(whole).text
    shape = without_side_tasks(text.rjust(len(whole)))
    headings = list(held_out_headings(shape))
    pairs = tuple(_pairs(shape, headings))
    if not pairs or not _is_report(whole, pairs):
        return None
    own = _OWN_COUNTER.search(shape, headings[0].word.stop) if headings else None
    counter = find_counter(shape[: own.start()] if own else shape, has_figures=not headings)
    return PairLayout(
        pairs,
        step=counter and slice(*counter.span("step")),
        done=own and slice(*own.span("step")),
        total=own and slice(*own.span("total")),
    )


def _pairs(shape: str, headings: list[LineHeading]) -> Iterator[PrintedPair]:
    """A name that is repeated under one heading keeps its first value, as the loss curve does."""
    seen = set()
    for match in _PAIR.finditer(shape):
        if not _is_series(match):
            continue
        over = (h.word for h in headings if h.word.stop <= match.start() < h.end)
        heading = next(over, None)
        # In "Test: [48/48] Acc@1 40.0 (12.5)", the first figure is only the last batch's.
        value = (heading and _MEAN.match(shape, match.end())) or match
        if _SAYS_ITS_PART.search(match["name"]):
            heading = None
        key = (heading and heading.start, match["name"])
        # Names with digits, such as top1 and top5, may differ though their shapes do not.
        if key in seen and "0" not in match["name"]:
            continue
        seen.add(key)
        yield PrintedPair(heading, slice(*match.span("name")), slice(*value.span("value")))


def _is_series(pair: re.Match[str]) -> bool:
    name = pair["name"]
    if _IS_NO_SERIES.fullmatch(name) or (name.split()[-1] == "epoch" and pair["value"].isdigit()):
        return False
    is_known = bool(_NEEDS_NO_COLON.search(name))
    if pair["assign"].isspace():
        return (is_known and not pair["value"].isdigit()) or _stands_alone(pair)
    # As in "train.py:88" and "cuda:0".
    is_address = pair["assign"] == ":" and pair["value"].isdigit()
    return is_known or not is_address


def _stands_alone(pair: re.Match[str]) -> bool:
    """Whether a pair is a whole field, as in "| wps 900 |" and ", Tokens/sec 61.5,".

    A whole number after a comma is as often a label, as in ", fold 2,".
    """
    openings = ("| ",) if pair["value"].isdigit() else ("| ", ", ")
    shape = pair.string
    return shape.endswith(openings, 0, pair.start()) and bool(_ENDS_FIELD.match(shape, pair.end()))


def _is_report(shape: str, pairs: tuple[PrintedPair, ...]) -> bool:
    """Tell a report of progress from a list of settings, which has named numbers too."""
    layout = find_layout(shape)
    if layout and layout.step and (layout.loss or layout.rate):
        return True
    if _IS_SETTINGS.search(shape) or (layout and layout.is_summary):
        return False
    results = (pair for pair in pairs if _IS_RESULT.search(shape[pair.name]))
    return layout is not None or any(not shape[pair.value].isdigit() for pair in results)


_SHORT_LAYOUTS = Memo(_lay_out)
