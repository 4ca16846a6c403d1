"""The leaderboard: a page that works offline, and the same tables as Markdown, CSV and LaTeX."""

from pathlib import Path

from risenv.evaluation.results import Results
from risenv.files import PathLike
from risenv.leaderboard import documents, spreadsheet
from risenv.leaderboard.layout import Board
from risenv.leaderboard.saving import save


def write_leaderboard(
    results: Results,
    out: PathLike,
    *,
    title: str = "Leaderboard",
    plots: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write `index.html`, `README.md`, `scores.csv`, `table.tex` and `plots/`, and return the page's path.

    An earlier leaderboard in `out` is replaced. Another picture with a plot's name is replaced only if
    `overwrite`, and any other file never.
    """
    board, files = Board.of(results, title), {}
    if plots:
        from risenv.leaderboard.pictures import draw  # loads matplotlib

        files = draw(board)
    files |= {
        "index.html": documents.html(board).encode(),
        "README.md": documents.markdown(board).encode(),
        "table.tex": documents.latex(board).encode(),
        "scores.csv": spreadsheet.scores_csv(board).encode("utf-8-sig"),  # Excel needs the byte-order mark
    }
    save(Path(out), files, overwrite)
    return Path(out) / "index.html"
