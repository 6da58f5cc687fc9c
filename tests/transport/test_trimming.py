"""Only the part of pynvml that is used is sent to a node."""

import ast
import builtins
import re
import symtable
import sys
from pathlib import Path
from types import ModuleType

import pynvml

from gpudeck.transport.bundle import package_sources, pynvml_source
from gpudeck.transport.trimming import trim_module

MODULE = """\
# The licence.
import os
from glob import glob
LIMIT = 3
UNUSED = [
    1,
]

@staticmethod
# A comment.
def unused():
    return glob("*")

def helper():
# A comment at the margin.

    return LIMIT

def used():
    return helper()
"""


def statements(source):
    return [ast.dump(each) for each in ast.parse(source).body]


def test_what_the_used_names_do_not_reach_is_left_out():
    trimmed, names = trim_module(MODULE, ["used"]), {}
    exec(trimmed, names)
    assert names.keys() == {"__builtins__", "os", "LIMIT", "helper", "used"}
    assert (names["used"](), trimmed.startswith("# The licence.")) == (3, True)


def test_a_layout_that_is_not_understood_leaves_the_module_whole():
    source = 'TEXT = """\nat the margin\n"""\n'
    assert trim_module(source, []) == source


def test_the_shipped_pynvml_is_a_small_part_of_the_real_one_and_lacks_nothing(monkeypatch):
    whole, trimmed = Path(pynvml.__file__).read_text(), pynvml_source()["pynvml"]
    assert len(trimmed) < len(whole) / 5
    assert set(statements(trimmed)) < set(statements(whole))
    assert "Copyright" in trimmed
    shipped = ModuleType("pynvml")
    monkeypatch.setitem(sys.modules, "pynvml", shipped)
    exec(trimmed, vars(shipped))
    reader = "".join(package_sources("gpudeck.node").values())
    needed = set(re.findall(r"\w+", reader)) & {n for n in vars(pynvml) if "nvml" in n.lower()}
    tables = [symtable.symtable(trimmed, "pynvml", "exec")]
    for table in tables:
        tables += table.get_children()
        needed |= {each.get_name() for each in table.get_symbols() if each.is_global()}
    assert needed - vars(shipped).keys() - vars(builtins).keys() == set()
