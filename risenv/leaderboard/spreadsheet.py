"""The leaderboard as CSV: a line for each result, with every metric and what it takes to check it."""

import csv
import io
import math
from pathlib import Path
from typing import Any

from risenv.evaluation.domains import command_line
from risenv.evaluation.results import Results, cells
from risenv.evaluation.results.result import Result
from risenv.leaderboard.documents import one_line
from risenv.leaderboard.layout import Board


def scores_csv(board: Board) -> str:
    lines = []
    for section in board.sections:
        for row in section.table.rows:
            ranking = {"rank": row.rank, "tied_with": "; ".join(other.name for other in row.ties)}
            for result, record in zip(row.results, Results(row.results).records(), strict=True):
                opening = {"table": section.table.title, **ranking}
                lines.append(opening | record | _evidence(result) | {"reads_geometry": cells.geometry(row)})
    columns = list({key: None for line in lines for key in line})
    text = io.StringIO()
    cleaned = ([_cell(line.get(key)) for key in columns] for line in lines)
    csv.writer(text, lineterminator="\n").writerows([map(_cell, columns), *cleaned])
    return text.getvalue()


def _evidence(result: Result) -> dict[str, Any]:
    card, command = result.card, ""
    if card.code_hash and not card.reference:
        name = Path(card.target).name + (f"@{card.weights}" if card.weights else "")
        command = command_line("evaluate", name, result.domain, card.options, episodes=result.episodes)
    return {
        "given": cells.given(card),
        "trained_by": " && ".join(stage.command for stage in card.stages),
        "command": command,
        "weights_sha256": card.weights_hash,
        "code_sha256": card.code_hash,
        "risenv": result.versions["risenv"],
    }


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    if value is None or isinstance(value, int):
        return value
    # A spreadsheet would run these as formulas, also where it splits the line at a semicolon.
    parts = one_line(value).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "')[:1] in tuple("=+-@") else part for part in parts)
