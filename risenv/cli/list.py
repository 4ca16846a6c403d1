"""`risenv list`."""

import json
import re
from importlib.metadata import EntryPoint
from typing import Annotated

import typer


def list(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the variants and the installed trackers and policies, plug-ins included."""
    from risenv.cli.terminal import say, show_table
    from risenv.config.variants import about, variant_names
    from risenv.evaluation.players.registry import registered

    variants = {name: about(name).summary for name in variant_names()}
    trackers = {
        name: {"package": getattr(point.dist, "name", ""), "summary": _summary(point), "target": point.value}
        for name, point in registered().items()
    }
    if as_json:
        print(json.dumps({"variants": variants, "trackers": trackers}, indent=1))
        return
    show_table(["Variant", "What it is"], variants.items())
    say("")
    rows = [(name, each["package"], each["summary"] or each["target"]) for name, each in trackers.items()]
    show_table(["Tracker or policy", "From", "What it is"], rows)


def _summary(point: EntryPoint) -> str:
    """The first line of its docstring, or else of its file's. Importing it could take seconds."""
    from risenv.evaluation.players.plugins import module_files

    first_line = r'\s*r?"""\s*(.+?)(?:"""|$)'
    definition = rf"^(?:class|def) {re.escape(point.attr or '')}\b.*:"
    for path in module_files(point.module):
        code = path.read_text("utf-8-sig", errors="replace")
        if re.search(definition, code, re.MULTILINE):
            own = re.search(definition + first_line, code, re.MULTILINE)
            found = own or re.match(first_line, code, re.MULTILINE)
            return found[1] if found else ""
    return ""
