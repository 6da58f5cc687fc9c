import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudeck.model.command import parse_command


@pytest.mark.parametrize(
    ("text", "python", "script", "module"),
    [
        ("python train.py --lr 1", "python", "train.py", None),
        ("numactl -l /env/bin/python3.11 -u -W ignore a.py", "/env/bin/python3.11", "a.py", None),
        ("python -m pkg.train a.py", "python", None, "pkg.train"),
        ("python -c 'import a'", "python", None, None),
        ("train.py --lr 1", "python", "train.py", None),
        ("python -uX dev -um pkg", "python", None, "pkg"),
        ("env A=1 python a.py", "python", "a.py", None),
        ("env -C elsewhere python a.py", "python", None, None),
        ("conda run -n x python a.py", "python", None, None),
        ("bash go.sh", None, "go.sh", None),
        ("./burn.sh", None, None, None),
    ],
)
def test_the_interpreter_and_what_it_runs_are_found(text, python, script, module):
    command = parse_command(text)
    assert (command.python, command.script, command.module) == (python, script, module)


@pytest.mark.parametrize("text", ["a && b", "a|b", "a > log", "a; b", "a 2>&1", "a &"])
def test_shell_operators_are_refused_with_a_hint(text):
    with pytest.raises(ValueError, match="bash -c"):
        parse_command(text)


@pytest.mark.parametrize(
    ("text", "hint"), [("", "needed"), ("a 'b", "quote"), ("A=1 b", "variables")]
)
def test_other_mistakes_are_named(text, hint):
    with pytest.raises(ValueError, match=hint):
        parse_command(text)


def test_quoting_is_that_of_a_posix_shell():
    text = "a \\\n  \"x && \\$y\" '\\$z|' \\> $(id) #1"
    assert parse_command(text).argv == ("a", "x && $y", "\\$z|", ">", "$(id)", "#1")


@given(st.lists(st.text("ab '\"\\\n$|&;é")))
def test_quoted_arguments_come_back_unchanged(arguments):
    assert parse_command(shlex.join(["run", *arguments])).argv == ("run", *arguments)
