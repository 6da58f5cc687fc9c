"""gpudeck plan, preflight and run."""

import time

from gpudeck.cli import documents
from gpudeck.cli.runs import print_new_lines, print_state
from gpudeck.cli.session import connect, open_deck
from gpudeck.cli.text import print_findings
from gpudeck.launchers.shell import shell_lines
from gpudeck.model.finding import errors_in
from gpudeck.model.profile import Job
from gpudeck.model.run import Run, RunState
from gpudeck.model.wording import counted
from gpudeck.services.deck import Deck
from gpudeck.services.starter import Started


def plan(profile: str, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        report = deck.preflight.preview(_connected_job(deck, profile, timeout_s, as_json))
    if as_json:
        documents.print_json(
            processes=documents.of_processes(report.plan) if report.plan else [],
            findings=[documents.of_finding(each) for each in report.findings],
        )
    else:
        for host in report.plan.hosts if report.plan else ():
            for process in host.processes:
                print(
                    f"# {host.host}: {process.role}", *shell_lines(process.masked()), "", sep="\n"
                )
        print_findings(report.findings)
    return 0 if report.plan else 1


def preflight(profile: str, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        report = deck.preflight.run(_connected_job(deck, profile, timeout_s, as_json), 0)
    errors = errors_in(report.findings)
    if as_json:
        documents.print_json(findings=[documents.of_finding(each) for each in report.findings])
    else:
        print_findings(report.findings)
        print(f"{counted(len(errors), 'error')}." if errors else "Preflight found no error.")
    return 1 if errors else 0


def run(profile: str, wait: bool, force: bool, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        report = deck.preflight.run(_connected_job(deck, profile, timeout_s, as_json), 0)
        started = deck.jobs.start(report) if report.passed or force else Started(None)
        findings = (*started.failures, *report.findings)
        if not as_json:
            print_findings(findings)
        result = _see_through(deck, started, wait, timeout_s, as_json)
        if as_json:
            documents.print_json(
                run=result and documents.of_run(result),
                findings=[documents.of_finding(each) for each in findings],
            )
        elif result:
            print_state(result)
        else:
            can_force = report.plan is not None and not started.failures
            print("Nothing was started." + " --force starts it anyway." * can_force)
    if result is None or started.failures:
        return 1
    return 1 if wait and result.state(time.time()) is not RunState.SUCCEEDED else 0


def _connected_job(deck: Deck, profile: str, timeout_s: float, as_json: bool) -> Job:
    job = deck.catalog.job(profile)
    connect(deck, [part.host for part in job.hosts], timeout_s, as_json)
    return job


def _see_through(
    deck: Deck, started: Started, wait: bool, timeout_s: float, quiet: bool
) -> Run | None:
    if started.run is None:
        return None
    if started.failures:
        return deck.jobs.stop(started.run, timeout_s)
    last_line = 0
    for _ in deck.jobs.follow(started.run, timeout_s):
        if not wait:
            break
        if not quiet:
            last_line = print_new_lines(deck, started.run, last_line)
    return deck.jobs.get(started.run)
