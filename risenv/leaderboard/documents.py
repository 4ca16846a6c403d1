"""The leaderboard as HTML, Markdown and LaTeX. Each template escapes every value for its own language."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from risenv.evaluation.results import cells
from risenv.leaderboard.grids import best
from risenv.leaderboard.layout import Board

# pdfLaTeX stops at these characters.
_MATHS = {
    **{"−": "-", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "ο": "o"},
    **{
        letter: "\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
    **{
        letter: "\\" + unicodedata.name(letter).split()[-1].title().replace("Lamda", "Lambda")
        for letter in "ΓΔΘΛΞΠΣΦΨΩ"
    },
}
_LATEX = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "–": "--",
    '"': r"\texttt{\char34}",
    **{sign: rf"\ensuremath{{{command}}}" for sign, command in _MATHS.items()},
    **{special: f"\\{special}" for special in "#$%&_{}"},
}


def one_line(value: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(value))


def _escape_markdown(value: object) -> str:
    text = re.sub(r"[\\`*_\[\]|~#$!]|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(value))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _escape_latex(value: object) -> str:
    return "".join(_LATEX.get(character, character) for character in one_line(value))


def _render(name: str, board: Board, escape: Callable[[object], str] | None, **syntax: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=escape is None,
        finalize=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **syntax,
    )
    return environment.get_template(name).render(board=board, cells=cells, best=best)


def html(board: Board) -> str:
    return _render("page.html.jinja", board, None)


def markdown(board: Board) -> str:
    return _render("readme.md.jinja", board, _escape_markdown)


def latex(board: Board) -> str:
    delimiters = {"block": ("<%", "%>"), "variable": ("<<", ">>"), "comment": ("<#", "#>")}
    syntax = {
        f"{kind}_{end}_string": mark
        for kind, marks in delimiters.items()
        for end, mark in zip(("start", "end"), marks, strict=True)
    }
    return _render("table.tex.jinja", board, _escape_latex, **syntax)
