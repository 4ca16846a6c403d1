"""The leaderboard's plots."""

import io
import math
from collections.abc import Iterator

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from risenv import plots
from risenv.drawing.style import FAINT, VERBATIM, legend, line_style, new_axes
from risenv.evaluation.results import cells
from risenv.evaluation.results.ranking import Row, Table
from risenv.leaderboard.grids import best
from risenv.leaderboard.layout import Board, Picture
from risenv.leaderboard.saving import MAKER
from risenv.plots.curves import draw_cdf, draw_sweep

_DOTS_PER_INCH = 130
_MOST_CURVES = 12
_LEGEND_CHARACTERS = 70
_PDF_SCALE = 0.75  # so that the text can still be read at the width of a paper's column


def draw(board: Board) -> dict[str, bytes]:
    """Enter the pictures on the board, and return their files by path."""
    files = {}

    def keep(ax: Axes, name: str, caption: str) -> Picture:
        png, pdf = f"plots/{name}.png", f"plots/{name}.pdf"
        assert isinstance(ax.figure, Figure)
        _move_legend_below(ax, ax.figure)
        files[png], files[pdf] = _as_png(ax.figure), _as_pdf(ax.figure)
        return Picture(png, pdf, caption, *Image.open(io.BytesIO(files[png])).size)

    for grid in board.sweeps:
        caption = f"{grid.title}: the score, with 95% intervals."
        board.sweep_pictures.append(keep(draw_sweep(grid.sweep), grid.anchor, caption))
    for section in board.sections:
        if not board.is_swept(section):
            drawn = _plots(section.table)
            section.pictures = [keep(ax, f"{section.anchor}-{kind}", caption) for kind, ax, caption in drawn]
    return files


def _plots(table: Table) -> Iterator[tuple[str, Axes, str]]:
    rows = [row for row in table.rows if math.isfinite(row.score)]
    if not rows:
        return
    if not table.task.has_episodes:
        yield "scores", _scores(table, rows), "Scores with their 95% intervals."
        return
    shown = sorted(rows, key=lambda row: row.score)[:_MOST_CURVES]
    whose = f", for the best {len(shown)}" if len(shown) < len(rows) else ""
    yield "errors", draw_cdf(shown), f"The distribution of the error{whose}."
    leader = best(table) or shown[0]
    yield "map", plots.error_map(leader.results, ax=new_axes()), f"The error of {leader.name}, from above."


def _scores(table: Table, rows: list[Row]) -> Axes:
    rows = sorted(rows, key=lambda row: row.score, reverse=not table.task.higher_is_better)
    ax = new_axes(height=1.2 + 0.35 * len(rows))
    ax.hlines(range(len(rows)), *zip(*(row.interval for row in rows), strict=True), **line_style(0))
    ax.plot([row.score for row in rows], range(len(rows)), "o", ms=4, color=line_style(0)["color"])
    ax.set_yticks(range(len(rows)), [row.name for row in rows], **VERBATIM)
    ax.set(xlabel=cells.score_name(table), ylim=(-0.6, len(rows) - 0.4))
    ax.grid(color=FAINT, lw=0.6)
    return ax


def _move_legend_below(ax: Axes, figure: Figure) -> None:
    """Nobody will move it by hand, so it must cover no curve."""
    if (box := ax.get_legend()) is None:
        return
    labels = [text.get_text() for text in box.get_texts()]
    entries = [(line, label) for line, label in zip(box.legend_handles, labels, strict=True) if line]
    columns = max(1, _LEGEND_CHARACTERS // (8 + max(map(len, labels))))
    box.remove()
    legend(figure, entries, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.25 * math.ceil(len(labels) / columns))


def _as_png(figure: Figure) -> bytes:
    """With a palette, which makes a plot a third of the size."""
    drawn, saved, notes = io.BytesIO(), io.BytesIO(), PngInfo()
    figure.savefig(drawn, format="tiff", dpi=_DOTS_PER_INCH, facecolor="white")
    notes.add_text("Software", MAKER)
    image = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    image.save(saved, "png", pnginfo=notes)
    return saved.getvalue()


def _as_pdf(figure: Figure) -> bytes:
    """With TrueType fonts, since publishers refuse Type 3, and no date, so that a rerun changes nothing."""
    saved = io.BytesIO()
    figure.set_size_inches(*_PDF_SCALE * figure.get_size_inches())
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(saved, format="pdf", metadata={"Creator": MAKER, "CreationDate": None})
    return saved.getvalue()
