"""The leaderboard: a page that works offline, and the same tables as Markdown, CSV and LaTeX."""

import re
from pathlib import Path

from risenv.errors import RisenvError
from risenv.evaluation.results import Results
from risenv.files import PathLike, atomic
from risenv.leaderboard import documents, spreadsheet
from risenv.leaderboard.layout import Board

_OURS = '<meta name="generator" content="risenv leaderboard">'
_WRITERS = {
    "index.html": documents.html,
    "README.md": documents.markdown,
    "table.tex": documents.latex,
    "scores.csv": spreadsheet.scores_csv,
}


def write_leaderboard(
    results: Results,
    out: PathLike,
    *,
    title: str = "Leaderboard",
    plots: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write `index.html`, `README.md`, `scores.csv`, `table.tex` and `plots/`, and return the page's path.

    An earlier leaderboard in `out` is replaced. Other files of those names are not, unless `overwrite`.
    """
    folder = Path(out)
    page = folder / "index.html"
    earlier = page.read_text("utf-8", errors="replace") if page.is_file() else ""
    taken = [name for name in _WRITERS if (folder / name).exists()]
    if taken and not overwrite and _OURS not in earlier:
        raise RisenvError(
            f"{folder / taken[0]} exists and is not part of a leaderboard. "
            "Choose another folder, or pass --overwrite (overwrite=True)."
        )
    board = Board.of(results, title)
    if plots:
        from risenv.leaderboard.pictures import draw  # loads matplotlib

        draw(board, folder)
    texts = {name: write(board) for name, write in _WRITERS.items()}
    for name, text in texts.items():
        with atomic(folder / name) as scratch:
            # Excel reads a CSV file as UTF-8 only after a byte-order mark.
            scratch.write_text(text, "utf-8-sig" if name.endswith(".csv") else "utf-8", newline="")
    if _OURS in earlier:
        for stale in _pictures_in(earlier) - _pictures_in(texts["index.html"]):
            (folder / stale).unlink(missing_ok=True)
    return page


def _pictures_in(page: str) -> set[str]:
    return set(re.findall(r'<img src="(plots/[\w-]+\.png)"', page))
