"""`python -m tests.bench [NAME...]` prints the figures of docs/performance.md."""

import statistics
import sys

from tests.bench import (
    comparison,
    costs,
    explain,
    faults,
    health,
    jobs,
    latency,
    metrics,
    node,
    preflight,
    processes,
    scale,
    status_page,
    waiting,
)
from tests.bench.stage import stage

BENCHMARKS = {
    "first-sample": (latency.first_sample, 2.0),
    "spawn-command": (latency.spawn_command, 2.0),
    "spawn-torchrun": (latency.spawn_torchrun, 2.0),
    "print-to-plot": (latency.print_to_plot, 1.0),
    "preflight": (preflight.beyond_imports, 3.0),
    "firewall-found": (preflight.firewall_found, None),
    "firewall-unchecked": (preflight.firewall_unchecked, None),
    "fault-shown": (health.fault_shown, 5.0),
    "fault-cleared": (health.fault_cleared, None),
    "slow-fault-shown": (health.slow_fault_shown, 60.0),
    "failure-spreads": (jobs.failure_spreads, 10.0),
    "million-lines": (jobs.million_lines, None),
    "week-redraw": (jobs.week_redraw, 0.03),
    "fetch-log": (jobs.fetch_log, None),
    "explain-log": (explain.explain_log, 10.0),
}
#: These set their own stage, and yield figures.
SURVEYS = {
    each.__name__: each
    for each in (
        node.node,
        costs.start,
        costs.stall,
        costs.quitting,
        costs.history,
        scale.desktop,
        scale.connecting,
        scale.lateness,
        scale.five_hundred,
        scale.soak,
        metrics.metrics_log,
        status_page.page_clients,
        processes.process_table,
        comparison.many_runs,
        waiting.freed_gpu,
        waiting.killed_dispatchers,
        faults.sequences,
    )
}
#: These take a quarter of an hour or more, and so run only when named.
HEAVY = {"soak", "sequences"}


def main(names):
    known = [*BENCHMARKS, *SURVEYS]
    if unknown := set(names).difference(known):
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(known)}")
    names = names or [name for name in known if name not in HEAVY]
    _time([name for name in names if name in BENCHMARKS])
    for name in (each for each in names if each in SURVEYS):
        print(f"\n{name}")
        for figure in SURVEYS[name]():
            print(f"  {figure}", flush=True)


def _time(names):
    if names:
        print(f"{'BENCHMARK':20}{'RUNS':>5}{'MEDIAN':>10}{'WORST':>10}{'TARGET':>10}")
    for name in names:
        measure, target_s = BENCHMARKS[name]
        with stage(namespaces=measure.__module__ in (health.__name__, preflight.__name__)) as scene:
            seconds = list(measure(scene))
        figures = (statistics.median(seconds), max(seconds), *filter(None, [target_s]))
        verdict = "  missed" if target_s and max(seconds) > target_s else ""
        print(f"{name:20}{len(seconds):5}{''.join(f'{s:8.3f} s' for s in figures)}{verdict}")


if __name__ == "__main__":
    main(sys.argv[1:])
