"""The two kinds of validated value: what a node reports, and what a person writes."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from gpudeck.model.masking import mask_text

LONGEST_TEXT = 2000
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[@-_])")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NAME = re.compile(r"\w[\w.@+:-]*")
_set = object.__setattr__


def plain_text(text: str) -> str:
    """Reduce text to one line that cannot steer a terminal."""
    if text.isprintable():
        return text
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text).replace("\n", " "))


def quoted_text(text: str, limit: int = LONGEST_TEXT) -> str:
    """Reduce what a program said to one plain line, with secrets masked, of at most `limit`."""
    lines = text[: limit + LONGEST_TEXT].split("\n")
    masked = mask_text("\n".join(map(plain_text, lines)))
    return masked.replace("\n", " ")[:limit]


def check_name(name: str) -> str:
    """Accept a name that is safe as a file name and as a command's argument."""
    if name.startswith("-"):
        raise ValueError("a name cannot start with '-': programs would read it as an option")
    if not _NAME.fullmatch(name) or len(name) > 100:
        raise ValueError(
            "a name has up to 100 letters, digits and . _ - + @ : with a letter or digit first"
        )
    return name


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a NUL character cannot be passed to a program")
    return text


def _node_text(text: str) -> str:
    return (
        text
        if len(text) <= LONGEST_TEXT and text.isprintable()
        else plain_text(text[:LONGEST_TEXT])
    )


NodeText = Annotated[str, AfterValidator(_node_text)]
# For a node's free text. Names and paths are `NodeText`, since they must stay fit for use.
QuotedText = Annotated[str, AfterValidator(lambda text: quoted_text(text))]
UserText = Annotated[str, AfterValidator(_without_nul)]
Name = Annotated[str, AfterValidator(check_name)]


# Building all models' validators on import would delay every command, and most use few.
class Reported(BaseModel):
    """The base of values that a node sends, which are not trusted. A missing reading is None."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    def with_changes(self, changes: dict[str, object]) -> Self:
        """Like `model_copy(update=changes)`, in a third of the time. Samples need many."""
        given = self.__pydantic_fields_set__
        copy = object.__new__(type(self))
        _set(copy, "__dict__", self.__dict__ | changes)
        _set(
            copy,
            "__pydantic_fields_set__",
            given if given.issuperset(changes) else {*given, *changes},
        )
        _set(copy, "__pydantic_extra__", None)
        _set(copy, "__pydantic_private__", None)
        return copy


class Written(BaseModel):
    """The base of values that a person writes. A misspelt key is an error, and not ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")
