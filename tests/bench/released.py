"""The release that benchmarks compare with, taken from this repository's history."""

import compileall
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import gpudeck

COMMIT = "f5a3efc"
ROOT = Path(__file__).parents[2]
SOURCES = ("app", "resources")


@contextmanager
def released():
    """Yield the variables under which `python -m gpudeck` is the release.

    Both versions are byte-compiled, as installing them would do.
    """
    with tempfile.TemporaryDirectory(prefix="gpudeck-release-") as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT, *SOURCES], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for code in (folder, Path(gpudeck.__file__).parent):
            compileall.compile_dir(code, quiet=1)
        yield {"PYTHONPATH": os.pathsep.join(f"{folder}/{each}" for each in SOURCES)}
