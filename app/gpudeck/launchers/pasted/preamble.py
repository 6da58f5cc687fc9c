"""The shell lines in front of a launch: variables, the folder, and the environment."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

from gpudeck.model.command import split_words

_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_WORD = re.compile(rf"(?:{_QUOTED}|\$\([^()]*\)|\S)+", re.DOTALL)
_TOKEN = re.compile(rf"{_QUOTED}|\$\([^()]*\)|(?<!\S)#[^\n]*|&&|.", re.DOTALL)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}")
_REDIRECTION = re.compile(r"\d?[<>]|&>|\||&$")
# Assigning these changes a variable that every login has exported already.
_INHERITED = ("PATH", "HOME", "LANG")
_SETS_UP = ("export", "module", "ml", "source", ".", "ulimit", "umask", "unset", "eval", "spack")


def statements(text: str) -> list[str]:
    """Split at newlines, `;` and `&&`, without comments and without a prompt's dollar."""
    found = [""]
    for token in _TOKEN.findall(re.sub(r"\\[ \t]*\r?\n", " ", text.replace("\r\n", "\n"))):
        if token in ("\n", ";", "&&"):
            found.append("")
        elif not token.startswith("#"):
            found[-1] += token
    cleaned = (each.strip().removeprefix("$ ") for each in found)
    return [each for each in cleaned if each and not re.match(r"```|echo\b|wait$|set [-+]", each)]


@dataclass
class Preamble:
    """Values are kept as profiles write them: `$NAME` is left to the node, and `$$` is a dollar."""

    exported: dict[str, str] = field(default_factory=dict)
    workdir: str | None = None
    notes: list[str] = field(default_factory=list)
    _assigned: dict[str, str] = field(default_factory=dict)
    _used: set[str] = field(default_factory=set)
    _activation: dict[str, str] = field(default_factory=dict)
    _setup: list[str] = field(default_factory=list)

    def take(self, statement: str) -> None:
        first, *rest = words = _WORD.findall(statement)
        if re.search(r"\$\(|`", statement) and (first in _SETS_UP or _ASSIGNMENT.match(first)):
            self._setup.append(statement)
        elif first == "export":
            for word in rest:
                self.export(word if "=" not in word else self._assign(word))
        elif all(map(_ASSIGNMENT.fullmatch, words)):
            for word in words:
                self._assign(word)
        elif first == "cd" and len(rest) == 1:
            self.workdir = self._path(rest[0])
        elif first in ("source", ".") and rest and rest[0].strip("\"'").endswith("bin/activate"):
            self._activate(self._path(rest[0]).removesuffix("bin/activate").rstrip("/"), rest[1:])
        elif first in ("conda", "mamba", "micromamba", "source") and rest[:1] == ["activate"]:
            self._activation["conda"] = self._text(rest[1]) if rest[1:] else "base"
        elif first not in _SETS_UP:  # Setup lines run at every check, so they must not do work.
            self.notes.append(
                f"`{statement}` was left out. If it prepares the job, make it a setup line."
            )
        elif not statement.endswith("conda.sh"):
            self._setup.append(statement)

    def take_launch(self, statement: str) -> list[str]:
        """Return the launch's own words, with what stands around them taken off."""
        words = _WORD.findall(statement)
        end = next((n for n, word in enumerate(words) if _REDIRECTION.match(word)), len(words))
        if words[end:]:
            self.notes.append(f"`{' '.join(words[end:])}` was left out: the output is recorded.")
        words = words[:end]
        while words and (
            _ASSIGNMENT.fullmatch(words[0]) or words[0] in ("nohup", "env", "exec", "time")
        ):
            if "=" in (word := words.pop(0)):
                self.export(self._assign(word))
        if not words:
            raise ValueError("There is no command that starts a job.")
        texts = [self._value(word) for word in words]
        arguments = (text for text in texts if not _ASSIGNMENT.match(text))
        if unknown := [text for text in arguments if re.search(r"[$`]", text.replace("$$", ""))]:
            self.notes.append(f"{unknown[0]} has no value in these lines. Write the value out.")
        # The value of an unquoted variable may be several words.
        return [
            part.replace("$$", "$")
            for word, text in zip(words, texts, strict=True)
            for part in (text.split() if _REFERENCE.fullmatch(word) else [text])
        ]

    def export(self, name: str, value: str | None = None) -> None:
        if value is not None or name in self._assigned:
            self.exported[name] = self._assigned[name] if value is None else value

    def unexported(self) -> dict[str, str]:
        """Those that the lines themselves use are only shorthands."""
        idle = self._assigned.keys() - self.exported.keys() - self._used
        return {name: value for name, value in self._assigned.items() if name in idle}

    def environment(self) -> dict[str, Any]:
        if self._setup:
            self.notes.append("Lines that load modules or files became setup lines.")
        return {**self._activation, **({"setup": "\n".join(self._setup)} if self._setup else {})}

    def _assign(self, word: str) -> str:
        name, _, raw = word.partition("=")
        self._assigned[name] = self._value(raw)
        self._used.discard(name)
        if name in self.exported or name in _INHERITED:
            self.export(name)
        return name

    def _activate(self, folder: str, arguments: list[str]) -> None:
        if arguments or "conda" in folder or "miniforge" in folder:
            self._activation["conda"] = self._text(arguments[0]) if arguments else folder
        else:
            self._activation["venv"] = folder

    def _path(self, word: str) -> str:
        path = re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", self._text(word))
        whole = path if path.startswith(("/", "~")) else posixpath.join(self.workdir or "~", path)
        return posixpath.normpath(whole)

    def _text(self, word: str) -> str:
        return self._value(word).replace("$$", "$")

    def _value(self, word: str) -> str:
        """Take the quotes off, and fill in what earlier lines have set."""

        def fill(match: re.Match[str]) -> str:
            self._used.add(name := match[1] or match[2])
            return self._assigned.get(name, match[0] if match[3] is None else match[3])

        value = ""
        for piece in re.findall(rf"{_QUOTED}|[^'\"\\]+|.", word, re.DOTALL):
            if piece.startswith(("'", "\\")):
                value += "".join(split_words(piece)).replace("$", "$$")
            else:
                inner = (
                    "".join(split_words(piece.replace("\\$", "$$"))) if piece[0] == '"' else piece
                )
                value += _REFERENCE.sub(fill, inner)
        return value
