"""Values as text for a terminal."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpudeck.model.finding import Finding, Severity

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}
_UNWRAPPED_WIDTH = 400


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        # As Text, so that brackets from a node are not read as markup.
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def print_findings(findings: Iterable[Finding]) -> None:
    console = Console(soft_wrap=True)
    for finding in findings:
        label = (f"{finding.severity}:", _STYLES.get(finding.severity, "bold"))
        console.print(Text.assemble(label, f" {finding.message}"))
        if finding.severity is not Severity.INFO:
            console.print(Text(f"  fix: {finding.fix}"))
