"""gpudeck profiles ... and gpudeck environments ..."""

import sys
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from gpudeck.cli import documents
from gpudeck.cli.session import connect, open_deck, select_hosts
from gpudeck.cli.text import print_table
from gpudeck.model.environment import Environment
from gpudeck.model.mistakes import Invalid, Mistake, validate
from gpudeck.model.profile import Profile
from gpudeck.model.wording import counted
from gpudeck.services.drafting import discover, draft_profile, read_dotenv


def from_command(name: str, text: str, hosts: Sequence[str], dry_run: bool, as_json: bool) -> None:
    with open_deck() as deck:
        draft, catalog = (
            draft_profile(deck, sys.stdin.read() if text == "-" else text),
            deck.catalog,
        )
        keys = {**draft.profile, "hosts": list(hosts) or draft.profile["hosts"]}
        if not dry_run:
            if not keys["hosts"]:
                raise Invalid(
                    [Mistake(("hosts",), "The command names no known host. Give --host.")]
                )
            catalog.contents.require_inventory().select(keys["hosts"])
            profile = validate(Profile, keys | ({"environment": name} if draft.environment else {}))
            catalog.profiles.new_path(name)
            if draft.environment:
                catalog.environments.save(name, validate(Environment, draft.environment))
            catalog.profiles.save(name, profile)
    if as_json:
        shown = documents.masked(keys), documents.masked(draft.environment)
        documents.print_json(profile=shown[0], environment=shown[1], notes=draft.notes)
    else:
        print(tomlkit.dumps(documents.masked(keys)), *draft.notes, sep="\n")
        print("Nothing was saved." if dry_run else f"Saved as {name}.")


def import_variables(name: str, path: Path, as_json: bool) -> None:
    with open_deck() as deck:
        variables, entry = read_dotenv(path), deck.catalog.contents.environments.get(name)
        before = entry.require() if entry else None
        keys = before.model_dump() if before else {"variables": {}}
        merged = validate(Environment, keys | {"variables": keys["variables"] | variables})
        deck.catalog.environments.save(name, merged, before)
    if as_json:
        documents.print_json(environment=name, variables=list(variables))
    else:
        print(f"Set {counted(len(variables), 'variable')} in {name}.")


def show_discovered(names: Sequence[str], timeout_s: float, as_json: bool) -> None:
    with open_deck() as deck:
        statuses = connect(deck, select_hosts(deck, names), timeout_s, as_json)
        found = discover(deck, (status.name for status in statuses))
    offline = [status.name for status in statuses if not status.online]
    if as_json:
        documents.print_json(**found, offline=offline)
    else:
        rows = ((key, path, " ".join(on)) for key in found for path, on in found[key].items())
        print_table(("KEY", "PATH", "HOSTS"), rows)
        print(*(f"{name} did not answer.\n" for name in offline), sep="", end="")
