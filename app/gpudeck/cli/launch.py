"""gpudeck plan, preflight and run."""

import sys
import threading
import time
from pathlib import Path

from gpudeck.checks.software import copy_failed
from gpudeck.cli import documents
from gpudeck.cli.runs import print_new_lines, print_state
from gpudeck.cli.session import UsageError, connect, open_deck
from gpudeck.cli.text import print_findings
from gpudeck.launchers.shell import shell_lines
from gpudeck.model.finding import errors_in
from gpudeck.model.profile import Job
from gpudeck.model.run import Run, RunState
from gpudeck.model.wording import counted
from gpudeck.services.copying import Copy
from gpudeck.services.deck import Deck
from gpudeck.services.drafting import export_script
from gpudeck.services.explaining import explain
from gpudeck.services.rehearsal import rehearse
from gpudeck.services.starter import Started


def plan(profile: str, script: Path | None, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        report = deck.preflight.plan(_connected_job(deck, profile, timeout_s, as_json))
        if script and report.plan:
            export_script(deck, report.job, report.plan, script)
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


def copy(profile: str, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        job = deck.preflight.preview(_connected_job(deck, profile, timeout_s, as_json)).job
        if job.profile.copy_from is None:
            raise UsageError(f"{job.name} has no copy_from, so there is nothing to copy.")
        copying = Copy(deck.monitor, job)
        left = copying.run(_show_activity)
    _show_activity("")
    findings = [copy_failed(host, why) for host, why in left.items() if isinstance(why, str)]
    if as_json:
        documents.print_json(copied=copying.copied, findings=[*map(documents.of_finding, findings)])
    else:
        print_findings(findings)
        for host, count in copying.copied.items():
            print(f"{host}: {counted(count, 'file')} copied.")
    return 1 if findings else 0


def preflight(profile: str, with_rehearsal: bool, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        job = _connected_job(deck, profile, timeout_s, as_json)
        report = deck.preflight.run(job, 0, copy=with_rehearsal)
        findings = report.findings
        if with_rehearsal and report.passed:
            findings = (rehearse(deck.preflight, deck.jobs, report, threading.Event()), *findings)
    errors = errors_in(findings)
    if as_json:
        documents.print_json(findings=[documents.of_finding(each) for each in findings])
    else:
        print_findings(findings)
        print(f"{counted(len(errors), 'error')}." if errors else "Preflight found no error.")
    return 1 if errors else 0


def run(profile: str, wait: bool, force: bool, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        job = _connected_job(deck, profile, timeout_s, as_json)
        report = deck.preflight.run(job, 0, lambda now: _show_activity(now.activity), copy=True)
        started = deck.jobs.start(report) if report.passed or force else Started(None)
        findings = (*started.failures, *report.findings)
        if not as_json:
            print_findings(findings)
        result = _see_through(deck, started, wait, timeout_s, as_json)
        if result and result.finished:
            causes = [
                each for each in explain(deck.jobs.store, result) if each not in result.findings
            ]
            findings = (*findings, *causes)
            if not as_json:
                print_findings(causes)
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


def _show_activity(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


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
