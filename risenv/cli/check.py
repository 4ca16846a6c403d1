"""`risenv check`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from risenv.cli.terminal import say, show_table
from risenv.errors import RisenvError


def check(file: Annotated[Path, typer.Argument(help="A recording.")]) -> None:
    """Check a recording's CSI against its truth. The exit status is 1 if they contradict each other."""
    from risenv.episodes.recording import Recording

    findings = Recording(file).check()
    rows = []
    for each in findings:
        if math.isnan(each.fit):
            rows.append((each.stream, "–", f"not checked: {each.cause}"))
        else:
            better = "nothing" if math.isnan(each.better) else f"{each.better:.0%}: {each.cause}"
            rows.append((each.stream, f"{each.fit:.0%}", better))
    show_table(("Stream", "Line of sight explains", "What fits far better"), rows, numeric=[1])
    for each in findings:
        if each.remedy:
            say(f"{each.stream}: {each.remedy}.")
    if faulty := [each.stream for each in findings if each.is_fault]:
        raise RisenvError(f"{file}: the CSI of {', '.join(faulty)} contradicts its truth.")
