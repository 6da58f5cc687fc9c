import functools
import json
import shutil
import tomllib
from pathlib import Path

import pytest

from gpudeck.services.deck import Deck
from tests.drivers import EXAMPLES
from tests.lab import Link, tools
from tests.lab.processes import wait_until

SCRIPTS = Path(__file__).with_name("scripts")


class Cluster:
    """Two hosts with unlike interface names, a docker0, and names that resolve to loopback."""

    def __init__(self, lab, home, gpudeck):
        self._home, self._gpudeck = home, gpudeck
        self.ws01, self.ws02 = self.hosts = [
            lab.add_namespace_host(name, links=[Link(link)], name_is_loopback=True)
            for name, link in (("ws01", "eno1"), ("ws02", "enp5s0"))
        ]
        lab.let_hosts_log_in_to_each_other()
        home.hosts("ws01", "ws02")
        for host in self.hosts:
            shutil.copytree(SCRIPTS, host.home / "work")
            shutil.copy(Path(EXAMPLES, "train_ddp.py"), host.home / "work")

    def profile(self, launcher, command, engine=None, environment=None, **keys):
        venv = {"venv": str(tools.engine(engine))} if engine else {}
        self._home.environment("e", **venv | (environment or {}))
        defaults = {"hosts": ["ws01", "ws02"], "workdir": "~/work", "gpus": 0, "stop_grace_s": 2}
        self._home.profile(
            "p", launcher=launcher, command=command, environment="e", **defaults | keys
        )

    def use_mpi(self, name, *hosts):
        program = tools.require(shutil.which(f"mpirun.{name}"), f"packaging/test installs {name}")
        for host in hosts or self.hosts:
            # MPICH looks for its proxy beside the name that it was called by.
            for link, target in (
                ("mpirun", program),
                ("hydra_pmi_proxy", "/usr/bin/hydra_pmi_proxy"),
            ):
                (host.bin / link).unlink(missing_ok=True)
                (host.bin / link).symlink_to(target)

    def mpi4py_variables(self, name):
        """mpi4py's wheel knows MPICH's library by another name than Debian's."""
        if name == "openmpi":
            return {"MPI4PY_LIBMPI": "libmpi.so.40"}
        for host in self.hosts:
            (host.bin / "libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
        return {"MPI4PY_LIBMPI": "libmpi.so.12", "LD_LIBRARY_PATH": "~/../bin"}

    def mend_names(self):
        for host in self.hosts:
            host.name_is_loopback = False
            host.set_neighbours({each.name: each.address for each in self.hosts})

    def run(self, *flags, state="succeeded"):
        """Run the profile to its end, which must leave no process. Return the run and its log."""
        result = self._gpudeck("run", "p", "--wait", "--json", *flags)
        run = json.loads(result.out).get("run")
        assert run, result.out
        log = self._gpudeck.log(run["id"])
        assert run["state"] == state, "\n".join([run["detail"], *log[-30:]])
        assert result.status == (state != "succeeded")
        wait_until(lambda: not any(host.pids() for host in self.hosts), "every process to end")
        return run, log

    def assert_synchronised(self, workers):
        run, log = self.run()
        checksums = [line.split()[-1] for line in log if "checksum" in line]
        assert (len(checksums), len(set(checksums)), run["findings"]) == (workers, 1, []), log
        return log

    def preflight(self, status=1):
        findings = self._gpudeck.json("preflight", "p", status=status)["findings"]
        return [each for each in findings if each["severity"] != "info"]

    def apply_remedy(self, code):
        """Change the profile as the finding's button would."""
        with Deck.open() as deck:
            findings = deck.preflight.run(deck.catalog.job("p"), 10).findings
        keys = tomllib.loads(self._home.read("profiles/p.toml"))
        for (*path, key), value in next(
            f for f in findings if f.code == code
        ).remedy.changes.items():
            table = functools.reduce(lambda table, name: table.setdefault(name, {}), path, keys)
            table.pop(key) if value is None else table.update({key: value})
        self._home.profile("p", **keys)

    def force_and_explain(self):
        """Return the cause that the failed run's log shows, and the hosts that it blames."""
        run, log = self.run("--force", state="failed")
        assert run["overridden"], log
        first = self._gpudeck.json("explain", run["id"])["findings"][0]
        return first["cause"], first["hosts"]


@pytest.fixture
def cluster(namespace_lab, home, gpudeck):
    return Cluster(namespace_lab, home, gpudeck)
