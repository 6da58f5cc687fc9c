"""The example job: a small DDP script, copied to the hosts, with a profile that runs it."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files

from gpudeck.model.profile import Profile
from gpudeck.services.monitor import Monitor
from gpudeck.services.threads import for_each
from gpudeck.transport.session import CallError, Done

EXAMPLE_NAME = "ddp-example"
SCRIPT = "train_ddp.py"
COPY_LIMIT_S = 10.0
_RESOURCES = files("gpudeck_resources")


def example_profile(hosts: Sequence[str], on_gpus: bool) -> Profile:
    starter = tomllib.loads((_RESOURCES / "starters" / f"{EXAMPLE_NAME}.toml").read_text("utf-8"))
    return Profile.model_validate({**starter, "hosts": hosts} | ({} if on_gpus else {"gpus": 0}))


def copy_example(monitor: Monitor, profile: Profile, hosts: Sequence[str]) -> list[str]:
    """Put the script in the profile's folder, unless one is there. Return what went wrong."""
    text = (_RESOURCES / "examples" / SCRIPT).read_text("utf-8")

    def copy(host: str) -> str | None:
        try:
            monitor.call(
                host, "add_file", Done, COPY_LIMIT_S, folder=profile.workdir, name=SCRIPT, text=text
            )
        except CallError as error:
            return f"{host}: {error}"
        return None

    return list(filter(None, for_each(hosts, copy)))
