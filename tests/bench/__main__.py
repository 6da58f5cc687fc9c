"""`python -m tests.bench [NAME...]` prints the figures of docs/performance.md."""

import statistics
import sys

from tests.bench import latency
from tests.bench.stage import stage

BENCHMARKS = {
    "first-sample": (latency.first_sample, 2.0),
    "spawn-command": (latency.spawn_command, 2.0),
    "spawn-torchrun": (latency.spawn_torchrun, 2.0),
    "print-to-plot": (latency.print_to_plot, 1.0),
}


def main(names):
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
    print(f"{'BENCHMARK':16}{'RUNS':>5}{'MEDIAN':>10}{'WORST':>10}{'TARGET':>10}")
    for name in names or BENCHMARKS:
        measure, target_s = BENCHMARKS[name]
        with stage() as scene:
            seconds = list(measure(scene))
        figures = (statistics.median(seconds), max(seconds), target_s)
        verdict = "" if max(seconds) <= target_s else "  missed"
        print(f"{name:16}{len(seconds):5}{''.join(f'{s:8.2f} s' for s in figures)}{verdict}")


if __name__ == "__main__":
    main(sys.argv[1:])
